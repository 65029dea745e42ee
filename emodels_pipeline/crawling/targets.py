"""Crawling a target, or reading its stored pages again, and storing its items with a report."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from emodels_pipeline.config.settings import Settings
from emodels_pipeline.crawling.items import TableUpdate
from emodels_pipeline.crawling.reading import Fetched, SiteReader, batches
from emodels_pipeline.crawling.site import SiteCrawl
from emodels_pipeline.crawling.survey import Survey
from emodels_pipeline.document import Document
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.command import cluster_or
from emodels_pipeline.extraction.outline import outline_of
from emodels_pipeline.extraction.writers import check_output
from emodels_pipeline.models import registry
from emodels_pipeline.sources.files import as_path
from emodels_pipeline.spiders.target import fetching
from emodels_pipeline.store.extracted import (
    Extraction,
    current_items,
    extractions,
    last_extraction,
    next_table,
    target_folder,
)
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.records import digest_of
from emodels_pipeline.store.target_pages import Generation, PageStore, page_store, page_store_at
from emodels_pipeline.store.targets import PageMark, all_targets, find_target, marked_parts, page_marks, save_page_marks
from emodels_pipeline.terminal import counted, say, track

# How much of a target that was never crawled is fetched to learn its wrappers from.
_SAMPLE_PAGES = 60
_CRAWLS_COMPARED = 5
_NO_CHANGES = {"added": 0, "changed": 0, "removed": 0, "requests": 0, "warnings": []}


def read_target(name: str, settings: Settings, *, repair: bool = False) -> Extraction:
    """Store the items of a new crawl or, for a repair, of the stored pages, and keep the wrappers that were learned."""
    with (
        _opened(name, settings) as (reader, store, last),
        reader.run.using(cluster_or(1, settings.cluster, reader.options)),
    ):
        reader.reads_all = bool(last and last.needs_repair)
        if repair and last and next(store.visits(), None):
            reader.reads_all = True
            extraction = _read_again(reader, store, last)
        else:
            extraction = _crawl(reader, store, settings)
        # After the items: if this is killed, the drift is on record, and the repair learns the wrappers again.
        reader.save_wrappers()
    return extraction


def revise_items(
    name: str, settings: Settings, urls: Iterable[str] | None = None, reader: SiteReader | None = None
) -> Extraction:
    """Lay the corrections as they are now over what was read from all the stored pages, or from some."""
    with _opened(name, settings, reader) as (reader, store, last):
        if last is None:
            raise UsageError(f"{name} has no items yet. Run `emodels crawl {name}` first.")
        with next_table(name) as table:
            update = TableUpdate(reader, store, table)
            update.add_stored(None if urls is None else set(urls))
            changed = {"time": table.time, "is_revision": True, "coverage": update.coverage}
            table.describe(extraction := last.model_copy(update=_NO_CHANGES | changed))
    return extraction


def mark_page(name: str, settings: Settings, url: str, is_item: bool | None) -> Extraction:
    """Say that a stored page shows an item or does not, or with None take that back. Its whole template follows."""
    with _opened(name, settings) as (reader, store, last):
        marks, visit = page_marks(name), store.get(url)
        if last is None or not (visit or (is_item is None and url in marks)):
            raise UsageError(f"{name} has no stored page {url}. Run `emodels crawl {name}` first.")
        marks.pop(url, None)
        if visit and is_item is not None:
            marks[url] = PageMark(is_item, sorted(outline_of(Document(store.page(visit))).parts))
        save_page_marks(name, marks)
        reader.marks = marked_parts(name)
        return _read_again(reader, store, last)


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
            limit = min(target.max_pages or _SAMPLE_PAGES, _SAMPLE_PAGES)
            reader = SiteReader(name, target.model_copy(update={"max_pages": limit}))
            reader.reads_all = True
            with write_lock(target_folder(name)), page_store(name) as store, page_store_at() as scratch:
                if not sum(1 for _ in _stored_readings(reader, store)):
                    _fetch(reader, scratch, settings, None)
                learned += reader.save_wrappers()
    return learned


@contextmanager
def _opened(
    name: str, settings: Settings, reader: SiteReader | None = None
) -> Iterator[tuple[SiteReader, PageStore, Extraction | None]]:
    """Hold a target's lock, yield its last report with its reader and pages, and write its `output` at the end."""
    target = find_target(name, settings)
    if target.output:
        check_output(as_path(target.output))
    reader = reader or SiteReader(name, target)
    with write_lock(target_folder(name)), page_store(name) as store:
        yield reader, store, last_extraction(name)
        if target.output:
            reader.rows.write(current_items(name), as_path(target.output), target.columns, target.variants)


