"""Crawling a target, or reading its stored pages again, and storing its items with a report."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from statistics import median_low
from typing import Any

from emodels_pipeline.config.settings import Settings
from emodels_pipeline.config.targets import TargetSettings
from emodels_pipeline.crawling.items import TableUpdate
from emodels_pipeline.crawling.reading import Fetched, ReadingQueue, SiteReader, batches
from emodels_pipeline.crawling.site import SiteCrawl
from emodels_pipeline.crawling.survey import Survey
from emodels_pipeline.document import Document
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.outline import outline_of
from emodels_pipeline.extraction.workers import Workers
from emodels_pipeline.extraction.writers import check_output
from emodels_pipeline.models import registry
from emodels_pipeline.sources.files import as_path
from emodels_pipeline.spiders.target import fetching
from emodels_pipeline.store.coverage import find_collapses
from emodels_pipeline.store.extracted import Extraction, current_items, extractions, last_extraction, target_folder
from emodels_pipeline.store.item_table import next_table
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.records import digest_of
from emodels_pipeline.store.target_pages import Generation, PageStore, page_store, scratch_page_store
from emodels_pipeline.store.targets import PageMark, all_targets, find_target, marked_parts, page_marks, save_page_marks
from emodels_pipeline.terminal import counted, say, track

# How much of a target that was never crawled is fetched to learn its wrappers from.
_SAMPLE_PAGES = 60
_CRAWLS_COMPARED = 5
_FEWEST_LOST_ITEMS = 3
_NO_CHANGES = {"added": 0, "changed": 0, "removed": 0, "requests": 0, "warnings": []}


def read_target(name: str, settings: Settings, *, repair: bool = False) -> Extraction:
    """Store the items of a new crawl or, for a repair, of the stored pages, and keep the wrappers that were learned."""
    with _opened(name, settings) as (target, reader, store), reader.run.using(_workers(settings, reader)):
        last = last_extraction(name)
        reader.reads_all = bool(last and last.needs_repair)
        if repair and last and next(store.visits(), None):
            reader.reads_all = True
            extraction = _read_again(name, reader, store, last)
        else:
            extraction = _crawl(name, target, settings, reader, store)
        # After the items: if this is killed, the drift is on record, and the repair learns the wrappers again.
        reader.save_wrappers()
    return extraction


def revise_items(
    name: str, settings: Settings, urls: Iterable[str] | None = None, reader: SiteReader | None = None
) -> Extraction:
    """Lay the corrections as they are now over what was read from all the stored pages, or from some."""
    if last_extraction(name) is None:
        raise UsageError(f"{name} has no items yet. Run `emodels crawl {name}` first.")
    with _opened(name, settings, reader) as (_, reader, store), next_table(name, time := datetime.now(UTC)) as table:
        chosen = None if urls is None else set(urls)
        update = TableUpdate(name, time, table, store, reader)
        for url in [None] if chosen is None else sorted(chosen):
            update.add(store.item_visits(url=url))
        update.settle_reading(chosen)
        last = last_extraction(name)
        assert last
        changed = {"time": time, "is_revision": True, "coverage": update.coverage}
        table.describe(extraction := last.model_copy(update=_NO_CHANGES | changed))
    return extraction


def mark_page(name: str, settings: Settings, url: str, is_item: bool | None) -> Extraction:
    """Say that a stored page shows an item or does not, or with None take that back. Its whole template follows."""
    with _opened(name, settings) as (_, reader, store):
        marks, last, visit = page_marks(name), last_extraction(name), store.get(url)
        if last is None or not (visit or (is_item is None and url in marks)):
            raise UsageError(f"{name} has no stored page {url}. Run `emodels crawl {name}` first.")
        marks.pop(url, None)
        if visit and is_item is not None:
            marks[url] = PageMark(is_item, sorted(outline_of(Document(store.page(visit))).parts))
        save_page_marks(name, marks)
        reader.marks = marked_parts(name)
        return _read_again(name, reader, store, last)


def write_items(
    name: str, settings: Settings, path: Path | None, columns: Iterable[str] = (), variants: bool = False
) -> None:
    """Write a target's items to a file, or to stdout."""
    SiteReader(name, find_target(name, settings)).rows.write(current_items(name), path, columns, variants)


def teach_wrappers(dataset: str, settings: Settings) -> list[Path]:
    """Have the champion check, and where needed learn, the wrappers of its targets. Return the new wrapper files."""
    registry.champion(dataset)
    learned = []
    for name, target in all_targets(settings).items():
        if target.dataset == dataset:
            reader = SiteReader(name, target)
            reader.reads_all = True
            with write_lock(target_folder(name)), page_store(name) as store:
                if not sum(1 for _ in _stored_readings(reader, store)):
                    _sample(name, target, settings, reader)
                learned += reader.save_wrappers()
    return learned


@contextmanager
def _opened(
    name: str, settings: Settings, reader: SiteReader | None = None
) -> Iterator[tuple[TargetSettings, SiteReader, PageStore]]:
    """Hold a target's lock, and write its `output` at the end."""
    target = find_target(name, settings)
    if target.output:
        check_output(as_path(target.output))
    reader = reader or SiteReader(name, target)
    with write_lock(target_folder(name)), page_store(name) as store:
        yield target, reader, store
        if target.output:
            reader.rows.write(current_items(name), as_path(target.output), target.columns, target.variants)


def _workers(settings: Settings, reader: SiteReader) -> Workers:
    if not (settings.cluster and reader.options):
        return 1
    from emodels_pipeline.extraction.cluster import Cluster

    return Cluster(settings.cluster, reader.options)


