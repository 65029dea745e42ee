"""What training would use now. Finding that out reads every record's key, so it is kept until the records change."""

from contextlib import suppress

from emodels_pipeline.config.environment import repository
from emodels_pipeline.config.settings import DatasetSettings
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.store.batches import live_batches
from emodels_pipeline.store.manifests import Manifest
from emodels_pipeline.store.records import digest_of


class DatasetSummary(Manifest):
    """`inputs` is a digest of what it was made from. `recipe` is empty if there are no records."""

    inputs: str
    recipe: str
    counts: dict[str, int]
    sites: int
    known_sites_only: bool


def summarize(name: str, dataset: DatasetSettings) -> DatasetSummary:
    batches = [batch.model_dump() for batch in live_batches() if batch.holds(dataset.item_classes)]
    path, inputs = repository() / "cache" / "summaries" / f"{name}.json", digest_of(batches, dataset.model_dump())
    with suppress(OSError, EmodelsError):
        if (kept := DatasetSummary.read(path)).inputs == inputs:
            return kept
    from emodels_pipeline.models.challenger import recipe
    from emodels_pipeline.store.datasets import describe_dataset

    data = describe_dataset(name, dataset)
    summary = DatasetSummary(
        inputs=inputs,
        recipe=recipe(data, dataset) if any(data.counts.values()) else "",
        counts=data.counts,
        sites=sum(data.sites.values()),
        known_sites_only=data.known_sites_only,
    )
    # The repository may be read-only.
    with suppress(OSError):
        summary.write(path)
    return summary
