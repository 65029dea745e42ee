"""What a template has shown in each field. A page that shows anything else there is read by the model too."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import islice
from typing import Self

from lxml.html import HtmlElement

from emodels_pipeline.document import Value
from emodels_pipeline.document.align import leaves
from emodels_pipeline.document.values import shape
from emodels_pipeline.extraction.outline import style_of
from emodels_pipeline.metrics import answer_key
from emodels_pipeline.wrappers.dom.rules import DomRules
from emodels_pipeline.wrappers.wrapper import FieldReading, FieldRules

# A wrapper's nulls are believed once the model has agreed with this many.
_TRUSTED_NULLS = 12
_SELDOM_ABSENT = 0.25
# A field that has shown this much varies too freely for anything new to matter.
_MOST_SIGNS = 60
_LARGEST_BLOCK = 8
_CONFIDENT, _SURER = 0.9, 0.05
_NULL, _FIGURES, _WORDS, _DIFFERS = "null", "figures", "words", "differs"
_THOUSANDS = re.compile(r"9(?:[,. ]9)+")


class Doubt(StrEnum):
    """Why a wrapper's value is suspect, as a drift's cause says it."""

    MISSING = "the value is missing"
    COLUMNS = "half of the columns are missing"
    DISSENT = "the rules disagree"
    KIND = "the value is of another kind"
    NOVELTY = "the value's surroundings have changed"
    CONTESTED = "the model reads another value"

    @property
    def is_grave(self) -> bool:
        """Whether any answer of the model's outweighs the wrapper's. Otherwise it takes a confident one."""
        return self not in (Doubt.NOVELTY, Doubt.CONTESTED)


def watched_rules(rules: FieldRules) -> tuple[int, ...]:
    """Return the indexes of the rules whose word counts: the best, and those that go by a caption.

    The others are spares, which stray on sound pages whenever a row is added or left out.
    """
    bases = [rule.basis for rule in rules.rules.rules] if isinstance(rules.rules, DomRules) else []
    return tuple(index for index, basis in enumerate(bases) if index == 0 or basis == "caption")


def dissenting_rules(reading: FieldReading, rules: Sequence[int]) -> list[int]:
    """Return those of the rules that give another value than the wrapper does."""
    return [
        index
        for index, answer in enumerate(reading.answers)
        if index in rules and answer and answer != reading.value and answer_key(answer) != answer_key(reading.value)
    ]


def filled_columns(value: Value) -> int:
    """Count the columns that have a value in some row of a list of records. Any other value has none."""
    rows = [row for row in value if isinstance(row, dict)] if isinstance(value, list) else []
    return len({name for row in rows for name, cell in row.items() if cell})


def lacks_columns(value: Value, usual: int) -> bool:
    """Tell whether a list has rows, but no more than half of its usual columns."""
    return 0 < 2 * filled_columns(value) <= usual


@dataclass(frozen=True)
class FieldBaseline:
    """A field's record on the pages where it was right.

    `rules` are its watched ones, and `seen` has the signs that it has shown: the kind of its value, and the parts
    around that. If it `is_closed`, as a stock is, its few wordings are signs too. `absent` is the probability of a
    null, and `checked_nulls` counts those that the model has agreed with since it last filled one. `confidence` is the
    model's in the values that taught it, and `columns` is how many a list usually fills.

    The rest serves a repair: its `caption`, the `other_captions` of its pages, and some pages' `values` by URL. The
    site `misleads_model` if it has changed so that the model reads another value than these lead to.
    """

    rules: tuple[int, ...]
    absent: float
    confidence: float
    seen: tuple[str, ...] = ()
    is_closed: bool = False
    columns: int = 0
    checked_nulls: int | None = _TRUSTED_NULLS
    caption: str = ""
    other_captions: tuple[str, ...] | None = None
    values: Mapping[str, str] = field(default_factory=dict)
    misleads_model: bool = False

    @classmethod
    def of(cls, readings: Sequence[FieldReading], rules: tuple[int, ...], confidence: float) -> Self:
        values = [answer_key(reading.value) for reading in readings if reading.value]
        return cls(
            rules,
            absent=round((len(readings) - len(values) + 1) / (len(readings) + 1), 3),
            confidence=round(confidence, 3),
            is_closed=3 * len(set(values)) <= len(values),
            columns=max((filled_columns(reading.value) for reading in readings), default=0),
            checked_nulls=0,
        ).allowing(readings)

    def doubt(self, reading: FieldReading) -> Doubt | None:
        """Return the gravest way in which a page's value is new."""
        if lacks_columns(reading.value, self.columns):
            return Doubt.COLUMNS
        new = set(self._signs(reading)).difference(self.seen)
        if _NULL in new:
            return Doubt.MISSING if self.seen or self.is_seldom_absent else None
        if self.seen and any(sign.endswith(_DIFFERS) for sign in new):
            return Doubt.DISSENT
        if self.seen and new & {_FIGURES, _WORDS}:
            return Doubt.KIND
        return Doubt.NOVELTY if new and len(self.seen) < _MOST_SIGNS else None

    def allowing(self, readings: Iterable[FieldReading]) -> Self:
        """Return the baseline once the model has confirmed some values."""
        signs = (sign for reading in readings for sign in self._signs(reading))
        return replace(self, seen=tuple(sorted({*self.seen, *signs})))

    def _signs(self, reading: FieldReading) -> Iterator[str]:
        if not (texts := leaves(reading.value)):
            yield _NULL
            return
        yield from (f"rule {index} {_DIFFERS}" for index in dissenting_rules(reading, self.rules))
        yield from (
            f"rule {index} is silent" for index, own in enumerate(reading.answers) if index in self.rules and not own
        )
        # The first cell of a list says little of the rest.
        if not filled_columns(reading.value):
            text = texts[0][:200]
            yield from (_FIGURES, _THOUSANDS.sub("9", shape(text))) if _is_figures(text) else [_WORDS]
            yield from [f"says {shape(text) if _is_figures(text) else text}"] * self.is_closed
            yield from () if reading.element is None else _surroundings(reading.element)

    @property
    def has_figures(self) -> bool:
        return _FIGURES in self.seen

    @property
    def confident(self) -> float:
        """The confidence at which the model is sure of this field: as when it taught it, or a very high one."""
        return min(self.confidence or _CONFIDENT, _CONFIDENT)

    @property
    def surer(self) -> float:
        return min(self.confident + _SURER, _CONFIDENT)

    @property
    def checks_nulls(self) -> bool:
        return self.confidence > 0 and (self.checked_nulls or 0) < _TRUSTED_NULLS

    @property
    def is_seldom_absent(self) -> bool:
        return self.absent < _SELDOM_ABSENT


def _is_figures(text: str) -> bool:
    return sum(map(str.isdigit, text)) > sum(map(str.isalpha, text))


def _surroundings(element: HtmlElement) -> Iterator[str]:
    """Name the parts of the small block that a value is in, such as a struck price or a button that is disabled."""
    blocks = (block for block in (element.getparent(), element) if block is not None)
    parts = next(
        (found for block in blocks if len(found := [*islice(block.iter("*"), 99)]) <= _LARGEST_BLOCK), [element]
    )
    return (style_of(part) + " disabled" * (part.get("disabled") is not None) for part in parts)
