"""What every reader does with a page, and the reader that applies one wrapper."""

import weakref
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice

from lxml.html import HtmlElement

from emodels_pipeline.document import Document, Page, Result, Value
from emodels_pipeline.document.error_page import is_error_page
from emodels_pipeline.errors import PageError
from emodels_pipeline.extraction.baselines import Doubt, dissenting_rules, lacks_columns, watched_rules
from emodels_pipeline.extraction.batch import Batch, Check, Outcome, Reading
from emodels_pipeline.extraction.tables import list_field
from emodels_pipeline.fields.field import Field
from emodels_pipeline.sources.downloads import status_fault
from emodels_pipeline.wrappers.contract import first_element
from emodels_pipeline.wrappers.wrapper import PageReading, Wrapper

_FEWEST_CARDS, _CARD_DEPTH = 3, 5


def unreadable_result(document: Document, nulls: Callable[[], dict[str, Value]]) -> Result | None:
    """Return the result of a page that is not worth reading: an error if it cannot be, nulls if it reports one."""
    try:
        if fault := status_fault(document.page):
            raise PageError(fault)
        return Result(document.url, nulls()) if is_error_page(document) else None
    except PageError as error:
        return Result(document.url, error=str(error))


def has_item(elements: Mapping[str, HtmlElement | None], field_count: int) -> bool:
    """Tell whether a page alone has values for two fields, or for the only one, that are not of a list's card.

    `elements` has the element of each value that was found, where it has one.
    """
    cards = Counter(
        card for element in elements.values() if element is not None and (card := _card_around(element)) is not None
    )
    # A row of a table of facts repeats too, but it holds one field.
    borrowed = sum(count for card, count in cards.items() if count > 1 or card.tag not in ("tr", "p"))
    return len(elements) - borrowed >= min(field_count, 2) > 0


def _card_around(element: HtmlElement) -> HtmlElement | None:
    for block in islice((element, *element.iterancestors()), _CARD_DEPTH):
        siblings = islice(chain(block.itersiblings(), block.itersiblings(preceding=True)), 10)
        alike = [
            block,
            *(other for other in siblings if (other.tag, other.get("class")) == (block.tag, block.get("class"))),
        ]
        if len(alike) >= _FEWEST_CARDS and all(len(one) > 1 and one.find(".//a") is not None for one in alike):
            return block
    return None


class Releaser:
    """Keeps results that may be `kept` long from holding on to their parsed pages."""

    def __init__(self, kept: bool) -> None:
        self._kept = kept
        self.held: list[Result] = []

    def release(self, result: Result, page: Page, reread: Callable[[Document], Result] | None) -> Result:
        """Return a result whose evidence comes from this parse while `held` lives, and later from `reread`."""
        if not self._kept or result.error:
            return result
        if reread is None:
            return Result(result.url, result.item, result.evidence)
        self.held.append(result)
        parsed = weakref.ref(result)
        return Result(result.url, result.item, lambda: (parsed() or reread(Document(page))).evidence)


class WrapperReader:
    """Applies one wrapper to every page."""

    batch_pages = 32
    votes = learns = False

    def __init__(self, wrapper: Wrapper, name: str) -> None:
        self._wrapper = wrapper
        self._name = name
        self._ruled = [name for name, own in wrapper.fields.items() if own.rules]
        self._list = list_field(wrapper.types)
        self.fields = tuple(wrapper.fields)
        self.types: Mapping[str, Field] = wrapper.types

    def read(self, batch: Batch) -> Outcome:
        pages = [unreadable_result(page, self._nulls.copy) or self._wrapper.read(page) for page in batch.documents]
        disputes = self._final_disputes(pages) if batch.position is not None else {}
        releaser, readings = Releaser(batch.kept), []
        for document, page in zip(batch.documents, pages, strict=True):
            result, is_item = page, False
            if isinstance(page, PageReading):
                result = releaser.release(page.result(), document.page, self._wrapper.apply)
                is_item = self._shows_item(page)
            assert isinstance(result, Result)
            check = Check(self._name, self._faults(result, disputes.get(page, set())))
            readings.append(Reading(result, document.page.site, "wrapper", is_item, check, self._name))
        return Outcome(readings, held=releaser.held)

    @cached_property
    def _nulls(self) -> dict[str, Value]:
        return dict(self._wrapper.apply(Document(Page("", b""))).item)

    def _shows_item(self, page: PageReading) -> bool:
        if self._list:
            return bool(page.item[self._list])
        # The first of a list's values may well be in a card, as one of several pictures is.
        found = {name: None if isinstance(own, list) else first_element(own) for name, own in page.found.items() if own}
        return has_item(found, len(self._ruled))

    def _final_disputes(self, pages: Sequence[PageReading | Result]) -> dict[object, set[str]]:
        """Return the fields on which the rules disagree, for the pages that end the batch with any.

        Running every rule costs more than reading, and only a streak that lasts to the end is drift.
        """
        disputes: dict[object, set[str]] = {}
        for page in reversed([page for page in pages if isinstance(page, PageReading)]):
            readings = page.fields.items()
            disputes[page] = {
                name for name, own in readings if dissenting_rules(own, watched_rules(self._wrapper.fields[name]))
            }
            if not disputes[page]:
                break
        return disputes

    def _faults(self, result: Result, disputed: set[str]) -> dict[str, Doubt | None]:
        faults: dict[str, Doubt | None] = {}
        for name in self._ruled if result.error is None else ():
            if not result.item[name]:
                faults[name] = Doubt.MISSING
            elif lacks_columns(result.item[name], len(self._wrapper.fields[name].shape.each.parts)):
                faults[name] = Doubt.COLUMNS
            else:
                faults[name] = Doubt.DISSENT if name in disputed else None
        return faults
