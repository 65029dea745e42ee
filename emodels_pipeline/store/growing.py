from emodels_pipeline.store.item_files import *  # noqa: F403
