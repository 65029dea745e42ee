"""From a page to the body of its result. This runs in a worker."""

from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version
from statistics import mean

from emodels_pipeline.autoextract._batch import Row
from emodels_pipeline.document import Document, Page, Result
from emodels_pipeline.document.result import evidence_in
from emodels_pipeline.errors import PageError
from emodels_pipeline.extraction import Extractor
from emodels_pipeline.models.registry import champions
from emodels_pipeline.page_types import PAGE_TYPES, page_language
from emodels_pipeline.server.protocol import Query, QueryError

_RELEASE = version("emodels-pipeline")
# An item under one of these names would be taken for another part of its result.
_RESERVED = frozenset({"query", "error", "detail", "html", "webPage", "algorithmVersion", "evidence", "markdown"})


@dataclass(frozen=True)
class Job:
    """`version` is that of the champion, and None for a built-in page type."""

    query: Query
    page: Page
    version: int | None


def page_types() -> dict[str, int | None]:
    """Return what can be served, each with its champion's version."""
    trained = {name: number for name, number in champions().items() if name not in (*PAGE_TYPES, *_RESERVED)}
    return {**dict.fromkeys(PAGE_TYPES), **trained}


@lru_cache(maxsize=8)
def load_extractor(page_type: str, version: int | None) -> Extractor:
    return Extractor.for_page_type(page_type) if version is None else Extractor.load(page_type)


def answer(extractor: Extractor, job: Job) -> Row:
    query, document = job.query, Document(job.page)
    result = extractor.extract(document)
    if result.error is not None:
        raise PageError(result.error)
    item = dict(result.item) if job.version is None else _champion_item(result)
    if not document.text and item["probability"] < 0.5:
        raise QueryError("Downloader error: No visible elements", "The page has no text. Its scripts are not run.")
    if not query.articleBodyRaw and job.version is None:
        item.pop("articleBodyRaw", None)
    language = item.get("inLanguage") if query.pageType == "article" else page_language(document)
    row: Row = {
        query.pageType: item,
        "webPage": {"inLanguages": [{"code": language}]} if language else {},
        "algorithmVersion": _RELEASE if job.version is None else f"{_RELEASE}+{job.version}",
    }
    if query.fullHtml:
        row["html"] = job.page.decode()
    if query.evidence:
        row |= {"evidence": result.as_json()["evidence"], "markdown": document.markdown}
    return row


def _champion_item(result: Result) -> Row:
    """Give a model's item the protocol's form. Half of its fields may be optional, so only the surer half counts."""
    sureness = sorted(
        (
            max((proof.confidence for proof in evidence_in(result.evidence.get(name))), default=0.0)
            for name in result.item
        ),
        reverse=True,
    )
    values = {name: value for name, value in result.item.items() if value}
    return {"url": result.url, **values, "probability": round(mean(sureness[: (len(sureness) + 1) // 2] or [0.0]), 4)}
