from emodels_pipeline.models.evaluation.promotion import *  # noqa: F403
