from emodels_pipeline.sources.commoncrawl import *  # noqa: F403
