"""Putting together a protocol's item, and its evidence, from the model's values and from plain rules."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from emodels_pipeline.document import Document, Evidence, Proof, Result, Span
from emodels_pipeline.document.mention import Mention

# Nothing calibrates what a plain rule finds, and its evidence says `by: "rules"`.
_RULE_CONFIDENCE = 0.8


class Answer(NamedTuple):
    """A value that rests on what a model or a wrapper read for one of its fields."""

    value: Any
    result: Result
    field: str

    def meaning(self, value: object) -> "Answer":
        return self._replace(value=value)

    def mention(self, document: Document) -> Mention:
        proof = self.result.evidence.get(self.field)
        if not isinstance(proof, Evidence):
            return Mention(self.value)
        if proof.start is None or proof.end is None:
            return Mention(self.value, path=proof.path, text=proof.text)
        return Mention(self.value, document.text_range(Span(proof.start, proof.end)))


# An item under construction. A bare string or number has no evidence.
Parts: TypeAlias = "Mention | Answer | Sequence[Parts] | Mapping[str, Parts] | str | float | None"


def answers(result: Result) -> dict[str, Answer]:
    return {name: Answer(value, result, name) for name, value in result.item.items() if value}


def first(*sources: Iterable[Mention]) -> Mention | None:
    """Return the first value of the first source that has one."""
    return next((mention for source in sources for mention in source if mention.value not in ("", None)), None)


def distinct(mentions: Iterable[Mention]) -> list[Mention]:
    unique: dict[object, Mention] = {}
    for mention in mentions:
        unique.setdefault(mention.value, mention)
    return list(unique.values())


def as_result(document: Document, parts: Mapping[str, Parts], centre: int) -> Result:
    """Leave out what is empty. Of several places that show a value, the evidence is the one nearest to `centre`."""
    kept = _without_empty(parts) or {}
    return Result(document.url, _values(kept), lambda: _proofs(kept, document, centre))


def _without_empty(parts: Parts) -> Any:
    if isinstance(parts, Mention | Answer):
        return None if parts.value in ("", None) else parts
    if isinstance(parts, Mapping):
        kept = {name: _without_empty(part) for name, part in parts.items()}
        return {name: part for name, part in kept.items() if part is not None} or None
    if isinstance(parts, list):
        return [part for part in map(_without_empty, parts) if part is not None] or None
    return parts


def _values(parts: Any) -> Any:
    if isinstance(parts, dict):
        return {name: _values(part) for name, part in parts.items()}
    if isinstance(parts, list):
        return list(map(_values, parts))
    return parts.value if isinstance(parts, Mention | Answer) else parts


def _proofs(parts: dict[str, Any], document: Document, centre: int) -> dict[str, Proof]:
    return {name: proof for name, part in parts.items() if (proof := _proof(part, document, centre))}


def _proof(parts: object, document: Document, centre: int) -> Proof:
    if isinstance(parts, dict):
        return _proofs(parts, document, centre)
    if isinstance(parts, list):
        return [_proof(part, document, centre) for part in parts]
    if isinstance(parts, Answer):
        return parts.result.evidence.get(parts.field)
    if not isinstance(parts, Mention) or not (parts.place or parts.path):
        return None
    # A short value would be found by chance, and a URL is not in the text.
    is_findable = parts.place is None and len(parts.text) > 2 and "/" not in parts.text[:8]
    if is_findable and (places := _verbatim(document.text, parts.text)):
        parts = Mention(parts.value, min(places, key=lambda place: abs(place[0] - centre)))
    return parts.evidence(document, _RULE_CONFIDENCE, "rules")


def _verbatim(page: str, text: str) -> list[tuple[int, int]]:
    return [match.span() for match in re.finditer(rf"(?<!\w){re.escape(text)}(?!\w)", page)] if text in page else []
