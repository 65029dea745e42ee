"""Running totals over marked pages. Their size depends on the fields and sites, never on the number of pages."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from statistics import fmean

from emodels_pipeline.metrics import Counts
from emodels_pipeline.models.evaluation.marking import Guess, MarkedPage

_STEPS = 1000


@dataclass
class Scores:
    """Counts by field at given thresholds. The overall figures are means over the fields."""

    thresholds: Mapping[str, float]
    pages: int = 0
    fields: dict[str, Counts] = field(default_factory=dict)

    def add(self, marked: MarkedPage) -> None:
        self.pages += 1
        for answer in marked.answers:
            counts = answer.counts(self.thresholds.get(answer.field, 0.0))
            self.fields[answer.field] = self.fields.get(answer.field, Counts()) + counts

    @property
    def precision(self) -> float:
        return fmean(counts.precision for counts in self.fields.values())

    @property
    def recall(self) -> float:
        return fmean(counts.recall for counts in self.fields.values())

    @property
    def f1(self) -> float:
        return fmean(counts.f1 for counts in self.fields.values())

    def as_table(self) -> str:
        """Return a row for each field and one for their means, as plain text."""
        rows: list[tuple[str, Counts | Scores]] = [*self.fields.items(), ("mean", self)]
        width = max(len(name) for name in ("field", *self.fields))
        lines = [f"{name:{width}}  {of.precision:9.3f}  {of.recall:6.3f}  {of.f1:5.3f}" for name, of in rows]
        return "\n".join([f"{'field':{width}}  precision  recall     F1", *lines])


@dataclass(frozen=True)
class ScoreComparison:
    """Two models' scores on the same pages."""

    ours: Scores
    theirs: Scores

    def add(self, ours: Iterable[MarkedPage], theirs: Iterable[MarkedPage]) -> None:
        for our_page, their_page in zip(ours, theirs, strict=True):
            self.ours.add(our_page)
            self.theirs.add(their_page)

    @property
    def pages(self) -> int:
        return self.ours.pages


@dataclass(frozen=True)
class Band:
    """Guesses of about the same confidence: how many there are, their mean confidence, and the share that is right."""

    guesses: int
    confidence: float
    precision: float


class Reliability:
    """How often guesses are right at each confidence, to three decimal places."""

    def __init__(self) -> None:
        self._given: Counter[int] = Counter()
        self._right: Counter[int] = Counter()

    def add(self, guesses: Iterable[Guess]) -> None:
        for guess in guesses:
            step = min(round(guess.confidence * _STEPS), _STEPS - 1)
            self._given[step] += 1
            self._right[step] += guess.right

    def bands(self) -> dict[int, Band]:
        """Return the tenths of the confidence range that hold a guess. Band 9 is 0.9 and above."""
        tenths = defaultdict(list)
        for step in sorted(self._given):
            tenths[step * 10 // _STEPS].append(step)
        return {tenth: self._band(steps) for tenth, steps in tenths.items()}

    def curve(self) -> list[tuple[float, float]]:
        """Return the share of guesses kept, and their precision, as the threshold falls."""
        return [(kept.given / self._given.total(), kept.precision) for kept in self._as_threshold_falls()]

    def best(self, expected: int) -> Counts:
        """Return the counts at the threshold that, with hindsight, gives the highest F1."""
        options = [Counts(), *self._as_threshold_falls()]
        return max((kept + Counts(expected=expected) for kept in options), key=lambda counts: counts.f1)

    def _as_threshold_falls(self) -> Iterator[Counts]:
        return accumulate(Counts(self._right[step], self._given[step]) for step in sorted(self._given, reverse=True))

    def _band(self, steps: list[int]) -> Band:
        guesses = sum(self._given[step] for step in steps)
        confidence = sum(step / _STEPS * self._given[step] for step in steps)
        return Band(guesses, confidence / guesses, sum(self._right[step] for step in steps) / guesses)


class Hindsight(Scores):
    """The scores of a model that has no thresholds of its own. Each field gets the one that suits it best."""

    def __init__(self) -> None:
        super().__init__({})
        self._calibrations: dict[str, Reliability] = defaultdict(Reliability)

    def add(self, marked: MarkedPage) -> None:
        self.pages += 1
        for answer in marked.answers:
            calibration = self._calibrations[answer.field]
            calibration.add(answer.guesses)
            expected = self.fields.get(answer.field, Counts()).expected + len(answer.found)
            self.fields[answer.field] = calibration.best(expected)
