"""The readers that learn nothing: one wrapper, a built-in page type, or a model on every page."""

import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

from emodels_pipeline.document import Document, Page, Result
from emodels_pipeline.document.error_page import is_error_page
from emodels_pipeline.errors import PageError
from emodels_pipeline.extraction.baselines import Anomaly, dissenting_rules, lacks_columns, watched_rules
from emodels_pipeline.extraction.batch import Batch, Check, Outcome, Reading
from emodels_pipeline.extraction.grouping import VOTE_PAGES
from emodels_pipeline.extraction.page_kinds import are_an_item, shows_item
from emodels_pipeline.extraction.tables import list_field
from emodels_pipeline.fields.field import Field
from emodels_pipeline.sources.inputs import status_fault
from emodels_pipeline.wrappers.contract import first_element
from emodels_pipeline.wrappers.wrapper import PageReading, Wrapper

if TYPE_CHECKING:
    from emodels_pipeline.models.model import Model


def unreadable_result(document: Document, nulls: Callable[[], dict[str, object]]) -> Result | None:
    """Return the result of a page that is not worth reading: an error if it cannot be, nulls if it reports one."""
    try:
        if fault := status_fault(document.page):
            raise PageError(fault)
        return Result(document.url, nulls()) if is_error_page(document) else None
    except PageError as error:
        return Result(document.url, error=str(error))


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
    def _nulls(self) -> dict[str, object]:
        return dict(self._wrapper.apply(Document(Page("", b""))).item)

    def _shows_item(self, page: PageReading) -> bool:
        if self._list:
            return bool(page.item[self._list])
        elements = {name: first_element(found) for name, found in page.found.items() if found}
        # The first of a list's values may well be in a card, as one of several pictures is.
        elements |= {name: None for name in elements if self._wrapper.fields[name].shape.parts}
        return are_an_item(elements, len(self._ruled))

    def _final_disputes(self, pages: Sequence[PageReading | Result]) -> dict[object, set[str]]:
        """Return the fields on which the rules disagree, for the pages that end the batch with any.

        Running every rule costs more than reading, and only a streak that lasts to the end is drift.
        """
        disputes: dict[object, set[str]] = {}
        for page in reversed([page for page in pages if isinstance(page, PageReading)]):
            readings = page.fields.items()
            disputes[page] = {name for name, own in readings if dissenting_rules(own, watched_rules(self._wrapper, name))}
            if not disputes[page]:
                break
        return disputes

    def _faults(self, result: Result, disputed: set[str]) -> dict[str, Anomaly | None]:
        faults: dict[str, Anomaly | None] = {}
        for name in self._ruled if result.error is None else ():
            if not result.item[name]:
                faults[name] = Anomaly.MISSING
            elif lacks_columns(result.item[name], len(self._wrapper.fields[name].shape.each.parts)):
                faults[name] = Anomaly.COLUMNS
            else:
                faults[name] = Anomaly.DISSENT if name in disputed else None
        return faults


class PageTypeReader:
    """Reads each page on its own as an article, a product or a job posting."""

    batch_pages = 4
    votes = learns = False

    def __init__(self, page_type: str) -> None:
        from emodels_pipeline.page_types import PAGE_TYPES

        PAGE_TYPES[page_type].warm()
        self._page_type = page_type
        self.fields = PAGE_TYPES[page_type].keys

    def read(self, batch: Batch) -> Outcome:
        return Outcome([self._reading(document) for document in batch.documents])

    def _reading(self, document: Document) -> Reading:
        from emodels_pipeline.page_types import extract_page

        try:
            if fault := status_fault(document.page):
                raise PageError(fault)
            result = extract_page(document, self._page_type)
        except PageError as error:
            result = Result(document.url, error=str(error))
        return Reading(result, document.page.site, "model", result.item.get("probability", 0) >= 0.5)


class ModelReader:
    """Has the model read every page, with the others of its site."""

    batch_pages = VOTE_PAGES
    votes = True
    learns = False

    def __init__(self, model: "Model", precision: float | None) -> None:
        model.warm()
        self._model = model
        self.types: Mapping[str, Field] = model.fields
        self.thresholds = model.thresholds(precision)
        self.fields = tuple(model.fields)
        self._list = list_field(model.fields)

    def read(self, batch: Batch) -> Outcome:
        unreadable = {document: unreadable_result(document, self.nulls) for document in batch.documents}
        predictions = iter(self.ask([document for document in batch.documents if not unreadable[document]]))
        readings = []
        for document in batch.documents:
            result = unreadable[document] or next(predictions)
            is_item = not unreadable[document] and self.shows_item(document, result)
            readings.append(Reading(result, document.page.site, "model", is_item))
        return Outcome(readings)

    def ask(self, documents: Sequence[Document]) -> list[Result]:
        """Read pages of one site, in calls of even size that are each large enough to vote."""
        calls = max(len(documents) // VOTE_PAGES, 1) if documents else 0
        bounds = [len(documents) * call // (calls or 1) for call in range(calls + 1)]
        results = []
        for start, stop in pairwise(bounds):
            results += self._model.read(documents[start:stop], thresholds=self.thresholds)
        return results

    def shows_item(self, document: Document, result: Result) -> bool:
        return bool(result.item.get(self._list)) if self._list else shows_item(document, result)

    def nulls(self) -> dict[str, object]:
        return dict.fromkeys(self.fields)
