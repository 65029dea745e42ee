from emodels_pipeline.models.sampling import *  # noqa: F403
