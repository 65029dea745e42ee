from emodels_pipeline.store.target_pages import *  # noqa: F403
