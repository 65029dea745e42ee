from emodels_pipeline.processes import *  # noqa: F403
