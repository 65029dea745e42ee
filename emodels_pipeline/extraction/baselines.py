"""What is usual for a wrapper's field, so that the unusual can be noticed without the model."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from typing import Self

from lxml.html import HtmlElement

from emodels_pipeline.document import Value
from emodels_pipeline.document.align import leaves
from emodels_pipeline.document.values import shape
from emodels_pipeline.extraction.page_kinds import style_of
from emodels_pipeline.metrics import answer_key
from emodels_pipeline.wrappers.dom.rules import DomRules
from emodels_pipeline.wrappers.wrapper import FieldReading, Wrapper

# A wrapper's nulls are believed once the model has agreed with this many.
TRUSTED_NULLS = 12

# An aspect that varies more than this says nothing about a page.
_MOST_SIGNATURES = 8
_MOST_NEW = 0.25
# The chance below which a streak of equal values is suspect.
_UNLIKELY = 1e-4
_SELDOM_ABSENT = 0.25
_SURE = 0.9
_SURER = 0.05
_NEIGHBOURS = 6
_THOUSANDS = re.compile(r"9(?:[,. ]9)+")


class Anomaly(StrEnum):
    """Why a value is suspect, gravest first. The values are stored."""

    MISSING = auto()
    COLUMNS = auto()
    DISSENT = auto()
    KIND = auto()
    STUCK = auto()
    SHAPE = auto()
    SILENCE = auto()
    SURROUNDINGS = auto()
    CONTESTED = auto()

    @property
    def is_grave(self) -> bool:
        """Whether any answer of the model's outweighs the wrapper's. Otherwise it takes a sure one."""
        return self in (Anomaly.MISSING, Anomaly.COLUMNS, Anomaly.DISSENT, Anomaly.KIND)


def watched_rules(wrapper: Wrapper, name: str) -> tuple[int, ...]:
    """Return the indexes of the rules whose word counts: the best, and those that go by a caption.

    The others are spares, which stray on sound pages whenever a row is added or left out.
    """
    rules = wrapper.fields[name].rules
    bases = [rule.basis for rule in rules.rules] if isinstance(rules, DomRules) else []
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


def _signatures(reading: FieldReading, rules: Sequence[int]) -> dict[Anomaly, str]:
    """Describe each aspect of a field on one page, under the anomaly that a novel description is."""
    texts = leaves(reading.value)
    if not texts:
        return {Anomaly.MISSING: "missing"}
    silent = [index for index, answer in enumerate(reading.answers) if index in rules and not answer]
    signatures = {
        Anomaly.MISSING: "present",
        Anomaly.DISSENT: " ".join(map(str, dissenting_rules(reading, rules))),
        Anomaly.SILENCE: " ".join(map(str, silent)),
    }
    # The first cell of a list says little of the rest.
    if filled_columns(reading.value):
        return signatures
    text = texts[0][:200]
    return signatures | {
        Anomaly.KIND: _kind(text),
        Anomaly.SHAPE: _THOUSANDS.sub("9", shape(text)) if _is_figures(text) else "words",
        Anomaly.SURROUNDINGS: _surroundings(reading.element),
    }


def _kind(text: str) -> str:
    return "figures" if _is_figures(text) else "words"


def _is_figures(text: str) -> bool:
    return sum(map(str.isdigit, text)) > sum(map(str.isalpha, text))


def _surroundings(element: HtmlElement | None) -> str:
    """Name an element, its parent, and those close by that hold a figure, as a second price would."""
    if element is None or (parent := element.getparent()) is None:
        return ""
    near = (other for family in (parent, element) if len(family) <= _NEIGHBOURS for other in family.iterchildren("*"))
    rivals = {style_of(other) for other in near if other is not element and _is_figures(other.text_content()[:100])}
    marks = [f"+ {style}" for style in sorted(rivals)]
    # A button that is disabled keeps its words, and means the opposite.
    if any(own.get("disabled") is not None for own in (element, parent)):
        marks.append("disabled")
    return " ".join([style_of(parent), ">", style_of(element), *marks])


def _steady_aspects(pages: Sequence[Mapping[Anomaly, str]]) -> dict[Anomaly, tuple[str, ...]]:
    usual = {}
    for aspect in Anomaly:
        counts = Counter(page[aspect] for page in pages if aspect in page)
        seen_once = sum(count == 1 for count in counts.values())
        if counts and len(counts) <= _MOST_SIGNATURES and seen_once <= _MOST_NEW * counts.total():
            usual[aspect] = tuple(sorted(counts))
    return usual


@dataclass(frozen=True)
class FieldBaseline:
    """A field's record on pages where it was right.

    `rules` are its watched ones, and `usual` has the signatures seen for each aspect that is steady. `absent` and
    `repeated` are the chances of a null and of the commonest value. `confidence` is the model's in the values that
    taught it. `columns` is how many a list usually fills. `checked_nulls` counts the nulls that the model agreed
    with, and is None once it has found a value that the wrapper missed.

    The rest serves a repair. `caption` is the words before the value, and `values` has some pages' values by URL.
    A field of figures also has the `other_captions` that figures had on its pages. The site `misleads_model` if it
    has changed so that the model reads another value than these lead to.
    """

    rules: tuple[int, ...]
    usual: Mapping[Anomaly, tuple[str, ...]]
    absent: float
    repeated: float
    confidence: float
    columns: int = 0
    checked_nulls: int | None = TRUSTED_NULLS
    caption: str = ""
    values: Mapping[str, str] = field(default_factory=dict)
    other_captions: tuple[str, ...] | None = None
    misleads_model: bool = False

    @classmethod
    def of(cls, readings: Sequence[FieldReading], rules: tuple[int, ...], confidence: float) -> Self:
        values = Counter(answer_key(reading.value) for reading in readings if reading.value)
        nulls = len(readings) - values.total()
        return cls(
            rules,
            usual=_steady_aspects([_signatures(reading, rules) for reading in readings]),
            absent=round((nulls + 1) / (len(readings) + 1), 3),
            repeated=round((max(values.values(), default=0) + 1) / (len(readings) + 1), 3),
            confidence=round(confidence, 3),
            columns=max((filled_columns(reading.value) for reading in readings), default=0),
            checked_nulls=0,
        )

    def anomaly(self, reading: FieldReading) -> Anomaly | None:
        """Return the gravest way in which a page's value is unusual."""
        if lacks_columns(reading.value, self.columns):
            return Anomaly.COLUMNS
        signatures = _signatures(reading, self.rules)
        for aspect in Anomaly:
            if aspect in signatures and aspect in self.usual and signatures[aspect] not in self.usual[aspect]:
                return Anomaly.KIND if aspect is Anomaly.MISSING and reading.value else aspect
        return None

    def is_of_its_kind(self, text: str) -> bool:
        return _kind(text) in self.usual.get(Anomaly.KIND, (_kind(text),))

    @property
    def has_figures(self) -> bool:
        return "figures" in self.usual.get(Anomaly.KIND, ())

    @property
    def sure(self) -> float:
        """The confidence at which the model is sure of this field: as when it taught it, or a very high one."""
        return min(self.confidence or _SURE, _SURE)

    @property
    def surer(self) -> float:
        return min(self.sure + _SURER, _SURE)

    @property
    def checks_nulls(self) -> bool:
        return self.confidence > 0 and (self.checked_nulls or 0) < TRUSTED_NULLS

    @property
    def is_seldom_absent(self) -> bool:
        return self.absent < _SELDOM_ABSENT

    def is_unlikely(self, length: int, absent: bool) -> bool:
        """Tell whether so many nulls, or so many equal values, in a row are beyond chance."""
        return (self.absent**length if absent else self.repeated ** (length - 1)) < _UNLIKELY

    def allowing(self, reading: FieldReading) -> Self:
        """Return the baseline once the model has confirmed an unusual value."""
        seen = _signatures(reading, self.rules)
        usual = {}
        for aspect, known in self.usual.items():
            widened = tuple(sorted({*known, seen[aspect]})) if aspect in seen else known
            if len(widened) <= _MOST_SIGNATURES:
                usual[aspect] = widened
        return replace(self, usual=usual)

    def allowing_streaks(self, absent: bool) -> Self:
        """Return the baseline once the model has confirmed an unlikely streak, as in pages sorted by brand."""
        if absent:
            return replace(self, absent=round(self.absent**0.25, 3))
        return replace(self, repeated=round(self.repeated**0.25, 3))

    def counting_nulls(self, confirmed: int, missed: int) -> Self:
        """Return the baseline once the model has read some pages on which the wrapper found nothing."""
        if missed or self.checked_nulls is None:
            return replace(self, checked_nulls=None)
        return replace(self, checked_nulls=self.checked_nulls + confirmed)
