"""A model that learned from one type of page, such as products, gives nothing for a page that is plainly of another."""

from collections.abc import Iterable
from statistics import fmean

from emodels_pipeline.document import Document
from emodels_pipeline.fields.layout import layout_of
from emodels_pipeline.models.page_types.probability import probability

_PAGE_TYPES = ("product", "article", "jobPosting")
_USUAL_SHARE = 0.75
_UNLIKELY, _LIKELY = 0.2, 0.7


def usual_page_type(documents: Iterable[Document]) -> str | None:
    shares = [[probability(layout_of(document), name) >= 0.5 for name in _PAGE_TYPES] for document in documents]
    usual = zip(_PAGE_TYPES, map(fmean, zip(*shares, strict=True)), strict=False)
    return next((name for name, share in usual if share >= _USUAL_SHARE), None)


def is_of_another_type(document: Document, page_type: str) -> bool:
    layout = layout_of(document)
    others = (probability(layout, name) for name in _PAGE_TYPES if name != page_type)
    return probability(layout, page_type) < _UNLIKELY and any(other >= _LIKELY for other in others)