def _crawl(name: str, target: TargetSettings, settings: Settings, reader: SiteReader, store: PageStore) -> Extraction:
    selection = _selection(target, reader)
    crawls = [extraction for extraction in extractions(name) if extraction.is_crawl]
    earlier = [crawl for crawl in crawls[-_CRAWLS_COMPARED:] if crawl.selection == selection]
    last = crawls[-1] if crawls and crawls[-1].selection == selection else None
    if left := store.begin_crawl():
        say(f"Resuming a crawl of {name} that had fetched {counted(left, 'page')}.")
    crawl = _fetch(name, target, settings, reader, store, last)
    findings = crawl.findings
    reader.save_columns()
    with next_table(name, time := datetime.now(UTC)) as table:
        update = TableUpdate(name, time, table, store, reader, findings, is_comparable=last is not None)
        update.add(store.item_visits(Generation.NEW))
        # Items that were asked for in another way are of no use. If the way is not known, they stay.
        update.settle_crawl(keeps_unseen=last is not None or not (crawls and crawls[-1].selection))
        extraction = Extraction(
            target=name,
            repair=False,
            selection=selection,
            **_reading(time, reader, update, earlier),
            **findings.report(),
            templates=crawl.survey.summaries(),
            added=table.counts["added"],
            changed=table.counts["changed"],
            removed=table.counts["removed"],
            trust=crawl.visitor.freshness.trust,
        )
        table.describe(extraction)
    crawl.save_pages(update.kept_visits)
    return extraction


def _fetch(
    name: str, target: TargetSettings, settings: Settings, reader: SiteReader, store: PageStore, last: Extraction | None
) -> SiteCrawl:
    log = target_folder(name) / "crawl.log"
    log.unlink(missing_ok=True)
    with fetching(settings.fetch, target, log) as fetcher:
        crawl = SiteCrawl(target, reader, store, fetcher, last)
        deque(track(crawl, f"Crawling {target.url or name}"), maxlen=0)
        crawl.findings.requests = fetcher.finish()
    return crawl


def _sample(name: str, target: TargetSettings, settings: Settings, reader: SiteReader) -> None:
    few = target.model_copy(update={"max_pages": min(target.max_pages or _SAMPLE_PAGES, _SAMPLE_PAGES)})
    with scratch_page_store() as store:
        _fetch(name, few, settings, reader, store, None)


def _stored_readings(reader: SiteReader, store: PageStore) -> Iterator[Fetched]:
    pages = (Fetched(replace(visit), Document(store.page(visit)), visit) for visit in store.visits())
    reading = ReadingQueue(reader)
    for batch in batches(pages):
        reading.add(batch)
        if reading.is_full:
            yield from reading.pop()
            store.flush()
    while reading:
        yield from reading.pop()
    store.flush()


def _read_again(name: str, reader: SiteReader, store: PageStore, last: Extraction) -> Extraction:
    survey, failed = Survey(reader), 0
    usual = {visit.url for visit in store.item_visits()}
    for page in track(_stored_readings(reader, store), f"Reading {name}"):
        store.put(page.visit, page.document.page, Generation.STORED)
        failed += bool(page.error)
        if not page.error:
            survey.add(page)
            survey.judge(only_if_due=True)
    survey.judge(is_final=True)
    survey.read_items_again(store, Generation.STORED)
    reader.save_columns()
    store.set_item_urls(survey.item_urls(usual), Generation.STORED)
    crawls = [crawl for crawl in extractions(name) if crawl.is_crawl and crawl.selection == last.selection]
    with next_table(name, time := datetime.now(UTC)) as table:
        update = TableUpdate(name, time, table, store, reader)
        update.add(store.item_visits())
        update.settle_reading()
        counts = {
            "pages": len(survey.pages) + failed,
            "failed": failed,
            "failures": {},
            "templates": survey.summaries(),
        }
        counts |= {"repair": True, "is_revision": False} if reader.reads_all else {"is_revision": True}
        reading = _reading(time, reader, update, crawls[-_CRAWLS_COMPARED - 1 : -1])
        table.describe(extraction := last.model_copy(update=_NO_CHANGES | counts | reading))
    return extraction


def _reading(time: datetime, reader: SiteReader, update: TableUpdate, earlier: list[Extraction]) -> dict[str, Any]:
    """Return the part of the report that is about the items, with what has collapsed since the `earlier` crawls."""
    drifts = reader.run.drifts
    fills = find_collapses({"": update.coverage}, [{"": crawl.coverage} for crawl in earlier])
    usual = median_low(crawl.items for crawl in earlier) if earlier else 0
    has_collapsed = usual - update.items >= max(update.items, _FEWEST_LOST_ITEMS)
    return {
        "time": time,
        "extractor": reader.options.name if reader.options else "slots",
        "model": reader.dataset,
        "model_version": reader.model_version,
        "items": update.items,
        "by_wrapper": update.by_wrapper,
        "kept": update.kept,
        "coverage": update.coverage,
        "drifts": [str(drift) for drift in drifts],
        "unrepaired": sum(not drift.repaired for drift in drifts),
        "count_collapse": f"{counted(update.items, 'item')}, down from {usual:,}" if has_collapsed else None,
        "fill_collapses": [f"{fill.field} is filled in {fill.now:.0%}, down from {fill.before:.0%}" for fill in fills],
    }


def _selection(target: TargetSettings, reader: SiteReader) -> str:
    """Name the items that a target asks for, whichever model or wrapper reads them."""
    keys = {"url", "scope", "include", "exclude", "key", "page_type"} | ({"language"} if target.language else set())
    return digest_of([target.model_dump(mode="json", include=keys), bool(reader.rows.field)])[:12]
