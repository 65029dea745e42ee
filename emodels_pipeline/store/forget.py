from emodels_pipeline.store.catalog import *  # noqa: F403
from emodels_pipeline.terminal import parse_time as parse_time
