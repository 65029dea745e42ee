"""Labelling pages with items, as ingestion does, without a crawl or a store."""

from datetime import UTC, datetime

from emodels_pipeline.document import Page
from emodels_pipeline.scrapyutils.values import item_values
from emodels_pipeline.store.labelling.labeller import Labeller
from emodels_pipeline.store.labelling.values import ScrapedItem, ScrapedPage

NOW = datetime(2026, 3, 4, 10, 30, tzinfo=UTC)
NAMES = ["Blue mug", "Iron pan", "Clay pot", "Oak tray", "Tin jug", "Wire sieve"]


def scraped(html, *items, number=0, next=None, dropped=()):
    page = Page(f"https://shop.test/{number}", html.encode(), "text/html; charset=utf-8", fetched_at=NOW)
    kept = [ScrapedItem("", item_values(item)) for item in items]
    return ScrapedPage(
        page, kept + [ScrapedItem("", item_values(item), is_dropped=True) for item in dropped], "acme", next
    )


def label(*pages, **options):
    """Return the labelled pages and the report. A page is a `ScrapedPage`, or its HTML and its items."""
    labeller = Labeller(**options)
    for number, page in enumerate(pages):
        labeller.add(page if isinstance(page, ScrapedPage) else scraped(*page, number=number))
    return list(labeller.labels(lambda kind: f"Item{kind or ''}", "selector")), labeller.report


def labels(*pages, **options):
    return [found.labelled.labels for found in label(*pages, **options)[0]]


def shown(found, field, before=0):
    """Return the markdown at each of a field's spans, from some characters `before` it."""
    return [span and found.markdown[span.start - before : span.end] for span in found.labelled.spans[field]]
