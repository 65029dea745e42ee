"""For each target: the wrappers that a champion has taught, people's corrections, and the items."""

import dagster as dg

from emodels_pipeline.assets.declaring import asset, check_result, on_all_of
from emodels_pipeline.assets.resources import Project
from emodels_pipeline.config.settings import TargetSettings
from emodels_pipeline.errors import unknown
from emodels_pipeline.store.corrections import Log, all_logs
from emodels_pipeline.store.records import digest_of
from emodels_pipeline.store.targets import find_target


@asset(deps=["champion"], kinds={"json"})
def site_wrappers(context: dg.AssetExecutionContext, project: Project) -> dg.MaterializeResult:
    """Rules that the champion has taught, which run at parser speed. One file is one template of a target's site."""
    from emodels_pipeline.crawling.targets import teach_wrappers
    from emodels_pipeline.extraction import stored_sites

    learned = teach_wrappers(context.partition_key, project.settings())
    sites = {site.site: [wrapper.name for wrapper in site.templates] for site in stored_sites(context.partition_key)}
    return dg.MaterializeResult(metadata={"sites": len(sites), "new_wrappers": len(learned), "wrappers": sites})


@asset(kinds={"json", "parquet"})
def corrections(context: dg.AssetExecutionContext, project: Project) -> dg.MaterializeResult:
    """Values that people set or accepted, in a target or a dataset. One row is the record of a page."""
    from emodels_pipeline.extraction.corrections.records import store_records

    logs = {log.source: log for log in all_logs()}
    if (found := logs.get(context.partition_key)) is None:
        raise unknown("corrections", context.partition_key, logs)
    with Log.locked(found.kind, found.name) as log:
        batches, active = store_records(log), log.active()
    corrected = sum(one.correction.is_edit for one in active)
    return dg.MaterializeResult(
        data_version=dg.DataVersion(digest_of([batch.name for batch in batches])),
        metadata={
            "dagster/row_count": sum(batch.records for batch in batches),
            "corrected_values": corrected,
            "accepted_values": len(active) - corrected,
            "log_entries": len(log.entries),
            "item_classes": ", ".join(sorted({item_class for batch in batches for item_class in batch.coverage})),
        },
    )


class ExtractOptions(dg.Config):
    """A repair reads the stored pages again, so that pages which were read before the drift was noticed come right.

    The other two are for a crawl that an agent asks for: see `FetchSettings.restricted`.
    """

    repair: bool = False
    public_only: bool = False
    anonymous: bool = False


@asset(
    deps=on_all_of("site_wrappers", "corrections"),
    kinds={"scrapy", "parquet"},
    checks={
        "no_drift": "The site's wrappers still fit its pages.",
        "count_holds": "The crawl found over half as many items as is usual.",
        "fill_rates_hold": "No field has lost half of its values.",
        "meets_expectations": "The crawl gave what `expect` says.",
    },
)
def extracted_items(
    context: dg.AssetExecutionContext, config: ExtractOptions, project: Project
) -> dg.MaterializeResult:
    """The items of a site that has no spider. One row is an item: its values, the evidence, and what read it."""
    from emodels_pipeline.crawling.targets import read_target

    name, settings = context.partition_key, project.settings()
    target = find_target(name, settings)
    if withheld := project.withheld(context.run):
        withheld["settings"] = target.settings | withheld.get("settings", {})
        target = TargetSettings.model_validate(target.model_dump(exclude_unset=True) | target.secrets | withheld)
    fetch = settings.fetch.restricted(public_only=config.public_only, anonymous=config.anonymous)
    settings = settings.model_copy(update={"targets": {name: target}, "fetch": fetch})
    extraction = read_target(name, settings, repair=config.repair)
    filled = {field: coverage.filled for field, coverage in extraction.coverage.items()}
    counts = {"pages", "items", "by_wrapper", "failed", "requests", "not_found", "added", "changed", "removed"}
    return dg.MaterializeResult(
        metadata={
            "dagster/row_count": extraction.items,
            **extraction.model_dump(include={"extractor", "model", "model_version", *counts}, exclude_none=True),
            "complete": extraction.complete,
            "fill_rates": extraction.fill_rates,
            "report": str(extraction),
        },
        check_results=[
            check_result("no_drift", extraction.drifts, warn=not extraction.unrepaired),
            check_result("count_holds", filter(None, [extraction.count_collapse])),
            check_result("fill_rates_hold", extraction.fill_collapses),
            check_result("meets_expectations", target.expect.misses(extraction.items, filled)),
        ],
    )
