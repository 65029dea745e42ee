"""Corrections as labelled records. The log is the truth, and the batches are kept in step with it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from emodels_pipeline.config.settings import Settings
from emodels_pipeline.document import Document
from emodels_pipeline.extraction.corrections.overrides import picked_spans
from emodels_pipeline.store.batches import BatchWriter, StoredBatch, set_forgotten, source_folder, stored_batches
from emodels_pipeline.store.catalog import dataset_settings
from emodels_pipeline.store.corrections import Log, LoggedCorrection
from emodels_pipeline.store.datasets import describe_dataset
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.records import Record, bucket_of, digest_of
from emodels_pipeline.store.views import bucket_splits
from emodels_pipeline.terminal import counted

_USES = {
    "train": "trains its model",
    "validation": "tunes its model",
    "test": "evaluates its model, and does not train it",
}


def store_records(log: Log) -> list[StoredBatch]:
    """Keep each corrected page in one live batch, that of its last entry, and return those batches."""
    by_page = defaultdict(list)
    for active in log.active():
        by_page[active.page.saved.url].append(active)
    by_entry = defaultdict(list)
    for own in by_page.values():
        by_entry[own[-1].entry.number].append(own)
    with write_lock(source_folder(log.source)):
        known = {batch.fingerprint: batch for batch in stored_batches(log.source)}
        writer, live = BatchWriter(log.source), []
        for number, pages in sorted(by_entry.items()):
            state = [(one.entry.time, one.item.key, one.correction.field) for own in pages for one in own]
            records = (record for own in pages for record in _records(own))
            fingerprint = digest_of(state)[:16]
            live.append(known.get(fingerprint) or writer.write(f"correction {number}", fingerprint, records))
        set_forgotten(log.source, {batch.name for batch in known.values()} - {batch.name for batch in live})
    return live


def _records(own: Sequence[LoggedCorrection]) -> Iterator[Record]:
    """Yield a page's records as it was last seen. What was set on another copy of it may no longer be true."""
    last = own[-1]
    page, labels = last.page, [dict(known) for known in last.page.labels]
    document = Document(replace(page.saved.page(), fetched_at=last.entry.time))
    current = [one for one in own if one.page.saved == page.saved]
    for one in last.entry.corrections():
        # The labels are as the page was shown, perhaps with values of a correction that has been undone since.
        if one.page is page and one.correction.field in (shown := labels[one.item.row or 0]):
            shown[one.correction.field] = one.correction.was
    for one in current:
        labels[one.item.row or 0][one.correction.field] = one.correction.value
    items: list[dict[str, Any]] = [{page.rows: labels}] if page.rows else labels
    by = "person" if all(one.entry.by == "person" for one in current) else "agent"
    for own_labels in items:
        record = Record.aligned(document, own_labels, page.item_class, by)
        picked = (picked_spans(document, one.correction) for one in current if one.item.row is None)
        spans = {**record.labelled.spans, **{name: spans for part in picked for name, spans in part.items()}}
        yield replace(record, labelled=replace(record.labelled, spans=spans))


def describe_use(dataset: str, settings: Settings, sites: Iterable[str]) -> str:
    """Say whether a dataset trains on some sites or is evaluated on them."""
    chosen = dataset_settings(dataset, settings)
    joined = f"The records are in the dataset {dataset}"
    if describe_dataset(dataset, chosen).known_sites_only:
        return f"{joined}, which has so few sites that each one both trains and evaluates its model."
    by_split = defaultdict(list)
    for site in sorted(sites):
        by_split[bucket_splits(chosen.split)[bucket_of(site)]].append(site)
    uses = (
        f"{named[0] if len(named) == 1 else 'each of ' + counted(len(named), 'site')} {_USES[split]}"
        for split, named in by_split.items()
    )
    return f"{joined}, where {'; '.join(uses)}."
