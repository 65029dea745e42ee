"""The readers that have a model read every page: any model, or a page type's."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, cast

from emodels_pipeline.document import Document, Result, Value
from emodels_pipeline.extraction.batch import Batch, Outcome, Reading
from emodels_pipeline.extraction.grouping import VOTE_PAGES
from emodels_pipeline.extraction.proofs import element_at
from emodels_pipeline.extraction.readers import Releaser, has_item, unreadable_result
from emodels_pipeline.extraction.tables import list_field
from emodels_pipeline.models.model import Model

if TYPE_CHECKING:
    from emodels_pipeline.models.engine import Engine
    from emodels_pipeline.models.page_types.page_type import PageType

_OFFER_KINDS = ("price", "availability")


class ModelReader:
    """Has the model read every page, with the others of its site.

    The loop asks it two things. If the model `outranks_wrappers`, it wins on any page that it has read. Its
    `own_fields` are those that it reads on every page, even where a wrapper finds no doubt.
    """

    batch_pages = VOTE_PAGES
    votes = True
    learns = outranks_wrappers = False
    own_fields: frozenset[str] = frozenset()

    def __init__(self, model: Model, precision: float | None = None) -> None:
        model.warm()
        self.model = model
        self.types = model.fields
        self.thresholds = model.thresholds(precision)
        self.fields = tuple(model.fields)
        self._list = list_field(model.fields)

    def read(self, batch: Batch) -> Outcome:
        unreadable = {document: unreadable_result(document, self.nulls) for document in batch.documents}
        predictions = iter(self.ask([document for document in batch.documents if not unreadable[document]]))
        releaser, readings = Releaser(batch.kept), []
        for document in batch.documents:
            result, is_item = self.finish(document, unreadable[document] or next(predictions))
            readings.append(
                Reading(releaser.release(result, document.page, None), document.page.site, "model", is_item)
            )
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
    outranks_wrappers = True

    def __init__(self, page_type: "PageType") -> None:
        super().__init__(page_type.model)
        page_type.warm()
        self._name = page_type.name
        self.fields = page_type.keys
        # An offer is weighed from figures, buttons, notices and markup together, which no wrapper can follow.
        self.own_fields = frozenset(name for name, field in self.types.items() if field.kind in _OFFER_KINDS)

    def finish(self, document: Document, result: Result, *, is_settled: bool = False) -> tuple[Result, bool]:
        # A reader may be pickled for a worker, and a page type cannot be.
        from emodels_pipeline.models.page_types import PAGE_TYPES

        if result.error is not None:
            return result, False
        page_type = PAGE_TYPES[self._name]
        shaped = page_type.shape(document, self._completed(document, result))
        if page_type.rows:
            return shaped, bool(shaped.item.get(page_type.rows))
        return shaped, shaped.item.get("probability", 0) >= 0.5

    def _completed(self, document: Document, result: Result) -> Result:
        """Have the model read what a wrapper has left to it, and what the wrapper did not find."""
        if self.own_fields <= result.item.keys():
            return result
        found = {name: value for name, value in result.item.items() if value}
        (rest,) = cast("Engine", self.model).only(self.types.keys() - found.keys()).read([document], vote=False)
        return Result(result.url, rest.item | found, lambda: rest.evidence | result.evidence)
