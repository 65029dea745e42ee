from emodels_pipeline.store.bodies import *  # noqa: F403
