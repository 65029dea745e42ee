"""Putting together a protocol's item, and its evidence, from the model's values and from plain rules."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from emodels_pipeline.document import Document, Evidence, Proof, Result
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.fields.layout import Layout

# Nothing calibrates what a plain rule finds, and its evidence says `by: "rules"`.
_RULE_CONFIDENCE = 0.8

# An item under construction. A bare string or number has no evidence.
Parts: TypeAlias = "Mention | Sequence[Parts] | Mapping[str, Parts] | str | float | None"


@dataclass(frozen=True, slots=True)
class ReadValue(Mention):
    """A value that a model or a wrapper read for one of its fields, with the evidence that it gave."""

    proof: Proof = None


Read: TypeAlias = Mapping[str, ReadValue]


def answers(document: Document, item: Mapping[str, Any], evidence: Mapping[str, Proof]) -> dict[str, ReadValue]:
    return {name: _answer(document, value, evidence.get(name)) for name, value in item.items() if value}


def _answer(document: Document, value: object, proof: Proof) -> ReadValue:
    if not isinstance(proof, Evidence):
        return ReadValue(value, proof=proof)
    place = None if proof.start is None or proof.end is None else document.text_range((proof.start, proof.end))
    return ReadValue(value, place, proof.path, proof.text, proof)


def first(*sources: Iterable[Mention]) -> Mention | None:
    """Return the first value of the first source that has one."""
    return next((mention for source in sources for mention in source if mention.value not in ("", None)), None)


def distinct(mentions: Iterable[Mention]) -> list[Mention]:
    unique: dict[object, Mention] = {}
    for mention in mentions:
        unique.setdefault(mention.value, mention)
    return list(unique.values())


def as_result(layout: Layout, parts: Mapping[str, Parts]) -> Result:
    kept = _without_empty(parts) or {}
    return Result(layout.document.url, _values(kept), lambda: _proof(kept, layout))


def _without_empty(parts: Parts) -> Any:
    if isinstance(parts, Mapping):
        kept = {name: _without_empty(part) for name, part in parts.items()}
        return {name: part for name, part in kept.items() if part is not None} or None
    if isinstance(parts, list):
        return [part for part in map(_without_empty, parts) if part is not None] or None
    return None if isinstance(parts, Mention) and parts.value in ("", None) else parts


def _values(parts: Any) -> Any:
    if isinstance(parts, dict):
        return {name: _values(part) for name, part in parts.items()}
    if isinstance(parts, list):
        return list(map(_values, parts))
    return parts.value if isinstance(parts, Mention) else parts


def _proof(parts: object, layout: Layout) -> Any:
    if isinstance(parts, dict):
        return {name: proof for name, part in parts.items() if (proof := _proof(part, layout))}
    if isinstance(parts, list):
        return [_proof(part, layout) for part in parts]
    if isinstance(parts, ReadValue):
        return parts.proof
    if not isinstance(parts, Mention) or not (parts.place or parts.path):
        return None
    # A short value would be found by chance, and a URL is not in the text.
    page, text = layout.document.text, parts.text
    if parts.place is None and len(text) > 2 and "/" not in text[:8] and text in page:
        places = [match.span() for match in re.finditer(rf"(?<!\w){re.escape(text)}(?!\w)", page)]
        parts = Mention(text, min(places, key=lambda place: abs(place[0] - layout.centre))) if places else parts
    return parts.evidence(layout.document, _RULE_CONFIDENCE, "rules")
