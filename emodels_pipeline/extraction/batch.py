"""The unit of work: some pages of one site go in, and what was read and learned comes out.

Reading a batch is a pure function, which is why the output does not depend on the number of workers.
"""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from emodels_pipeline.document import Document, Page, Result
from emodels_pipeline.errors import PageError
from emodels_pipeline.extraction.template import Doubt, Template
from emodels_pipeline.fields.field import Field
from emodels_pipeline.sources.downloads import status_fault
from emodels_pipeline.sources.rendering import is_empty_shell


class Check(NamedTuple):
    """How a wrapper did on one page: for each of its fields, what was wrong, or None."""

    wrapper: str
    faults: Mapping[str, Doubt | None]


@dataclass(frozen=True)
class Reading:
    """A page's result, what produced it, and whether the page shows an item of the kind that was asked for.

    `by` says for people what `wrapper` and `overruled` say for programs: the name of the wrapper that read the page,
    if one did, and the fields in which the model's answer replaced that wrapper's.
    """

    result: Result
    site: str = ""
    by: str = ""
    is_item: bool = False
    check: Check | None = field(default=None, repr=False)
    wrapper: str | None = None
    overruled: tuple[str, ...] = ()
    is_empty_shell: bool = field(default=False, repr=False)

    @property
    def by_wrapper_alone(self) -> bool:
        return self.wrapper is not None and not self.overruled


class Batch(NamedTuple):
    """`position` counts the site's pages that came before. It is None if the pages are to teach nothing.

    Results that may be kept long must not hold on to their parsed pages. For those, `held` is a list that does.
    """

    documents: Sequence[Document]
    templates: tuple[Template, ...] = ()
    position: int | None = None
    held: list[Result] | None = None

    def release(self, result: Result, document: Document, reread: Callable[[Document], Result] | None) -> Result:
        """Return a result whose evidence comes from this parse while the batch lives, and later from `reread`."""
        if self.held is None or result.error:
            return result
        if reread is None:
            return Result(result.url, result.item, result.evidence)
        self.held.append(result)
        parsed, page = weakref.ref(result), document.page
        return Result(result.url, result.item, lambda: (parsed() or reread(Document(page))).evidence)


class Outcome(NamedTuple):
    """A reading for each page of a batch, and the site's templates after it."""

    readings: list[Reading]
    templates: tuple[Template, ...] = ()


class Reader(ABC):
    """A way to read batches. If it `votes`, a batch holds one site's pages, and ten or more where it can."""

    fields: tuple[str, ...]
    types: Mapping[str, Field]
    batch_pages = 32
    votes = teaches_only_to_save = False

    @abstractmethod
    def read_pages(self, batch: Batch) -> Outcome:
        """Read a batch of one page or more, which can all be parsed."""

    def read(self, batch: Batch) -> Outcome:
        readings = {document: failed for document in batch.documents if (failed := _failed_reading(document))}
        templates = batch.templates
        if readable := [document for document in batch.documents if document not in readings]:
            found, templates = self.read_pages(batch._replace(documents=readable))
            for document, reading in zip(readable, found, strict=True):
                is_shell = not reading.is_item and is_empty_shell(document)
                readings[document] = replace(reading, is_empty_shell=True) if is_shell else reading
        return Outcome([readings[document] for document in batch.documents], templates)

    def read_sent(self, pages: Sequence[Page], templates: tuple[Template, ...], position: int | None) -> Outcome:
        """Read a batch for another process."""
        outcome = self.read(batch := Batch([Document(page) for page in pages], templates, position))
        for document in batch.documents:
            document.drop_derived()
        return outcome


def _failed_reading(document: Document) -> Reading | None:
    try:
        if fault := status_fault(document.page):
            raise PageError(fault)
        document.tree  # noqa: B018 (it raises if the page cannot be parsed)
    except PageError as error:
        return Reading(Result(document.url, error=str(error)), document.page.site)
    return None
