"""The groups of assets that are materialized together."""

import dagster as dg

from emodels_pipeline.assets.corrections import corrections
from emodels_pipeline.assets.repair import spider_repair
from emodels_pipeline.assets.sources import crawled_items, extraction_records
from emodels_pipeline.assets.targets import extracted_items, site_wrappers
from emodels_pipeline.assets.training import PROMOTE_JOB, champion, dataset, evaluation_report, model

CRAWL = dg.define_asset_job(
    "crawl", [crawled_items, extraction_records, spider_repair], description="Fetch a source and ingest it."
)
INGEST = dg.define_asset_job(
    "ingest", [extraction_records, spider_repair], description="Ingest item files that have landed."
)
TRAIN = dg.define_asset_job(
    "train",
    [dataset, model, evaluation_report, champion],
    description="Build a dataset, train on it, report, and promote the model if it is no worse.",
    tags={"emodels/work": "training"},
)
PROMOTE = dg.define_asset_job(PROMOTE_JOB, [champion], description="Make the version in the run's config champion.")
LEARN_WRAPPERS = dg.define_asset_job("learn_wrappers", [site_wrappers], description="Teach the targets' wrappers.")
EXTRACT = dg.define_asset_job("extract", [extracted_items], description="Crawl a target and read its items.")
CORRECT = dg.define_asset_job("correct", [corrections], description="Store the records that corrections make.")

JOBS = [CRAWL, INGEST, TRAIN, PROMOTE, LEARN_WRAPPERS, EXTRACT, CORRECT]
