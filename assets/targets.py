"""For each dataset, the wrappers that its champion has taught. For each target, the items that they read."""

import dagster as dg

from emodels_pipeline.assets.checks import check_result, check_spec
from emodels_pipeline.assets.corrections import corrections
from emodels_pipeline.assets.failures import plain_failure
from emodels_pipeline.assets.partitions import DATASETS, TARGETS
from emodels_pipeline.assets.resources import Project
from emodels_pipeline.assets.training import champion
from emodels_pipeline.assets.withheld import withheld_from
from emodels_pipeline.config.targets import TargetSettings
from emodels_pipeline.store.targets import find_target


@dg.asset(deps=[champion], partitions_def=DATASETS, kinds={"json"})
@plain_failure()
def site_wrappers(context: dg.AssetExecutionContext, project: Project) -> dg.MaterializeResult:
    """Rules that the champion has taught, which run at parser speed. One file is one template of a target's site."""
    from emodels_pipeline.crawling.targets import teach_wrappers
    from emodels_pipeline.extraction import stored_sites

    learned = teach_wrappers(context.partition_key, project.settings())
    sites = {site.site: [wrapper.name for wrapper in site.templates] for site in stored_sites(context.partition_key)}
    return dg.MaterializeResult(
        metadata={"sites": len(sites), "new_wrappers": len(learned), "wrappers": dg.MetadataValue.json(sites)}
    )


class ExtractOptions(dg.Config):
    """A repair reads the stored pages again, so that pages which were read before the drift was noticed come right.

    The other two are for a crawl that an agent asks for: see `FetchSettings.restricted`.
    """

    repair: bool = False
    public_only: bool = False
    anonymous: bool = False


@dg.asset(
    deps=[dg.AssetDep(asset, partition_mapping=dg.AllPartitionMapping()) for asset in (site_wrappers, corrections)],
    partitions_def=TARGETS,
    kinds={"scrapy", "parquet"},
    check_specs=[
        check_spec("no_drift", "extracted_items", TARGETS, "The site's wrappers still fit its pages."),
        check_spec("count_holds", "extracted_items", TARGETS, "The crawl found over half as many items as is usual."),
        check_spec("fill_rates_hold", "extracted_items", TARGETS, "No field has lost half of its values."),
        check_spec("meets_expectations", "extracted_items", TARGETS, "The crawl gave what `expect` says."),
    ],
)
@plain_failure()
def extracted_items(
    context: dg.AssetExecutionContext, config: ExtractOptions, project: Project
) -> dg.MaterializeResult:
    """The items of a site that has no spider. One row is an item: its values, the evidence, and what read it."""
    from emodels_pipeline.crawling.targets import read_target

    name, settings = context.partition_key, project.settings()
    target = find_target(name, settings)
    if withheld := withheld_from(context.run, settings.cluster):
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
            "fill_rates": dg.MetadataValue.json(extraction.fill_rates),
            "account": str(extraction),
        },
        check_results=[
            check_result("no_drift", extraction.drifts, warn=not extraction.unrepaired),
            check_result("count_holds", filter(None, [extraction.count_collapse])),
            check_result("fill_rates_hold", extraction.fill_collapses),
            check_result("meets_expectations", target.expect.misses(extraction.items, filled)),
        ],
    )
