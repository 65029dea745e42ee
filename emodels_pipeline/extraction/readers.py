"""The readers that learn nothing: one wrapper, a built-in page type, or a model on every page."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from emodels_pipeline.document import Document, Page, Result
from emodels_pipeline.document.error_page import is_error_page
from emodels_pipeline.errors import PageError
from emodels_pipeline.extraction.batch import Batch, Check, Outcome, Reading
from emodels_pipeline.extraction.grouping import VOTE_PAGES
from emodels_pipeline.extraction.habits import Doubt, dissenters, witnesses
from emodels_pipeline.extraction.kinds import shows_item
from emodels_pipeline.sources.inputs import status_fault
from emodels_pipeline.wrappers import Wrapper

if TYPE_CHECKING:
    from emodels_pipeline.fields.field import Field
    from emodels_pipeline.models.model import Model


def screen(document: Document, nulls: Callable[[], dict[str, object]]) -> Result | None:
    """Return the result of a page that is not worth reading: an error if it cannot be, nulls if it reports one."""
    try:
        if fault := status_fault(document.page):
            raise PageError(fault)
        return Result(document.url, nulls()) if is_error_page(document) else None
    except PageError as error:
        return Result(document.url, error=str(error))


def detached(result: Result, page: Page, read: Callable[[Document], Result]) -> Result:
    """Return a result that holds only its page's bytes, and reads them again if its evidence is asked for."""
    return Result(result.url, result.item, lambda: read(Document(page)).evidence)


class WrapperReader:
    """Applies one wrapper to every page."""

    batch_pages = 32
    votes = learns = False

    def __init__(self, wrapper: Wrapper, name: str) -> None:
        self._wrapper = wrapper
        self._name = name
        self.fields = tuple(wrapper.fields)

    def read(self, batch: Batch) -> Outcome:
        results = [screen(document, self._nulls) or self._apply(document, batch.kept) for document in batch.documents]
        # Running every rule costs more than applying, and only a streak that lasts to the end is drift.
        disputed: list[set[str]] = [set() for _ in results]
        for index in reversed(range(len(results) if batch.position is not None else 0)):
            if results[index].error is None:
                disputed[index] = self._disputed(batch.documents[index])
                if not disputed[index]:
                    break
        return Outcome([self._reading(*page) for page in zip(batch.documents, results, disputed, strict=True)])

    def _apply(self, document: Document, kept: bool) -> Result:
        result = self._wrapper.apply(document)
        return detached(result, document.page, self._wrapper.apply) if kept and not result.error else result

    def _nulls(self) -> dict[str, object]:
        return dict(self._wrapper.apply(Document(Page("", b""))).item)

    def _disputed(self, document: Document) -> set[str]:
        answers = self._wrapper.inspect(document)
        return {name for name, answer in answers.items() if dissenters(answer, witnesses(self._wrapper, name))}

    def _reading(self, document: Document, result: Result, disputed: set[str]) -> Reading:
        faults = {
            name: Doubt.MISSING if not value else Doubt.DISSENT if name in disputed else None
            for name, value in result.item.items()
            if self._wrapper.fields[name].rules
        }
        return Reading(result, document.page.site, "wrapper", any(result.item.values()), Check(self._name, faults))


class PageTypeReader:
    """Reads each page on its own as an article, a product or a job posting."""

    batch_pages = 4
    votes = learns = False

    def __init__(self, page_type: str) -> None:
        from emodels_pipeline.page_types import PAGE_TYPES, load_page_type

        load_page_type(page_type)
        self._page_type = page_type
        self.fields = tuple(PAGE_TYPES[page_type])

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

    def read(self, batch: Batch) -> Outcome:
        screened = [screen(document, self.nulls) for document in batch.documents]
        read = iter(self.ask([page for page, result in zip(batch.documents, screened, strict=True) if not result]))
        results = [result or next(read) for result in screened]
        return Outcome(
            [
                Reading(result, document.page.site, "model", shows_item(document, result))
                for document, result in zip(batch.documents, results, strict=True)
            ]
        )

    def ask(self, documents: Sequence[Document]) -> list[Result]:
        """Read pages of one site, in calls of even size that are each large enough to vote."""
        calls = max(len(documents) // VOTE_PAGES, 1)
        bounds = pairwise(len(documents) * call // calls for call in range(calls + 1))
        return [
            result
            for start, stop in bounds
            if stop > start
            for result in self._model.read(documents[start:stop], thresholds=self.thresholds)
        ]

    def nulls(self) -> dict[str, object]:
        return dict.fromkeys(self.fields)
