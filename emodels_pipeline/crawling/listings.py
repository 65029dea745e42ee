"""Lists that a page type takes for an item. On one page that is a small error; in a crawl, each facet repeats it."""

from emodels_pipeline.corrections.columns import Columns
from emodels_pipeline.crawling.rows import IDENTIFIERS, name_in
from emodels_pipeline.document import Document, Evidence, Result
from emodels_pipeline.extraction.page_kinds import shows_item
from emodels_pipeline.sites.urls import without_paging

_SURE = 0.8


class ListingCheck:
    """A list's heading is remembered, since its last page or a narrow facet has too few cards to tell it by."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._headings: set[str] = set()
        self._other_pages: set[tuple[str | None, tuple[str, ...]]] = set()

    def note_other_page(self, url: str, values: dict[str, object]) -> None:
        """Note a page that the page type itself has found to be no item."""
        if steps := without_paging(url).steps:
            self._other_pages.add((name_in(values), steps))

    def is_listing(self, document: Document, result: Result, values: dict[str, object]) -> bool:
        """Tell whether an item has no identifier, and a price that is that of one card among others."""
        if any(values.get(name) for name in IDENTIFIERS):
            return False
        name = name_in(values)
        price = self._columns.part_of(result.evidence, "price")
        if name and isinstance(price, Evidence) and _is_in_card(document, price):
            # A product's own price may be in a table of its variants. Cards that all have one price are no such table.
            is_own = price.confidence >= _SURE and values.get("description")
            self._headings.update([] if is_own else [name])
        return name in self._headings or (name, without_paging(document.url).steps) in self._other_pages


def _is_in_card(document: Document, proof: Evidence) -> bool:
    return not shows_item(document, Result(document.url, {"value": proof.text}, {"value": proof}))
