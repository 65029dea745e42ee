"""Records from a spider's items, whether the add-on saved them with their pages or a feed is joined to pages."""

from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime
from pathlib import Path

from emodels_pipeline.config.settings import SourceSettings
from emodels_pipeline.document.markdown import RENDERER_VERSION
from emodels_pipeline.document.page import Page
from emodels_pipeline.errors import PageError
from emodels_pipeline.scratch import ScratchTable
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.feeds import read_feed
from emodels_pipeline.store.item_classes import classify
from emodels_pipeline.store.item_files import ItemLine
from emodels_pipeline.store.labelling.labeller import Kind, Labeller
from emodels_pipeline.store.labelling.report import Report
from emodels_pipeline.store.labelling.values import ScrapedItem, ScrapedPage, Skipped, page_key
from emodels_pipeline.store.records import Record, digest_of
from emodels_pipeline.store.scrape_files import read_scrape_file
from emodels_pipeline.terminal import track

Scraped = ScrapedPage | Skipped | Failure


def scraped_records(
    entries: Iterable[Scraped], name: str, source: SourceSettings, labelled_by: str, filled_before: Collection[str]
) -> Iterator[Record | Failure | Report]:
    """Yield the failures, then the records, and last what was learned."""
    labeller = Labeller(source.exclude_fields, filled_before)
    for entry in track(entries, "Finding the items' values on their pages"):
        if isinstance(entry, Skipped):
            labeller.report.skipped[entry.cause] += entry.count
        elif isinstance(entry, Failure):
            yield entry
        else:
            try:
                labeller.add(entry)
            except PageError as error:
                yield Failure(entry.page.url, str(error))
    classes, labeller.report.notes = classify(name, labeller.shapes, source.item_class)

    def class_of(kind: Kind) -> str:
        return classes[kind] if isinstance(kind, int) else source.item_class or kind

    yield from labeller.labels(class_of, labelled_by)
    # A crawl may have left only the pages that gave no item.
    if any(labeller.report.lines()):
        yield labeller.report


def crawled_pages(path: Path) -> Iterator[Scraped]:
    """Read the add-on's file. Pipelines take their time, so one response's lines may lie far apart."""
    items, links = ScratchTable[ScrapedItem](), ScratchTable[str]()
    faults: list[str] = []
    for line, _ in read_scrape_file(path, faults):
        if "skipped" in line:
            yield Skipped(line["skipped"])
        if "values" in line:
            item = ScrapedItem(line["item_class"], line["values"], is_dropped=line["dropped"])
            items.add(str(line["response"]), item)
        for link in line.get("links", ()):
            links.add(str(line["response"]), link)
    yield from (Failure("", fault) for fault in faults)
    for line, body in read_scrape_file(path):
        if "page" in line and (key := str(line["response"])) in items:
            facts = line["page"] | {"fetched_at": datetime.fromisoformat(line["page"]["fetched_at"])}
            link = next(links.values(key)) if links.count(key) == 1 else None
            yield ScrapedPage(Page(body=body, **facts), list(items.values(key)), line["spider"], link)


def loaded_pages(read: Callable[[], Iterable[ItemLine | Failure]]) -> Iterator[Scraped]:
    """Gather by page the lines of an item file that loaders wrote under the add-on. It is read twice."""
    items, done = ScratchTable[ScrapedItem](), ScratchTable[None]()
    for entry in read():
        if isinstance(entry, Failure):
            yield entry
        else:
            labelled = entry.labelled
            # Spans into an older markdown may be out of place in today's, so they are found again.
            spans = labelled.spans if entry.renderer == RENDERER_VERSION else {}
            items.add(_visit(entry), ScrapedItem(entry.item_class, entry.others or {}, labelled.labels, spans))
    for entry in read():
        if isinstance(entry, ItemLine) and done.add_once(key := _visit(entry), None):
            yield ScrapedPage(entry.labelled.page, list(items.values(key)), entry.source)


def _visit(item: ItemLine) -> str:
    return digest_of(item.labelled.page.url, item.markdown)


def joined_pages(pages: Iterable[Page | Failure], feed: Path, url_field: str) -> Iterator[Scraped]:
    """Give each page the feed's items that have its URL. A page that no item names is of no interest."""
    items, joined = ScratchTable[ScrapedItem](), ScratchTable[None]()
    for entry in track(read_feed(feed, url_field), f"Reading {feed.name}"):
        if isinstance(entry, Failure):
            yield entry
        else:
            items.add(page_key(entry.url), ScrapedItem("", entry.values))
    for page in pages:
        key = page_key(page.url)
        if isinstance(page, Failure) and (key in items or not page.url):
            yield page
        elif isinstance(page, Page) and key in items:
            joined.add(key, None)
            yield ScrapedPage(page, list(items.values(key)))
    missing = (key for key in items if key not in joined)
    if first := next(missing, None):
        yield Skipped(f"no page has the URL, as for {first[:200]}", items.count(first) + sum(map(items.count, missing)))
