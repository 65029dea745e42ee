from emodels_pipeline.store.batches import *  # noqa: F403
