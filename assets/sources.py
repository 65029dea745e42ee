"""For each source: its pages, the records made of them, and the patch that would mend its spider."""

import textwrap
from pathlib import Path

import dagster as dg

from emodels_pipeline.assets.declaring import asset, check_result
from emodels_pipeline.assets.links import run_link
from emodels_pipeline.assets.resources import Project
from emodels_pipeline.config.settings import SourceSettings
from emodels_pipeline.crawling.monitoring.alerts import break_alert
from emodels_pipeline.crawling.sources import SpiderRun, crawl_log, fetch_source, ingest_source
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.store.batches import live_batches
from emodels_pipeline.store.catalog import find_source
from emodels_pipeline.store.ingest import Ingested
from emodels_pipeline.store.records import digest_of
from emodels_pipeline.store.spider_history import Repair, SpiderState

# The end of a log has the stats, and the last errors.
_LOG_BYTES = 2**16


class CrawlOptions(dg.Config):
    """For one run: the spider of a source that the settings do not name, arguments and settings for it."""

    spider: str | None = None
    arguments: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    settings: dict[str, str] = {}  # noqa: RUF012
    max_pages: int | None = None


@asset(kinds={"scrapy"})
def crawled_items(context: dg.AssetExecutionContext, config: CrawlOptions, project: Project) -> dg.MaterializeResult:
    """What a source yields. One row is an item that its spider labelled, or a page of its files, archive or topic."""
    name, settings = context.partition_key, project.settings()
    config = config.model_copy(update=project.withheld(context.run))
    # A spider may have the name of a file that was once imported.
    source = settings.sources.get(name) if config.spider else find_source(name, settings)
    source = source or SourceSettings(spider=config.spider or name)
    source = source.model_copy(update={"arguments": source.arguments | config.arguments})
    run = SpiderRun(crawl_log(name, context.run.run_id), config.settings, config.max_pages)
    try:
        facts = fetch_source(name, source, settings, Path(project.folder), run)
    finally:
        _show_log(context, run.log)
    if facts.get("failed") and "lost_pages" in facts:
        context.log.warning(f"The crawl lost pages: {facts['lost_pages']}.")
    return dg.MaterializeResult(metadata=facts)


def _show_log(context: dg.AssetExecutionContext, log: Path) -> None:
    if log.exists():
        with log.open("rb") as file:
            start = file.seek(max(log.stat().st_size - _LOG_BYTES, 0))
            text = file.read().decode(errors="replace")
        context.log.info(f"{'The end of the' if start else 'The'} spider's log, {log}:\n{text}")


@asset(
    deps=[crawled_items],
    kinds={"parquet"},
    checks={
        "spans_match_text": "Each span's slice of the markdown is its text.",
        "coverage_holds": "No field has lost half of its values.",
        "spider_holds": "The spider still gives what its pages show.",
        "meets_expectations": "The spider's last crawl gave what `expect` says.",
    },
)
def extraction_records(context: dg.AssetExecutionContext, project: Project) -> dg.MaterializeResult:
    """A source's labels. One row is an item on a page: its markdown, and each field's value, span and text."""
    return describe_records(context.partition_key, ingest_source(context.partition_key, project.settings()))


def describe_records(name: str, ingested: Ingested) -> dg.MaterializeResult:
    live = live_batches(name)
    counted = {batch.name for batch in live}
    batches = ingested.added or (ingested.batches or live)[-1:]
    reports = [batch.report for batch in ingested.batches if batch.report]
    learned = "\n".join(line for report in reports for line in report.lines())
    breaks = state.breaks if (state := SpiderState.of(name)) else []
    if any(reports) and not breaks and not any(batch.records for batch in ingested.batches):
        failures = [message for batch in batches for message in batch.failures[:3]]
        raise EmodelsError("\n".join([f"The items of {name} label no page.", *failures, learned]))
    return dg.MaterializeResult(
        data_version=dg.DataVersion(digest_of([batch.name for batch in live])),
        metadata={
            "records": sum(batch.records for batch in ingested.batches),
            "new_records": ingested.new,
            "forgotten_records": sum(batch.records for batch in ingested.batches if batch.name not in counted),
            "unaligned_values": sum(batch.unaligned for batch in ingested.batches),
            "unlabelled_pages": ingested.unlabelled,
            "failed": sum(batch.failed for batch in ingested.batches),
            "learned": _verbatim(learned),
            "failures": [message for batch in batches[-5:] for message in batch.failures],
            "item_classes": ", ".join(sorted({item_class for batch in batches for item_class in batch.coverage})),
        },
        check_results=[
            check_result("spans_match_text", (span for batch in batches for span in batch.misplaced_spans())),
            check_result("coverage_holds", (collapse for batch in batches for collapse in batch.collapses)),
            check_result("spider_holds", (found.with_example for found in breaks)),
            check_result("meets_expectations", state.misses if state else ()),
        ],
    )


@asset(deps=[extraction_records], kinds={"python"})
def spider_repair(context: dg.AssetExecutionContext, project: Project) -> dg.MaterializeResult:
    """A patch for a broken spider's source, with its proof. Only `emodels repair --apply` writes it."""
    name, settings = context.partition_key, project.settings()
    if not SpiderState.of(name):
        return dg.MaterializeResult(metadata={"breaks": 0})
    # This loads Scrapy and the extractors, which a source without a spider does without.
    from emodels_pipeline.crawling.repair import propose_repair

    known = set(map(str, last.breaks)) if (last := Repair.of(name)) else set()
    repair = propose_repair(name, settings, Path(project.folder))
    # A break that lasts is no news.
    if settings.alerts.webhook and not known.issuperset(map(str, repair.breaks)):
        break_alert(name, repair, context.run.run_id, run_link(context.run)).save()
    texts = {"diff": _verbatim(repair.diff), "proof": _verbatim(repair.proof)}
    return dg.MaterializeResult(metadata={"breaks": len(repair.breaks), "unmended": len(repair.unmended), **texts})


def _verbatim(text: str) -> dg.MetadataValue:
    return dg.MetadataValue.md(textwrap.indent(text, "    "))
