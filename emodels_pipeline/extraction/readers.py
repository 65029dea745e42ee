"""The readers that take each page as it comes: by one wrapper, by a model, or by a page type."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, islice, pairwise
from typing import TYPE_CHECKING

from lxml.html import HtmlElement

from emodels_pipeline.document import Document, Page, Result, Value
from emodels_pipeline.document.error_page import is_error_page
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.batch import VOTE_PAGES, Batch, Check, Outcome, Reader, Reading
from emodels_pipeline.extraction.proofs import text_slice
from emodels_pipeline.extraction.tables import list_field
from emodels_pipeline.extraction.template import Doubt, FieldBaseline, watched_rules
from emodels_pipeline.models.model import Model
from emodels_pipeline.wrappers.contract import first_element
from emodels_pipeline.wrappers.wrapper import FieldReading, PageReading, Wrapper

if TYPE_CHECKING:
    from emodels_pipeline.models.page_types.page_type import PageType

_FEWEST_CARDS, _CARD_DEPTH = 3, 5
# With no pages to compare with, only these tell of a fault.
_FAULTS = (Doubt.MISSING, Doubt.COLUMNS, Doubt.DISSENT)


def has_item(elements: Iterable[HtmlElement | None], field_count: int) -> bool:
    """Tell whether a page alone has values for two fields, or for the only one, that are not of a list's card.

    `elements` has the element of each value that was found, where it has one.
    """
    cards = Counter(None if element is None else _card_around(element) for element in elements)
    # A row of a table of facts repeats too, but it holds one field.
    own = (count for card, count in cards.items() if card is None or (count == 1 and card.tag in ("tr", "p")))
    return sum(own) >= min(field_count, 2) > 0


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
        found = (None if isinstance(own, list) else first_element(own) for own in page.found.values() if own)
        return has_item(found, len(self._baselines))


class ModelReader(Reader):
    """Has the model read every page, with the others of its site."""

    batch_pages = VOTE_PAGES
    votes = True

    def __init__(self, model: Model, precision: float | None = None, *, is_untrained: bool = False) -> None:
        if precision is not None and not 0 <= precision <= 1:
            raise UsageError(f"The precision must be from 0 to 1, such as 0.95, not {precision:g}.")
        model.warm()
        self.model, self.thresholds, self.is_untrained = model, model.thresholds(precision), is_untrained
        self.fields, self.types = tuple(model.fields), model.fields
        self._list = list_field(model.fields)

    def read_pages(self, batch: Batch) -> Outcome:
        readings = []
        for document, prediction in zip(batch.documents, self.ask(batch.documents), strict=True):
            for template in () if is_error_page(document) else batch.templates:
                prediction = template.completed(document, prediction)
            result, is_item = self.finish(document, prediction)
            readings.append(Reading(batch.release(result, document, None), document.page.site, "model", is_item))
        return Outcome(readings)

    def ask(self, documents: Sequence[Document]) -> list[Result]:
        """Read pages of one site, in calls of even size that are each large enough to vote."""
        calls = max(len(documents) // VOTE_PAGES, 1)
        results = []
        for start, stop in pairwise(sorted({len(documents) * call // calls for call in range(calls + 1)})):
            results += self.model.read(documents[start:stop], thresholds=self.thresholds, vote=self.votes)
        return results

    def finish(self, document: Document, result: Result, *, is_settled: bool = False) -> tuple[Result, bool]:
        """Return a page's final result, given its fields' values, and whether it shows an item."""
        if self._list:
            return result, bool(result.item.get(self._list))
        places = (text_slice(document, result.evidence.get(name)) for name, value in result.item.items() if value)
        elements = (place and document.nodes[document.node_at(place[0])].element for place in places)
        return result, is_settled or has_item(elements, len(self.types))

    def nulls(self) -> dict[str, Value]:
        return {name: [] if name == self._list else None for name in self.types}


class PageTypeReader(ModelReader):
    """Has a page type's model read each page on its own, and makes the protocol's item of its values."""

    batch_pages = 4
    votes = False

    def __init__(self, page_type: "PageType") -> None:
        super().__init__(page_type.model)
        page_type.warm()
        self._name, self.fields = page_type.name, page_type.keys
        # An offer is weighed from figures, buttons, notices and markup together, which no wrapper can follow.
        self.teaches_only_to_save = "availability" in self.types

    def finish(self, document: Document, result: Result, *, is_settled: bool = False) -> tuple[Result, bool]:
        # A reader may be pickled for a worker, and a page type cannot be.
        from emodels_pipeline.models.page_types import PAGE_TYPES

        if result.error is not None:
            return result, False
        page_type = PAGE_TYPES[self._name]
        shaped = page_type.shape(document, result)
        if page_type.rows:
            return shaped, bool(shaped.item.get(page_type.rows))
        return shaped, shaped.item.get("probability", 0) >= 0.5
