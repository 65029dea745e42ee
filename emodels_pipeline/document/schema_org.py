"""Labels from a page's own schema.org markup."""

import re
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from emodels_pipeline.document.align import find
from emodels_pipeline.document.document import Document
from emodels_pipeline.document.page import Value
from emodels_pipeline.document.structured import Markup, Node
from emodels_pipeline.document.subject import subject_of, with_subtypes
from emodels_pipeline.document.values import ISO_DATE

# These objects' properties count as the item's own: an offer's price is the product's.
_MERGED = frozenset({"offers", "aggregateRating", "nutrition", "priceSpecification", "baseSalary", "address"})
_LISTS = frozenset({"recipeIngredient", "recipeInstructions", "step", "supply", "tool", "actor"})
_ABOUT_THE_PAGE = frozenset({"url", "mainEntityOfPage", "isPartOf", "review", "comment", "potentialAction", "sameAs"})
# The properties that may stand for a whole object, best first.
_TEXT_PROPERTIES = ("itemListElement", "text", "name", "value", "address", "addressLocality")
_MAX_DEPTH = 4


def labels_from_markup(document: Document, type_name: str) -> dict[str, Value] | None:
    """Return the properties of the object of a type that the page is about, or None if it has no such object.

    Only what the page also shows is kept, so that these labels teach a model to read the page.
    """
    if not (subject := subject_of(document, document.derived(Markup), with_subtypes(type_name))):
        return None
    labels: dict[str, Value] = {}
    for name, values in _properties(subject, 0):
        texts = [text for value in values for text in _texts(value, 0)]
        if shown := [text for text in texts[: None if name in _LISTS else 1] if find(document, text)]:
            labels.setdefault(name, list[Value](texts) if name in _LISTS else shown[0])
    return labels


def _properties(node: Node, depth: int) -> Iterator[tuple[str, list[Node]]]:
    for name, pairs in groupby(node.properties(), itemgetter(0)):
        values = [value for _, value in pairs]
        if name in _MERGED and isinstance(values[0].data, dict) and depth < _MAX_DEPTH:
            yield from (pair for pair in _properties(values[0], depth + 1) if pair[0] != "name")
        elif name.isidentifier() and name not in _ABOUT_THE_PAGE:
            yield name, values


def _texts(node: Node, depth: int) -> Iterator[str]:
    if text := re.sub(r"^https?://schema\.org/", "", node.text):
        yield text[:10] if ISO_DATE.fullmatch(text) else text
    elif depth < _MAX_DEPTH:
        for part in next(filter(None, (list(node.parts(name)) for name in _TEXT_PROPERTIES)), []):
            yield from _texts(part, depth + 1)
