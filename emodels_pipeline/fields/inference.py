"""A field's type, inferred from its labels."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from emodels_pipeline.document.dates import parse_date
from emodels_pipeline.document.page import Value
from emodels_pipeline.document.values import ISO_DATE, NUMBER, PLAIN_NUMBER
from emodels_pipeline.fields.field import Field
from emodels_pipeline.metrics import elements

_AMOUNT = re.compile(rf"\D{{0,4}}{NUMBER.pattern}\D{{0,4}}")
_NORMAL_SPELLINGS = {"date": ISO_DATE, "time": re.compile(r"(?:[01]\d|2[0-3]):[0-5]\d"), "number": PLAIN_NUMBER}
_URL = re.compile(r"(?:https?://|\.{0,2}/)\S*")

# A few odd labels do not change a field's type.
_AGREEMENT = 0.9
_MAX_CATEGORIES = 12


def infer_field(labels: Iterable[Value]) -> Field:
    """Return the type that a field's labels agree on."""
    labels = list(labels)
    texts = [text.strip() for label in labels for text in elements(label) if isinstance(text, str)]
    return replace(_element_type(texts), is_list=any(isinstance(label, list) for label in labels))


def _element_type(texts: list[str]) -> Field:
    def mostly(matches: Iterable[object]) -> bool:
        return bool(texts) and sum(map(bool, matches)) >= _AGREEMENT * len(texts)

    if texts and {text.lower() for text in texts} <= {"true", "false"}:
        return Field("boolean", normalised=True)
    for kind, pattern in _NORMAL_SPELLINGS.items():
        if mostly(map(pattern.fullmatch, texts)):
            return Field(kind, normalised=True)
    if mostly(map(_URL.fullmatch, texts)):
        return Field("url", normalised=mostly(text.startswith("http") for text in texts))
    if mostly(len(text) <= 32 and parse_date(text) for text in texts):
        return Field("date")
    if mostly(map(_AMOUNT.fullmatch, texts)):
        return Field("number")
    counts = Counter(texts)
    if 0 < len(counts) <= min(_MAX_CATEGORIES, len(texts) / 5):
        return Field("category", categories=tuple(sorted(counts, key=lambda text: (-counts[text], text))))
    return Field()
