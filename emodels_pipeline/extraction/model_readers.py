"""The readers that have a model read every page: any model, or a page type's."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from emodels_pipeline.document import Document, Result, Value
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.batch import Batch, Outcome, Reader, Reading
from emodels_pipeline.extraction.grouping import VOTE_PAGES
from emodels_pipeline.extraction.proofs import element_at
from emodels_pipeline.extraction.readers import has_item
from emodels_pipeline.extraction.tables import list_field
from emodels_pipeline.models.model import Model

if TYPE_CHECKING:
    from emodels_pipeline.models.page_types.page_type import PageType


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
            for template in batch.templates:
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
        found = (name for name, value in result.item.items() if value)
        return result, is_settled or has_item(
            {name: element_at(document, result.evidence.get(name)) for name in found}, len(self.types)
        )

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
