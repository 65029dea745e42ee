"""Where a value stands on a page: finding it there, and naming the kind of place."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple, cast

from emodels_pipeline.document import Document, Evidence, LabelledPage, Proof, Span
from emodels_pipeline.document.align import Slice, align, leaves
from emodels_pipeline.document.nested import mapped
from emodels_pipeline.document.result import evidence_in
from emodels_pipeline.extraction.outline import style_of
from emodels_pipeline.extraction.proofs import text_slice
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.inference import infer_field
from emodels_pipeline.fields.locator import PageTexts
from emodels_pipeline.metrics import answer_key
from emodels_pipeline.store.records import PERSON
from emodels_pipeline.wrappers import learn

_ANCESTORS = 3
# These types have spellings that no search of the text finds, as `OutOfStock` for "Sold out".
_WORDED_KINDS = ("availability", "boolean", "phone")
# These have so few values that many places of a page may give the same one, such as a cart button and a stock notice.
STATE_KINDS = ("availability", "boolean", "choice")
_LONGEST_WORDING = 80


class Wording(NamedTuple):
    """A short text of a page, the value that it means for a field, and the kind of place that it stands in."""

    at: Slice
    text: str
    value: str
    place: str


def nodes_of(document: Document, proof: Proof) -> list[int]:
    """Return the index of the text node in which each visible value starts, in the page's order."""
    slices = filter(None, (text_slice(document, evidence) for evidence in evidence_in(proof)))
    return sorted(document.node_at(start) for start, _ in slices)


def place_of(document: Document, proof: Proof) -> str:
    """Name the kind of place that a value stands in, in a way that a site's pages share."""
    if not (nodes := nodes_of(document, proof)):
        return re.sub(r"\[\d+]", "", next((at.path for at in evidence_in(proof) if at.path), ""))
    return _node_place(document, nodes[0])


def _node_place(document: Document, index: int) -> str:
    element = document.nodes[index].element
    styles = " < ".join(map(style_of, islice((element, *element.iterancestors()), _ANCESTORS)))
    before = document.nodes[max(index - 1, 0)]
    is_caption = before.text.endswith((":", "：")) or before.element.tag in ("th", "dt", "label")
    return f"{styles} after {before.text}" if is_caption else styles


def normalise(field: Field, text: str, document: Document) -> str | None:
    return field.normalise(text, document.url, document.locale)


def locate(document: Document, field: Field, value: Any, picked: Slice | None = None) -> tuple[Any, Proof] | None:
    """Return a value as its field spells what the page shows, and its proof. None if the page does not have it.

    Of several places, the one nearest to `picked` is taken.
    """
    if isinstance(value, str):
        return _visible(document, field, value, picked) or _unseen(document, field, value)
    spans = align(document, value)
    if not spans or not all(spans):
        return _unseen(document, field, value)
    return value, shown_at(document, value, spans)


def _visible(document: Document, field: Field, value: str, picked: Slice | None) -> tuple[str, Proof] | None:
    if not field.normalised and not field.categories and (typed := infer_field([value])).normalised:
        # Whoever types 1299.00 for the page's "1.299,00" wants plain numbers, and likewise for dates.
        field = typed
    shown = document.derived(PageTexts).shown
    if picked and normalise(field, document.text[slice(*picked)], document) == value:
        places = [picked]
    else:
        places = shown(value, Field()) or shown(normalise(field, value, document) or value, field)
    for place in sorted(places, key=lambda place: abs(place[0] - picked[0]) if picked else 0):
        if normalised := normalise(field, document.text[slice(*place)], document):
            return normalised, shown_at(document, normalised, [document.span(*place)])
    return None


def wordings(document: Document, field: Field) -> Iterator[Wording]:
    for index, node in enumerate(document.nodes):
        if len(node.text) <= _LONGEST_WORDING and (value := normalise(field, node.text, document)):
            yield Wording((node.offset, node.offset + len(node.text)), node.text, value, _node_place(document, index))


def _unseen(document: Document, field: Field, value: Any) -> tuple[Any, Proof] | None:
    """Look in attributes and scripts, as the wrapper learner does."""
    types = {"value": field} if field.normalised else None
    wrapper = learn([LabelledPage(document.page, {"value": value})], "dom", types=types, strict=False)
    # The learner may take a text that is not on the page for what some phrase means, which only a state can be.
    if wrapper.fields["value"].shape.meanings and not (field.categories or field.kind in _WORDED_KINDS):
        return None
    result = wrapper.apply(document)
    found = result.item.get("value")
    if not leaves(found) or answer_key(found) != answer_key(value):
        return None
    return found, mapped(result.evidence["value"], lambda at: replace(at, confidence=1.0, by=PERSON))


def shown_at(document: Document, value: Any, spans: Iterable[Span | None], by: str = PERSON) -> Proof:
    """Return the proof of a value, given the span of each string in it, depth first."""
    proofs = (span and Evidence(document.markdown[slice(*span)], 1.0, by, *span) for span in spans)
    return mapped(cast(Proof, value), lambda _: next(proofs))
