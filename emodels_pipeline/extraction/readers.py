"""Whether a page alone shows an item, and the reader that applies one wrapper."""

from collections import Counter
from collections.abc import Mapping
from itertools import chain, islice

from lxml.html import HtmlElement

from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.error_page import is_error_page
from emodels_pipeline.extraction.batch import Batch, Check, Outcome, Reader, Reading
from emodels_pipeline.extraction.tables import list_field
from emodels_pipeline.extraction.template import Doubt, FieldBaseline, watched_rules
from emodels_pipeline.wrappers.contract import first_element
from emodels_pipeline.wrappers.wrapper import FieldReading, PageReading, Wrapper

_FEWEST_CARDS, _CARD_DEPTH = 3, 5
# With no pages to compare with, only these tell of a fault.
_FAULTS = (Doubt.MISSING, Doubt.COLUMNS, Doubt.DISSENT)


def has_item(elements: Mapping[str, HtmlElement | None], field_count: int) -> bool:
    """Tell whether a page alone has values for two fields, or for the only one, that are not of a list's card.

    `elements` has the element of each value that was found, where it has one.
    """
    cards = Counter(_card_around(element) for element in elements.values() if element is not None)
    # A row of a table of facts repeats too, but it holds one field.
    borrowed = (n for card, n in cards.items() if card is not None and (n > 1 or card.tag not in ("tr", "p")))
    return len(elements) - sum(borrowed) >= min(field_count, 2) > 0


def _card_around(element: HtmlElement) -> HtmlElement | None:
    for block in islice((element, *element.iterancestors()), _CARD_DEPTH):
        around = chain([block], islice(chain(block.itersiblings(), block.itersiblings(preceding=True)), 10))
        alike = [other for other in around if (other.tag, other.get("class")) == (block.tag, block.get("class"))]
        if len(alike) >= _FEWEST_CARDS and all(len(one) > 1 and one.find(".//a") is not None for one in alike):
            return block
    return None


class WrapperReader(Reader):
    """Applies one wrapper to every page."""

    def __init__(self, wrapper: Wrapper, name: str) -> None:
        self._wrapper, self._name = wrapper, name
        self.fields, self.types = tuple(wrapper.fields), wrapper.types
        self._list = list_field(self.types)
        self._baselines = {
            name: FieldBaseline(watched_rules(own), confidence=1, columns=len(own.shape.each.parts))
            for name, own in wrapper.fields.items()
            if own.rules
        }

    def read_pages(self, batch: Batch) -> Outcome:
        # Running every rule costs more than reading, and only a streak of faults that lasts to the end is drift.
        readings, is_streak = [], batch.position is not None
        for document in reversed(batch.documents):
            page = self._read(document)
            fields = page.fields if is_streak else {at: FieldReading(own, (), None) for at, own in page.item.items()}
            doubts = {name: usual.doubt(fields[name]) for name, usual in self._baselines.items()}
            check = Check(self._name, {name: why if why in _FAULTS else None for name, why in doubts.items()})
            is_streak = is_streak and any(check.faults.values())
            result = batch.release(page.result(), document, lambda again: self._read(again).result())
            readings.append(Reading(result, document.page.site, "wrapper", self._shows_item(page), check, self._name))
        return Outcome(readings[::-1])

    def _read(self, document: Document) -> PageReading:
        """An error page is read as an empty one, since rules might find a name in it."""
        return self._wrapper.read(Document(Page(document.url, b"")) if is_error_page(document) else document)

    def _shows_item(self, page: PageReading) -> bool:
        if self._list:
            return bool(page.item[self._list])
        # The first of a list's values may well be in a card, as one of several pictures is.
        found = {name: None if isinstance(own, list) else first_element(own) for name, own in page.found.items() if own}
        return has_item(found, len(self._baselines))
