"""Finding the phrases that labels stand for, as `true` does for "In stock", from a few pages of one template."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from emodels_pipeline.document import Document
from emodels_pipeline.document.nodes import first_style, lineage
from emodels_pipeline.fields.field import name_as_words, phrase_key
from emodels_pipeline.fields.locator import stock_state
from emodels_pipeline.wrappers.contract import FieldExample
from emodels_pipeline.wrappers.shapes import Shape

_LONGEST_PHRASE = 60
_SLOT_DEPTH = 3
_OPPOSITES = {"InStock": "OutOfStock", "OutOfStock": "InStock", "true": "false", "false": "true"}


def with_meanings(name: str, shape: Shape, examples: Sequence[FieldExample]) -> Shape:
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
