"""Reading one page. This runs in a worker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from heapq import nlargest
from statistics import mean
from typing import Any, NamedTuple, TypeAlias

from emodels_pipeline.apps.server.errors import QueryError
from emodels_pipeline.document import Document, Page, Result
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.extraction import Extractor
from emodels_pipeline.extraction.proofs import confidence_of
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.schema import Schema
from emodels_pipeline.models.page_types import PAGE_TYPES
from emodels_pipeline.sources.rendering import EMPTY_SHELL, is_empty_shell

Json: TypeAlias = dict[str, Any]
Attributes: TypeAlias = tuple[tuple[str, Field], ...]
# A protocol's fields for a page, and whether that shows an item.
Shaped: TypeAlias = tuple[Json, bool]

# In place of a page type: the page's main list, whatever its rows are. No dataset can have this name.
RECORDS = "@records"


@dataclass(frozen=True)
class ExtractedPage:
    """What was read, for a protocol to put in its own shape. `version` is a champion's, and None for a page type."""

    document: Document
    result: Result
    shows_item: bool
    version: int | None
    attributes: Json

    @property
    def item(self) -> Json:
        """A model's item gets a page type's form. Half of its fields may be optional, so the better half counts."""
        if self.version is None:
            return dict(self.result.item)
        confidences = [confidence_of(self.result, name) for name in self.result.item]
        better_half = nlargest((len(confidences) + 1) // 2, confidences)
        values = {name: value for name, value in self.result.item.items() if value}
        return {"url": self.result.url, **values, "probability": round(mean(better_half or [0.0]), 4)}

    @cached_property
    def warning(self) -> Json:
        """The field that tells a client of a page that needs a browser."""
        return {"warning": f"The page {EMPTY_SHELL}"} if not self.shows_item and is_empty_shell(self.document) else {}


class Job(NamedTuple):
    """What to read in a page. `attributes` are fields to find besides the page type's. `shape` must pickle."""

    page_type: str
    shape: Callable[[ExtractedPage], Json]
    attributes: Attributes = ()
    version: int | None = None


def run_all(batch: Sequence[tuple[Job, Page | None]]) -> list[Shaped | QueryError]:
    """A job with no page only loads what it needs."""
    return [_run(job, page) for job, page in batch]


def _run(job: Job, page: Page | None) -> Shaped | QueryError:
    try:
        extractor = _extractor(job.page_type, job.version)
        finder = _attribute_finder(job.attributes) if job.attributes else None
        if page is None:
            return {}, False
        reading = extractor.read(document := Document(page))
        if reading.result.error is not None:
            return QueryError("unreadable", reading.result.error)
        attributes = finder.extract(document).item if finder else {}
        extraction = ExtractedPage(document, reading.result, reading.is_item, job.version, attributes)
        return job.shape(extraction), reading.is_item
    except Exception as error:
        return QueryError("extraction", str(error) if isinstance(error, EmodelsError) else repr(error))


@lru_cache(maxsize=len(PAGE_TYPES) + 8)
def _extractor(page_type: str, version: int | None) -> Extractor:
    if page_type == RECORDS:
        return Extractor.for_records(wrappers=False)
    return Extractor.for_page_type(page_type) if version is None else Extractor.load(page_type)


@lru_cache(maxsize=8)
def _attribute_finder(attributes: Attributes) -> Extractor:
    return Extractor.for_schema(Schema(dict(attributes)), wrappers=False)
