from emodels_pipeline.sources.files import *  # noqa: F403
