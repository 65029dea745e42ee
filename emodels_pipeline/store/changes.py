from emodels_pipeline.store.targets import *  # noqa: F403
