from emodels_pipeline.store.migrations.files import *  # noqa: F403
