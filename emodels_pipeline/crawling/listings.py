"""Lists that a page type takes for an item. On one page that is a small error; in a crawl, each facet repeats it."""

from itertools import islice

from lxml.html import HtmlElement

from emodels_pipeline.crawling.rows import has_identifier, name_in
from emodels_pipeline.crawling.urls import without_paging
from emodels_pipeline.document import Document, Evidence, Result
from emodels_pipeline.extraction.corrections.columns import Columns
from emodels_pipeline.extraction.page_kinds import element_at, is_in_card
from emodels_pipeline.fields.layout import layout_of, leads_to_page
from emodels_pipeline.fields.shown_prices import PLAUSIBLE, shown_prices
from emodels_pipeline.models.lists.finding import find_list
from emodels_pipeline.models.lists.shown import ShownList
from emodels_pipeline.models.lists.weights import shipped_weights

_SURE = 0.8
_SURE_OF_TYPE = 0.9
# An article may well be made of a list, so it takes more to call it one than a product with no price of its own.
_LIKELY_LIST, _SURE_LIST = 0.5, 0.95
_CARD_DEPTH = 4
_LARGEST_CARD = 12


class ListingCheck:
    """A list's heading is remembered, since its last page or a narrow facet has too few cards to tell it by."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._headings: set[str] = set()
        self._other_pages: dict[str | None, set[tuple[str, ...]]] = {}

    def note_other_page(self, url: str, values: dict[str, object]) -> None:
        """Note a page that the page type itself has found to be no item."""
        if steps := without_paging(url).steps:
            self._other_pages.setdefault(name_in(values), set()).add(steps)

    def is_listing(self, document: Document, result: Result, values: dict[str, object]) -> bool:
        """Tell whether an item has no identifier, and either a main list or no offer but those of cards."""
        if has_identifier(values):
            return False
        name, part_of = name_in(values), self._columns.part_of
        if name in self._headings or self._has_main_list(document, result, values):
            return True
        offer = part_of(result.evidence, "price") or part_of(result.evidence, "availability")
        if name and isinstance(offer, Evidence) and self._has_only_cards(document, name, offer):
            # A product's own price may be in a table of its variants. Cards that all have one price are no such table.
            is_own = offer.confidence >= _SURE and values.get("description") and name not in self._other_pages
            self._headings.update([] if is_own else [name])
        return name in self._headings or without_paging(document.url).steps in self._other_pages.get(name, ())

    def _has_main_list(self, document: Document, result: Result, values: dict[str, object]) -> bool:
        """The list model is asked only where the item is in doubt, since it also takes some carousels for lists."""
        if "price" not in values:
            return result.item.get("probability", 0) < _SURE_OF_TYPE and bool(_main_list(document, _SURE_LIST))
        price = self._columns.part_of(result.evidence, "price")
        if isinstance(price, Evidence) and price.confidence >= _SURE:
            return False
        listed = _main_list(document, _LIKELY_LIST)
        return bool(listed) and all(node in listed for node in _price_nodes(document))

    def _has_only_cards(self, document: Document, name: str, offer: Evidence) -> bool:
        """A product's page may have cards too, for other sellers' offers, beside a price of its own."""
        # With no others to compare it with, a card is told by a link that is more like an item's name than the page's.
        shortest_link = 0 if name in self._other_pages else len(name)

        def is_of_card(element: HtmlElement | None) -> bool:
            return element is not None and (
                is_in_card(element) or len(_link_before(document, element, name)) > shortest_link
            )

        is_offered_by_card = is_of_card(element_at(document, offer))
        return is_offered_by_card and all(is_of_card(document.nodes[node].element) for node in _price_nodes(document))


def _main_list(document: Document, least_confidence: float) -> range:
    """Return the text nodes from the first row of the page's list to the last."""
    listing = find_list(document, shipped_weights(), "items")
    if not isinstance(listing, ShownList) or listing.confidence < least_confidence:
        return range(0)
    return range(listing.rows[0].first, listing.rows[-1].stop)


def _price_nodes(document: Document) -> list[int]:
    layout = layout_of(document)
    return [layout.index_at(shown.amount.start) for shown in shown_prices(layout) if shown.weight > PLAUSIBLE]


def _link_before(document: Document, offer: HtmlElement, name: str) -> str:
    """Return the longest link to a page that stands before an offer, in a small block that lacks the page's name."""
    longest, place = "", document.nodes_in(offer).start
    for block in islice(offer.iterancestors(), _CARD_DEPTH):
        nodes = document.nodes_in(block)
        if len(nodes) > _LARGEST_CARD or any(document.nodes[index].text == name for index in nodes):
            break
        links = (link for link in block.iter("a") if leads_to_page(link) and document.nodes_in(link).stop <= place)
        longest = max((" ".join(link.text_content().split()) for link in links), key=len, default="")
    return longest
