from emodels_pipeline.sources.inputs import *  # noqa: F403
