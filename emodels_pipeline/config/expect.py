from emodels_pipeline.config.settings import *  # noqa: F403
