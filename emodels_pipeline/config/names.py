from emodels_pipeline.config.section import *  # noqa: F403
