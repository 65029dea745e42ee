"""One partition for each source, dataset, target and log of corrections. Commands and a sensor add them."""

import dagster as dg

SOURCES = dg.DynamicPartitionsDefinition(name="sources")
DATASETS = dg.DynamicPartitionsDefinition(name="datasets")
TARGETS = dg.DynamicPartitionsDefinition(name="targets")
CORRECTIONS = dg.DynamicPartitionsDefinition(name="corrections")

JOB_PARTITIONS = {
    **dict.fromkeys(("crawl", "ingest"), SOURCES),
    **dict.fromkeys(("train", "promote", "learn_wrappers"), DATASETS),
    "extract": TARGETS,
    "correct": CORRECTIONS,
}
ASSET_PARTITIONS = {
    **dict.fromkeys(("crawled_items", "extraction_records", "spider_repair"), SOURCES),
    **dict.fromkeys(("dataset", "model", "evaluation_report", "champion", "site_wrappers"), DATASETS),
    "extracted_items": TARGETS,
    "corrections": CORRECTIONS,
}
