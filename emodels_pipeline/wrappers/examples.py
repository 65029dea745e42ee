"""Turning labelled pages into each field's examples, and refusing those that nothing could learn from."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from emodels_pipeline.document import Document, LabelledPage, Span, Value
from emodels_pipeline.document.align import find, leaves
from emodels_pipeline.document.dates import date_readings
from emodels_pipeline.document.values import ISO_DATE, NUMBER, PLAIN_NUMBER
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.fields.field import Field
from emodels_pipeline.wrappers.classic.source import SourceText, without_entities
from emodels_pipeline.wrappers.contract import FieldExample
from emodels_pipeline.wrappers.dom.places import PageIndex
from emodels_pipeline.wrappers.meanings import with_meanings
from emodels_pipeline.wrappers.shapes import Address, Shape, addressed, column_name, column_of, infer_shape, squeeze


class TrainingPage(NamedTuple):
    """A labelled page, parsed, and its name in messages."""

    labelled: LabelledPage
    document: Document
    name: str


def examples_of(
    field: str, pages: Sequence[TrainingPage], known: Field | None, *, strict: bool
) -> tuple[Shape, list[FieldExample]]:
    """Return a field's shape and examples. Unless `strict`, a page that lacks its label's values is left out."""
    pages = [page for page in pages if field in page.labelled.labels]
    labels = [page.labelled.labels[field] for page in pages]
    documents = [page.document for page in pages]
    if known is None:
        labels = _as_meant(labels, documents)
    shape = infer_shape(field, list(zip(labels, documents, strict=True)), known)
    examples = [_example(field, page, label, shape) for page, label in zip(pages, labels, strict=True)]
    if _may_stand_for_phrases(shape, examples, known):
        shape = with_meanings(field, shape, examples)
    return shape, [example for example in examples if _is_usable(field, example, shape, strict=strict)]


def _example(field: str, page: TrainingPage, label: Value, shape: Shape) -> FieldExample:
    try:
        tidy = _tidy(label, shape, page.document)
    except TypeError:
        raise EmodelsError(
            f"The labels of {field!r} mix records with plain values, as on the page {page.name}. "
            "Give the field one shape."
        ) from None
    return FieldExample(page.document, page.name, tidy, _spans(label, tidy, page.labelled.spans.get(field, ())))


def _may_stand_for_phrases(shape: Shape, examples: Sequence[FieldExample], known: Field | None) -> bool:
    if shape.is_state:
        return True
    is_open = shape.type == "category" or (shape.type == "text" and known is None)
    return is_open and all(_absent(example, shape) for example in examples if example.label)


def _absent(example: FieldExample, shape: Shape) -> list[tuple[Address, str]]:
    values = addressed(example.label)
    return [(at, text) for at, text in values if not _is_on_page(example.document, text, shape.at(column_of(at)))]


def _is_usable(field: str, example: FieldExample, shape: Shape, *, strict: bool) -> bool:
    absent = _absent(example, shape)
    if absent and strict:
        address, text = absent[0]
        raise EmodelsError(
            f"The example {quote(text)} of the field {column_name(field, column_of(address))!r} is not on the page "
            f"{example.name}. Copy the value as the page shows it, or label it null."
        )
    return not absent or 2 * len(absent) < len(leaves(example.label))


def _as_meant(labels: list[Value], documents: list[Document]) -> list[Value]:
    """Normalise dates and numbers that a spreadsheet has respelled, as `31/01/2024` for the page's `31 Jan 2024`."""
    texts = {at: squeeze(label) for at, label in enumerate(labels) if isinstance(label, str) and label.strip()}
    if all(date_readings(text) and not ISO_DATE.fullmatch(text) for text in texts.values()):
        spelling = Shape(type="date")
    elif all(map(NUMBER.fullmatch, texts.values())) and not all(map(PLAIN_NUMBER.fullmatch, texts.values())):
        spelling = Shape(type="number")
    else:
        return labels
    shown = {
        at: documents[at].text[slice(*places[0])] for at, text in texts.items() if (places := find(documents[at], text))
    }
    if all(squeeze(text).casefold() == texts[at].casefold() for at, text in shown.items()):
        return labels
    return [spelling.normalise(shown[at], documents[at]) if at in shown else label for at, label in enumerate(labels)]


def quote(value: Value) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 100 else f"{text[:97]}..."


def _tidy(label: Value, shape: Shape, document: Document) -> Value:
    """Return a label in its field's shape, with single spaces, and null in place of whatever is empty."""
    if not label or (isinstance(label, str) and label.isspace()):
        return None
    if shape.is_list:
        parts = (_tidy(part, shape.each, document) for part in (label if isinstance(label, list) else [label]))
        return [part for part in parts if part is not None] or None
    if isinstance(label, dict):
        return {key: kept for key, part in label.items() if (kept := _tidy(part, shape.parts[key], document))} or None
    if shape.parts or not isinstance(label, str):
        raise TypeError
    return _tidy_text(squeeze(label), shape, document)


def _tidy_text(label: str, shape: Shape, document: Document) -> str:
    if shape.type == "boolean":
        return label.lower()
    # A label that was copied from the source has entities where the page shows characters.
    if shape.type != "markup" and "&" in label and label not in document.text:
        return squeeze(without_entities(label)) or label
    return label


def _spans(label: Value, tidy: Value, spans: Sequence[Span | None]) -> dict[Address, Span]:
    kept = [span for text, span in zip(leaves(label), spans, strict=False) if text.strip()]
    return {address: span for (address, _), span in zip(addressed(tidy), kept, strict=False) if span is not None}


def _is_on_page(document: Document, label: str, shape: Shape) -> bool:
    return bool(document.derived(PageIndex).places(label, shape) or document.derived(SourceText).find(label, shape))
