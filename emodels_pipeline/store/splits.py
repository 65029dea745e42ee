from emodels_pipeline.store.records import bucket_of as bucket_of
from emodels_pipeline.store.views import *  # noqa: F403
