"""The order in which items are worth a person's time. It needs only their values and evidence, not their pages."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import log
from statistics import median
from typing import Any, NamedTuple

from emodels_pipeline.document.align import leaves
from emodels_pipeline.extraction.corrections.items import ItemRow, filled_fields
from emodels_pipeline.extraction.template import is_figures
from emodels_pipeline.store.corrections import LoggedCorrection

_DISPUTED = 1.0
# Each accepted value makes the others that look like it this much less useful to see.
_SEEN = 0.3
_LOW_CONFIDENCE = 0.6
_RARE = 0.25
# A value is of an unusual length if it is this many times longer or shorter than the field's median.
_LENGTH_RATIO = 2.0
_LOOKED_AT = 40


class Queued(NamedTuple):
    row: ItemRow
    usefulness: float
    reasons: list[str]


def queue(rows: Sequence[ItemRow], active: Iterable[LoggedCorrection]) -> list[Queued]:
    """Return the items that nobody has been through in full, most useful first. A field that none has is left out."""
    columns = {name: _ColumnProfile(name, rows) for name in filled_fields(rows)}
    seen: dict[str, set[str]] = {}
    for one in active:
        name, correction = one.correction.field, one.correction
        seen.setdefault(one.item.key, set()).add(name)
        if name in columns and not correction.overrules:
            columns[name].accepted[columns[name].look(correction.value)] += 1
    queued = []
    for index, row in enumerate(rows):
        done = seen.get(row.key, ())
        if unseen := [column for name, column in columns.items() if name not in done]:
            suspicions = [(_DISPUTED, why) for name, why in row.disputes.items() if name not in done]
            suspicions += (column.suspicion(index) for column in unseen)
            reasons = [why for _, why in sorted(suspicions, reverse=True) if why]
            queued.append(Queued(row, sum(weight for weight, _ in suspicions), reasons))
    return sorted(queued, key=lambda one: -one.usefulness)


class _ColumnProfile:
    """What is usual in one field. A value's look is its kind and its rough length."""

    def __init__(self, name: str, rows: Sequence[ItemRow]) -> None:
        self.name, self._rows = name, rows
        texts = [_text(row.values.get(name)) for row in rows]
        self._length = median([len(text) for text in texts if text] or [1])
        self._looks = list(map(self.look, texts))
        self._counts = Counter(self._looks)
        self.accepted: Counter[str] = Counter()
        self._readers = Counter(row.read_by.get(name) for row, text in zip(rows, texts, strict=True) if text)

    def look(self, value: Any) -> str:
        if not (text := _text(value)):
            return "empty"
        return f"{is_figures(text[:_LOOKED_AT])} {int(log(len(text) / self._length, _LENGTH_RATIO))}"

    def suspicion(self, index: int) -> tuple[float, str]:
        """Return how likely a row's value is to need correcting, and the reason if it is worth saying."""
        row, look = self._rows[index], self._looks[index]
        novelty = _SEEN ** self.accepted[look]
        share = self._counts[look] / len(self._rows)
        if look == "empty":
            # Where few items have a value, it is those that are odd.
            return (1 - share / 2) * novelty, f"{self.name} is empty" if 1 - share >= _RARE else ""
        confidence = row.confidences.get(self.name, 1.0)
        other_reader = 1 - self._readers[row.read_by.get(self.name)] / self._readers.total()
        weight = 1 - confidence + ((1 - share) * novelty + other_reader) / 2
        if confidence < _LOW_CONFIDENCE:
            return weight, f"{self.name} has a confidence of {confidence:.0%}"
        return weight, f"{self.name} is unlike the others" if share < _RARE else ""


def _text(value: Any) -> str:
    return value if isinstance(value, str) else " ".join(map(str, leaves(value)))
