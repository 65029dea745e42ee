from emodels_pipeline.models.tracking import *  # noqa: F403
