from emodels_pipeline.config.times import parse_time as parse_time
from emodels_pipeline.store.catalog import *  # noqa: F403