def _crawl(reader: SiteReader, store: PageStore, settings: Settings) -> Extraction:
    name, selection = reader.name, _selection(reader)
    crawls = [extraction for extraction in extractions(name) if extraction.is_crawl]
    earlier = [crawl for crawl in crawls[-_CRAWLS_COMPARED:] if crawl.selection == selection]
    last = crawls[-1] if crawls and crawls[-1].selection == selection else None
    if left := store.begin_crawl():
        say(f"Resuming a crawl of {name} that had fetched {counted(left, 'page')}.")
    crawl, requests = _fetch(reader, store, settings, last)
    reader.save_columns()
    with next_table(name) as table:
        update = TableUpdate(reader, store, table, crawl.findings)
        # Items that were asked for in another way are of no use. If the way is not known, they stay.
        kept = update.add_crawled(keeps_unseen=last is not None or not (crawls and crawls[-1].selection))
        report = crawl.report() | update.report(earlier)
        extraction = Extraction(target=name, repair=False, selection=selection, requests=requests, **report)
        table.describe(extraction)
    crawl.save_pages(kept)
    return extraction


def _fetch(reader: SiteReader, store: PageStore, settings: Settings, last: Extraction | None) -> tuple[SiteCrawl, int]:
    """Return the finished crawl, and the number of its requests."""
    log = target_folder(reader.name) / "crawl.log"
    log.unlink(missing_ok=True)
    with fetching(settings.fetch, reader.target, log) as fetcher:
        crawl = SiteCrawl(reader, store, fetcher, last)
        deque(track(crawl, f"Crawling {reader.target.url or reader.name}"), maxlen=0)
        return crawl, fetcher.finish()


def _stored_readings(reader: SiteReader, store: PageStore) -> Iterator[Fetched]:
    pages = (Fetched(replace(visit), Document(store.page(visit)), visit) for visit in store.visits())
    for batch in reader.read_ahead(batches(pages)):
        yield from batch
        store.flush()


def _read_again(reader: SiteReader, store: PageStore, last: Extraction) -> Extraction:
    survey, failed = Survey(reader), 0
    usual = {visit.url for visit in store.item_visits()}
    for page in track(_stored_readings(reader, store), f"Reading {reader.name}"):
        store.put(page.visit, page.document.page, Generation.STORED)
        failed += bool(page.error)
        if not page.error:
            survey.add(page)
            survey.judge(only_if_due=True)
    survey.judge(is_final=True)
    survey.settle(store, Generation.STORED, usual)
    crawls = [crawl for crawl in extractions(reader.name) if crawl.is_crawl and crawl.selection == last.selection]
    counts = {"pages": len(survey.pages) + failed, "failed": failed, "failures": {}, "templates": survey.summaries()}
    counts |= {"repair": True, "is_revision": False} if reader.reads_all else {"is_revision": True}
    reader.save_columns()
    with next_table(reader.name) as table:
        update = TableUpdate(reader, store, table)
        update.add_stored()
        report = _NO_CHANGES | counts | update.report(crawls[-_CRAWLS_COMPARED - 1 : -1])
        table.describe(extraction := last.model_copy(update=report))
    return extraction


def _selection(reader: SiteReader) -> str:
    """Name the items that a target asks for, whichever model or wrapper reads them."""
    target = reader.target
    keys = {"url", "scope", "include", "exclude", "key", "page_type"} | ({"language"} if target.language else set())
    return digest_of([target.model_dump(mode="json", include=keys), bool(reader.rows.field)])[:12]
