from emodels_pipeline.store.extracted import *  # noqa: F403
