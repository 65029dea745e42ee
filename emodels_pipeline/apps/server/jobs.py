"""Reading one page. This runs in a worker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from heapq import nlargest
from statistics import mean
from typing import Any, NamedTuple, TypeAlias

from emodels_pipeline.apps.server.errors import QueryError
from emodels_pipeline.config.environment import repository
from emodels_pipeline.document import Document, Page, Result
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.extraction import Extractor
from emodels_pipeline.extraction.proofs import confidence_of
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.schema import Schema
from emodels_pipeline.models.page_types import PAGE_TYPES
from emodels_pipeline.models.registry import champions
from emodels_pipeline.sources.rendering import EMPTY_SHELL, is_empty_shell

Json: TypeAlias = dict[str, Any]
Attributes: TypeAlias = tuple[tuple[str, Field], ...]

# In place of a page type: the page's main list, whatever its rows are. No dataset can have this name.
RECORDS = "@records"

# An item under one of these names would be taken for another part of its result.
_RESERVED = frozenset(
    {"query", "error", "detail", "warning", "html", "webPage", "algorithmVersion", "evidence", "markdown"}
)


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
        return dict(self.result.item) if self.version is None else _champion_item(self.result)

    @cached_property
    def warning(self) -> Json:
        """The field that tells a client of a page that needs a browser."""
        return {"warning": f"The page {EMPTY_SHELL}"} if not self.shows_item and is_empty_shell(self.document) else {}


@dataclass(frozen=True)
class Job:
    """What to read in a page. `attributes` are fields to find besides the page type's. `shape` must pickle."""

    page_type: str
    shape: Callable[[ExtractedPage], Json]
    attributes: Attributes = ()
    version: int | None = None


class ShapedItem(NamedTuple):
    fields: Json
    shows_item: bool


def page_types() -> dict[str, int | None]:
    """Return what can be served, each with its champion's version."""
    try:
        trained = {name: number for name, number in champions().items() if name not in (*PAGE_TYPES, *_RESERVED)}
    except (EmodelsError, OSError) as error:
        raise QueryError("extraction", str(error).replace(f"{repository()}/", "The repository's ")) from error
    return {**dict.fromkeys(PAGE_TYPES), **trained}


def run_all(batch: Sequence[tuple[Job, Page | None]]) -> list[ShapedItem | QueryError]:
    """A job with no page only loads what it needs."""
    answers: list[ShapedItem | QueryError] = []
    for job, page in batch:
        try:
            answers.append(_run(job, page))
        except Exception as error:
            answers.append(QueryError("extraction", str(error) if isinstance(error, EmodelsError) else repr(error)))
    return answers


def _run(job: Job, page: Page | None) -> ShapedItem | QueryError:
    extractor = _extractor(job.page_type, job.version)
    finder = _attribute_finder(job.attributes) if job.attributes else None
    if page is None:
        return ShapedItem({}, False)
    document = Document(page)
    reading = extractor.read(document)
    if reading.result.error is not None:
        return QueryError("unreadable", reading.result.error)
    attributes = finder.extract(document).item if finder else {}
    extraction = ExtractedPage(document, reading.result, reading.is_item, job.version, attributes)
    return ShapedItem(job.shape(extraction), reading.is_item)


@lru_cache(maxsize=len(PAGE_TYPES) + 8)
def _extractor(page_type: str, version: int | None) -> Extractor:
    if page_type == RECORDS:
        return Extractor.for_records(wrappers=False)
    return Extractor.for_page_type(page_type) if version is None else Extractor.load(page_type)


@lru_cache(maxsize=8)
def _attribute_finder(attributes: Attributes) -> Extractor:
    return Extractor.for_schema(Schema(dict(attributes)), wrappers=False)


def _champion_item(result: Result) -> Json:
    """Give a model's item a page type's form. Half of its fields may be optional, so only the better half counts."""
    confidences = [confidence_of(result, name) for name in result.item]
    better_half = nlargest((len(confidences) + 1) // 2, confidences)
    values = {name: value for name, value in result.item.items() if value}
    return {"url": result.url, **values, "probability": round(mean(better_half or [0.0]), 4)}
