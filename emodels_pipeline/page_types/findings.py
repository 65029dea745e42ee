"""Values with their places, the weighing of witnesses that disagree, and the item that they make."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

from emodels_pipeline.document import Document, Evidence, Proof, Result
from emodels_pipeline.document.align import Slice, find, fold

# For a value that one witness gives and nothing weighs.
_LIKELY = 0.8


@dataclass(frozen=True)
class Found:
    """A value, read at a `place` in the document's text, or as `text` at a `path` in its markup."""

    value: Any
    place: Slice | None = None
    path: str | None = None
    text: str = ""
    confidence: float = _LIKELY
    by: str = "rules"

    def meaning(self, value: object) -> "Found":
        """Return another value that rests on the same evidence."""
        return replace(self, value=value)


# An item under construction. A bare string or number has no evidence.
Fields: TypeAlias = "Found | Sequence[Fields] | Mapping[str, Fields] | str | float | None"


class Claim(NamedTuple):
    """What one kind of witness says. The weight is in log odds."""

    witness: str
    weight: float
    found: Found


def weigh(claims: Iterable[Claim], doubt: float, key: Callable[[Any], Hashable] = fold) -> Found | None:
    """Return the value that its witnesses give most weight, if that is more than `doubt`.

    A witness counts once for a value, however often it repeats itself.
    """
    support: dict[Hashable, dict[str, Claim]] = defaultdict(dict)
    for claim in claims:
        witnesses = support[key(claim.found.value)]
        if claim.witness not in witnesses or claim.weight > witnesses[claim.witness].weight:
            witnesses[claim.witness] = claim
    totals = {value: sum(claim.weight for claim in witnesses.values()) for value, witnesses in support.items()}
    winner = max(totals, key=totals.__getitem__, default=None)
    if winner is None or totals[winner] <= doubt:
        return None
    confidence = 1 / sum(math.exp(total - totals[winner]) for total in (doubt, *totals.values()))
    best = max(support[winner].values(), key=lambda claim: (bool(claim.found.place) and claim.weight > 0, claim.weight))
    return replace(best.found, confidence=confidence)


def first(*options: Iterable[Found]) -> Found | None:
    """Return the first value of the first source that has one."""
    return next((found for source in options for found in source if found.value not in ("", None)), None)


def distinct(values: Iterable[Found]) -> list[Found]:
    unique: dict[object, Found] = {}
    for found in values:
        unique.setdefault(found.value, found)
    return list(unique.values())


def as_result(document: Document, fields: Mapping[str, Fields], centre: int) -> Result:
    """Leave out what is empty. Of several places that show a value, the evidence is the one nearest to `centre`."""
    kept = _without_empty(fields)
    return Result(document.url, _values(kept), lambda: _proofs(kept, document, centre))


def _without_empty(fields: Fields) -> Any:
    if isinstance(fields, Mapping):
        parts = {name: _without_empty(part) for name, part in fields.items()}
        return {name: part for name, part in parts.items() if part is not None} or None
    if isinstance(fields, list):
        return [part for part in map(_without_empty, fields) if part is not None] or None
    return None if isinstance(fields, Found) and fields.value in ("", None) else fields


def _values(fields: Any) -> Any:
    if isinstance(fields, dict):
        return {name: _values(part) for name, part in fields.items()}
    if isinstance(fields, list):
        return list(map(_values, fields))
    return fields.value if isinstance(fields, Found) else fields


def _proofs(fields: dict[str, Any], document: Document, centre: int) -> dict[str, Proof]:
    return {name: proof for name, part in fields.items() if (proof := _proof(part, document, centre))}


def _proof(fields: object, document: Document, centre: int) -> Proof:
    if isinstance(fields, dict):
        return _proofs(fields, document, centre)
    if isinstance(fields, list):
        return [_proof(part, document, centre) for part in fields]
    if not isinstance(fields, Found) or not (fields.place or fields.path):
        return None
    place, confidence = fields.place, round(fields.confidence, 3)
    # A short value would be found by chance, and a URL is not in the text.
    if place is None and len(fields.text) > 2 and "/" not in fields.text[:8]:
        place = min(find(document, fields.text), key=lambda place: abs(place[0] - centre), default=None)
    if place is None:
        return Evidence(fields.text, confidence, fields.by, path=fields.path)
    start, end = document.span(*place)
    return Evidence(document.markdown[start:end], confidence, fields.by, start, end)
