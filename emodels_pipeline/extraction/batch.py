"""The unit of work: a stream is cut into batches of one site's pages, which give what was read and learned.

The cuts depend on nothing but the stream, and reading a batch is a pure function. That is why the output does not
depend on the number of workers.
"""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

from emodels_pipeline.document import Document, Page, Result
from emodels_pipeline.errors import PageError
from emodels_pipeline.extraction.template import Doubt, Template
from emodels_pipeline.fields.field import Field
from emodels_pipeline.sources import Failure
from emodels_pipeline.sources.downloads import status_fault
from emodels_pipeline.sources.rendering import is_empty_shell

VOTE_PAGES = 10
# How far the stream may run ahead of a site that waits for more of its pages.
WINDOW_PAGES = 2000
WINDOW_BYTES = 100_000_000
# A parsed page takes over ten times its size, and a group's pages are all parsed at once.
GROUP_BYTES = 8_000_000
LARGEST_GROUP_BYTES = 3 * GROUP_BYTES

Group: TypeAlias = dict[int, Page]
"""Pages by their places in the stream."""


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
        readings, templates = {}, batch.templates
        for document in batch.documents:
            if error := status_fault(document.page) or parse_error(document):
                readings[document] = Reading(Result(document.url, error=error), document.page.site)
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


def parse_error(document: Document) -> str | None:
    try:
        document.tree  # noqa: B018 (it raises if the page cannot be parsed)
    except PageError as error:
        return str(error)
    return None


class _Waiting(NamedTuple):
    """A site's pages, and how far the stream may get before they are read, however few they are."""

    pages: Group
    last_index: int
    last_byte: int


def groups(entries: Iterable[Page | Failure], size: int, by_site: bool) -> Iterator[Group | tuple[int, Failure]]:
    """Yield groups of about `size` pages, and each failure with its index. A site's groups keep their order."""
    waiting: dict[str, _Waiting] = {}
    # So many pages are held back that a site's last group is not too small to vote.
    reserve, read_bytes = VOTE_PAGES if by_site else 0, 0
    for index, entry in enumerate(entries):
        if isinstance(entry, Failure):
            yield index, entry
        else:
            site, read_bytes = entry.site if by_site else "", read_bytes + len(entry.body)
            anew = _Waiting({}, index + WINDOW_PAGES, read_bytes + WINDOW_BYTES)
            pages = waiting.setdefault(site, anew).pages
            pages[index] = entry
            length, spare = sum(len(page.body) for page in pages.values()), len(pages) - reserve
            if length >= LARGEST_GROUP_BYTES:
                yield waiting.pop(site).pages
            elif spare >= size or (spare >= reserve and length >= GROUP_BYTES):
                yield {at: pages.pop(at) for at in list(waiting.pop(site).pages)[:spare]}
                waiting |= {site: anew._replace(pages=pages)} if pages else {}
        while (oldest := next(iter(waiting), None)) is not None:
            if index < waiting[oldest].last_index and read_bytes <= waiting[oldest].last_byte:
                break
            yield waiting.pop(oldest).pages
    yield from (rest.pages for rest in waiting.values())
