"""Turning labelled pages into each field's examples, and refusing those that nothing could learn from."""

from collections.abc import Sequence
from typing import NamedTuple

from emodels_pipeline.document import Document, LabelledPage, Value
from emodels_pipeline.document.align import find, leaves
from emodels_pipeline.document.dates import date_readings
from emodels_pipeline.document.nested import addressed, pruned
from emodels_pipeline.document.nodes import squeeze
from emodels_pipeline.document.values import ISO_DATE, NUMBER, PLAIN_NUMBER
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.fields.field import Field
from emodels_pipeline.wrappers.classic.source import ENTITY, shown, source_places
from emodels_pipeline.wrappers.contract import FieldExample
from emodels_pipeline.wrappers.dom.places import dom_places
from emodels_pipeline.wrappers.meanings import with_meanings
from emodels_pipeline.wrappers.shapes import STATE_TYPES, Column, Shape, column_name, column_of, infer_shape, quoted


class TrainingPage(NamedTuple):
    """A labelled page, parsed, and its name in messages."""

    labelled: LabelledPage
    document: Document
    name: str


def examples_of(
    field: str, pages: Sequence[TrainingPage], known: Field | None, *, strict: bool, partial: bool
) -> tuple[Shape, list[FieldExample]]:
    """Return a field's shape and examples. Unless `strict`, a page that lacks its label's values is left out."""
    pages = [page for page in pages if field in page.labelled.labels]
    labels = [page.labelled.labels[field] for page in pages]
    documents = [page.document for page in pages]
    labels = labels if known else _as_meant(labels, documents)
    shape = infer_shape(field, list(zip(labels, documents, strict=True)), known)
    examples = []
    for page, label in zip(pages, labels, strict=True):
        tidy = pruned(_tidy(label, shape, page, field))
        pairs = zip(leaves(label), page.labelled.spans.get(field, ()), strict=False)
        given = [span for text, span in pairs if ENTITY.sub(shown, text).strip()]
        spans = {address: span for (address, _), span in zip(addressed(tidy), given, strict=False) if span}
        examples.append(FieldExample(page.document, page.name, tidy, spans, partial and shape.is_list))
    is_open = shape.type == "category" or (shape.type == "text" and known is None)
    if shape.type in STATE_TYPES or (is_open and all(_absent(example, shape) for example in examples if example.label)):
        shape = with_meanings(field, shape, examples)
    usable = []
    for example in examples:
        if (absent := _absent(example, shape)) and strict:
            raise EmodelsError(
                f"The example {quote(absent[0][1])} of the field {column_name(field, absent[0][0])!r} is not on the "
                f"page {example.name}. Copy the value as the page shows it, or label it null."
            )
        if not absent or 2 * len(absent) < len(leaves(example.label)):
            usable.append(example)
    return shape, usable


def _absent(example: FieldExample, shape: Shape) -> list[tuple[Column, str]]:
    """Return the values that are neither in the page's tree nor in its source."""
    values = [(column_of(address), text) for address, text in addressed(example.label)]
    for search in (dom_places, source_places):
        values = [(at, text) for at, text in values if not example.document.derived(search, text, shape.at(at).field)]
    return values


def _as_meant(labels: list[Value], documents: list[Document]) -> list[Value]:
    """Normalise dates and numbers that a spreadsheet has respelled, as `31/01/2024` for the page's `31 Jan 2024`."""
    texts = {at: squeeze(label) for at, label in enumerate(labels) if isinstance(label, str) and label.strip()}
    if all(date_readings(text) and not ISO_DATE.fullmatch(text) for text in texts.values()):
        spelling = Shape(type="date")
    elif all(map(NUMBER.fullmatch, texts.values())) and not all(map(PLAIN_NUMBER.fullmatch, texts.values())):
        spelling = Shape(type="number")
    else:
        return labels
    found = {at: documents[at].text[start:end] for at in texts for start, end in find(documents[at], texts[at])[:1]}
    if all(squeeze(text).casefold() == texts[at].casefold() for at, text in found.items()):
        return labels
    return [spelling.normalise(found[at], documents[at]) if at in found else label for at, label in enumerate(labels)]


def quote(value: object) -> str:
    text = quoted(value)
    return text if len(text) <= 100 else f"{text[:97]}..."


def _tidy(label: Value, shape: Shape, page: TrainingPage, field: str) -> Value:
    """Return a label in its field's shape, with single spaces, and null in place of whatever is empty."""
    if not label or (isinstance(label, str) and label.isspace()):
        return None
    if shape.is_list:
        return [_tidy(part, shape.each, page, field) for part in (label if isinstance(label, list) else [label])]
    if isinstance(label, dict):
        return {key: _tidy(part, shape.parts[key], page, field) for key, part in label.items()}
    if shape.parts or not isinstance(label, str):
        raise EmodelsError(
            f"The labels of {field!r} mix records with plain values, as on the page {page.name}. Give it one shape."
        )
    if shape.type == "boolean":
        return squeeze(label).lower()
    # A label that was copied from the source has entities where the page shows characters.
    is_copied = shape.type != "markup" and "&" in label and squeeze(label) not in page.document.text
    return squeeze(ENTITY.sub(shown, label) if is_copied else label) or None
