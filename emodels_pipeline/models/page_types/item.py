"""Putting together a protocol's item, and its evidence, from the model's values and from plain rules."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from emodels_pipeline.document import Document, Evidence, Proof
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


def assembled(parts: Parts, layout: Layout) -> tuple[Any, Any] | None:
    """Return the value of some parts and its evidence, without what is empty."""
    if isinstance(parts, Mapping):
        named = {name: pair for name, part in parts.items() if (pair := assembled(part, layout))}
        values = {name: value for name, (value, _) in named.items()}
        return (values, {name: proof for name, (_, proof) in named.items() if proof}) if named else None
    if isinstance(parts, list):
        listed = [pair for part in parts if (pair := assembled(part, layout))]
        return ([value for value, _ in listed], [proof for _, proof in listed]) if listed else None
    if isinstance(parts, Mention):
        return None if parts.value in ("", None) else (parts.value, _proof(parts, layout))
    return None if parts is None else (parts, None)


def _proof(mention: Mention, layout: Layout) -> Proof:
    if isinstance(mention, ReadValue):
        return mention.proof
    # A short value would be found by chance, and a URL is not in the text.
    page, text = layout.document.text, mention.text
    if mention.place is None and len(text) > 2 and "/" not in text[:8] and text in page:
        places = [match.span() for match in re.finditer(rf"(?<!\w){re.escape(text)}(?!\w)", page)]
        mention = replace(mention, place=min(places, key=lambda place: abs(place[0] - layout.centre), default=None))
    return mention.evidence(layout.document, _RULE_CONFIDENCE, "rules") if mention.place or mention.path else None
