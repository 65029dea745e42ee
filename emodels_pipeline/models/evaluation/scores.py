"""Running totals over marked pages, from which the scores at any threshold follow."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from statistics import fmean
from typing import NamedTuple

from emodels_pipeline.metrics import Counts
from emodels_pipeline.models.evaluation.marking import MarkedField, MarkedPage


class Band(NamedTuple):
    """Guesses of about the same confidence: how many there are, their mean confidence, and the share that is right."""

    guesses: int
    confidence: float
    precision: float


class Reliability:
    """How often guesses are right at each confidence, and how many values the labels hold."""

    def __init__(self) -> None:
        self._given: Counter[float] = Counter()
        self._right: Counter[float] = Counter()
        self._expected = 0

    def add(self, answer: MarkedField) -> None:
        self._given.update(guess.confidence for guess in answer.guesses)
        self._right.update(guess.confidence for guess in answer.guesses if guess.right)
        self._expected += len(answer.found)

    def at(self, threshold: float) -> Counts:
        return self._counts([confidence for confidence in self._given if confidence >= threshold])

    def best(self) -> Counts:
        """Return the counts at the threshold that, with hindsight, gives the highest F1."""
        return max(self._as_threshold_falls(), key=lambda counts: counts.f1)

    def curve(self) -> list[tuple[float, float]]:
        """Return the share of guesses kept, and their precision, as the threshold falls."""
        return [(kept.given / self._given.total(), kept.precision) for kept in self._as_threshold_falls() if kept.given]

    def bands(self) -> dict[int, Band]:
        """Return the tenths of the confidence range that hold a guess. Band 9 is 0.9 and above."""
        bands = {}
        for tenth, group in groupby(sorted(self._given), lambda confidence: min(int(confidence * 10), 9)):
            counts = self._counts(confidences := list(group))
            mean = sum(each * self._given[each] for each in confidences) / counts.given
            bands[tenth] = Band(counts.given, mean, counts.precision)
        return bands

    def _counts(self, confidences: list[float]) -> Counts:
        right, given = (sum(counter[each] for each in confidences) for counter in (self._right, self._given))
        return Counts(right, given, self._expected)

    def _as_threshold_falls(self) -> Iterator[Counts]:
        steps = (Counts(self._right[each], self._given[each]) for each in sorted(self._given, reverse=True))
        return accumulate(steps, initial=Counts(expected=self._expected))


@dataclass
class Scores:
    """Counts by field, and their means. Without `thresholds`, each field gets the one that suits it best."""

    thresholds: Mapping[str, float] | None
    pages: int = 0
    guesses: dict[str, Reliability] = field(default_factory=lambda: defaultdict(Reliability))

    def add(self, marked: MarkedPage) -> None:
        self.pages += 1
        for answer in marked.answers:
            self.guesses[answer.field].add(answer)

    @property
    def fields(self) -> dict[str, Counts]:
        if self.thresholds is None:
            return {name: guesses.best() for name, guesses in self.guesses.items()}
        return {name: guesses.at(self.thresholds.get(name, 0.0)) for name, guesses in self.guesses.items()}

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


class ScoreComparison(NamedTuple):
    """Two models' scores on the same pages."""

    ours: Scores
    theirs: Scores

    def add(self, ours: Iterable[MarkedPage], theirs: Iterable[MarkedPage]) -> None:
        for our_page, their_page in zip(ours, theirs, strict=True):
            self.ours.add(our_page)
            self.theirs.add(their_page)
