"""Turning labelled pages into each field's examples, and refusing those that nothing could learn from."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from emodels_pipeline.document import Document, LabelledPage, Value
from emodels_pipeline.document.align import find, leaves
from emodels_pipeline.document.dates import date_readings
from emodels_pipeline.document.nested import addressed, pruned
from emodels_pipeline.document.nodes import first_style, lineage, squeeze
from emodels_pipeline.document.values import ISO_DATE, NUMBER, PLAIN_NUMBER
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.fields.field import Field, name_as_words, phrase_key
from emodels_pipeline.fields.locator import stock_state
from emodels_pipeline.wrappers.classic.source import ENTITY, shown, source_places
from emodels_pipeline.wrappers.contract import FieldExample
from emodels_pipeline.wrappers.dom.places import dom_places
from emodels_pipeline.wrappers.shapes import STATE_TYPES, Column, Shape, column_name, column_of, infer_shape, quoted

_LONGEST_PHRASE = 60
_SLOT_DEPTH = 3
_OPPOSITES = {"InStock": "OutOfStock", "OutOfStock": "InStock", "true": "false", "false": "true"}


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
        given = [span for text, span in pairs if text.strip()]
        spans = {address: span for (address, _), span in zip(addressed(tidy), given, strict=False) if span}
        examples.append(FieldExample(page.document, page.name, tidy, spans, partial and shape.is_list))
    is_open = shape.type == "category" or (shape.type == "text" and known is None)
    if shape.type in STATE_TYPES or (is_open and all(_absent(example, shape) for example in examples if example.label)):
        shape = _with_meanings(field, shape, examples)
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


def _with_meanings(name: str, shape: Shape, examples: Sequence[FieldExample]) -> Shape:
    """Give a shape the phrases at its labels' spans or else, if it has none, at the place that best explains them."""
    labels = {example: example.label for example in examples if isinstance(example.label, str)}
    if pointed := [example for example in labels if example.spans.get(())]:
        shown = {one: one.document.text[slice(*one.document.text_range(one.spans[()]))] for one in pointed}
        pairs = [(text, labels[one]) for one, text in shown.items() if shape.normalise(text, one.document) != one.label]
    else:
        pairs = _best_explanation(name, labels)
    if not (meanings := _meanings(pairs)):
        return shape
    kind = shape.type if shape.type in ("boolean", "availability") else "choice"
    categories = tuple(sorted({*shape.categories, *meanings.values()})) if kind == "choice" else ()
    return Shape(type=kind, categories=categories, meanings=meanings | shape.meanings)


def _meanings(pairs: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Return the label of each phrase, unless it stands beside two."""
    labels = defaultdict(set)
    for phrase, label in pairs:
        if len(phrase) <= _LONGEST_PHRASE and any(map(str.isalpha, phrase)):
            labels[phrase_key(phrase)].add(label)
    return {key: own.pop() for key, own in labels.items() if len(own) == 1}


def _best_explanation(name: str, labels: Mapping[FieldExample, str]) -> list[tuple[str, str]]:
    slots: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for example, label in labels.items():
        for slot, phrase in dict(_phrases(example.document)).items():
            slots[slot].append((phrase, label))
    hints = [word for word in name_as_words(name).split() if len(word) > 3]
    supports = {slot: _support(slot, pairs, hints) for slot, pairs in slots.items() if len(pairs) == len(labels)}
    best = max(supports, key=supports.__getitem__, default="")
    return [*slots[best], *_states(slots[best])] if supports.get(best) else []


def _phrases(document: Document) -> Iterator[tuple[str, str]]:
    """Yield each short text, last first, after a name for its place that is the same on other pages."""
    for node in reversed(document.nodes):
        if len(node.text) <= _LONGEST_PHRASE:
            element, *around = lineage(node.element)[:_SLOT_DEPTH]
            above = " ".join(map(first_style, around))
            yield f"{above} {first_style(element)}", node.text
            # The element's own class often changes with the phrase, as from `in` to `out`.
            yield f"{above} {element.tag!s}", node.text


def _support(slot: str, pairs: Sequence[tuple[str, str]], hints: Sequence[str]) -> int:
    """Count the signs that a place's phrases go with the labels by more than chance."""
    meanings = _meanings(pairs)
    if not all(meanings.get(phrase_key(phrase)) for phrase, _ in pairs):
        return 0
    varies = len(set(meanings.values())) > 1
    recurs = varies and len(meanings) < len(pairs)
    is_named = any(hint in f"{slot} {' '.join(meanings)}".lower() for hint in hints)
    return 2 * bool(_states(pairs)) + recurs + (is_named and (recurs or set(meanings.values()) <= _OPPOSITES.keys()))


def _states(pairs: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """If all the phrases speak of stock, pair the states with the labels, so that other wordings are read too."""
    states: Mapping[str | None, str] = {stock_state(phrase): label for phrase, label in pairs}
    if any(states[stock_state(phrase)] != label for phrase, label in pairs) or None in states:
        return []
    seen = [(str(state), label) for state, label in states.items()]
    return [*seen, *((_OPPOSITES[state], _OPPOSITES[label]) for state, label in seen if label in _OPPOSITES)]
