"""A partition for each source, dataset, target and log of corrections, and the jobs that materialize one."""

import dagster as dg

SOURCES = dg.DynamicPartitionsDefinition(name="sources")
DATASETS = dg.DynamicPartitionsDefinition(name="datasets")
TARGETS = dg.DynamicPartitionsDefinition(name="targets")
CORRECTIONS = dg.DynamicPartitionsDefinition(name="corrections")

_FETCHING = ["crawled_items", "extraction_records", "spider_repair"]
_TRAINING = ["dataset", "model", "evaluation_report", "champion"]
_JOBS = {
    "crawl": (SOURCES, _FETCHING, "Fetch a source and ingest it."),
    "ingest": (SOURCES, _FETCHING[1:], "Ingest item files that have landed."),
    "train": (DATASETS, _TRAINING, "Build a dataset, train on it, report, and promote the model if it is no worse."),
    "promote": (DATASETS, ["champion"], "Make the version in the run's config champion."),
    "learn_wrappers": (DATASETS, ["site_wrappers"], "Teach the targets' wrappers."),
    "extract": (TARGETS, ["extracted_items"], "Crawl a target and read its items."),
    "correct": (CORRECTIONS, ["corrections"], "Store the records that corrections make."),
}

JOB_PARTITIONS = {job: partitions for job, (partitions, _, _) in _JOBS.items()}
ASSET_PARTITIONS = {asset: partitions for partitions, assets, _ in _JOBS.values() for asset in assets}
JOBS = [
    dg.define_asset_job(job, assets, description=text, tags={"emodels/work": "training"} if job == "train" else {})
    for job, (_, assets, text) in _JOBS.items()
]
