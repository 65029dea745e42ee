"""Trying a route on the samples, with the cut that suits it best."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from emodels_pipeline.document.align import Slice
from emodels_pipeline.wrappers.contract import Hit, spread
from emodels_pipeline.wrappers.dom.cuts import WHOLE, Cut, cuts_for
from emodels_pipeline.wrappers.dom.places import DomSample
from emodels_pipeline.wrappers.dom.routes import DomRoute
from emodels_pipeline.wrappers.dom.rules import Rule
from emodels_pipeline.wrappers.haystack import Haystack, closeness
from emodels_pipeline.wrappers.shapes import Shape

_MAX_CUTS = 400
# A right value scores 1. Labels are sometimes wrong, and nulls most often, so to differ from one costs less.
_WRONG, _UNWANTED = -0.15, -0.4
_RISK = 0.04


class DomTrial(NamedTuple):
    """A rule, and its answer and score on each sample."""

    rule: Rule
    cost: float
    answers: list[list[Hit]]
    scores: list[float]

    @property
    def right_answers(self) -> list[list[Hit]]:
        return [hits for hits, score in zip(self.answers, self.scores, strict=True) if score > 0]

    @property
    def merit(self) -> float:
        return sum(self.scores) / len(self.scores) - _RISK * self.cost


class Judge:
    """Tries routes on the samples. Cuts are proposed by those at the indexes `teachers`."""

    def __init__(
        self, shape: Shape, samples: Sequence[DomSample], teachers: Sequence[int], struck: bool | None
    ) -> None:
        self.struck = struck
        self.shape, self.samples, self.teachers = shape, samples, spread(teachers, 3)
        self.labels = [sample.labels for sample in samples]
        self.cuts: dict[object, Cut] = {}

    def try_route(self, route: DomRoute) -> DomTrial | None:
        try:
            rule = Rule(basis=route.basis, select=route.select, struck=self.struck if route.is_visible else None)
        except ValueError:  # It is past the limits on a stored XPath.
            return None
        selected = [
            tuple(text.text for text in islice(rule.texts(sample.scope), 2 * len(labels) + 4))
            for sample, labels in zip(self.samples, self.labels, strict=True)
        ]
        if not any(selected):
            return None
        cost = route.cost
        if not self.shape.is_list:
            # A rule that selects several different texts, and takes the first, is in truth counting.
            if (several := max(len(set(texts)) for texts in selected)) > 1:
                cost += 0.3 + 0.15 * several
                if rule.basis in ("attribute", "tag"):
                    rule = rule.model_copy(update={"basis": "position"})
            selected = [texts[:1] for texts in selected]
        key = (rule.is_stated, *selected)
        if key not in self.cuts:
            self.cuts[key] = self._best_cut(selected, rule.is_stated)
        rule = rule.model_copy(update={"cut": self.cuts[key]})
        answers = [rule.hits(sample.scope, self.shape) for sample in self.samples]
        scores = [
            _score(labels, [hit.value for hit in hits]) for labels, hits in zip(self.labels, answers, strict=True)
        ]
        return DomTrial(rule, cost + rule.cut.cost, answers, scores)

    def _best_cut(self, selected: list[tuple[str, ...]], stated: bool) -> Cut:
        best, best_merit = WHOLE, self._fit(WHOLE, selected, stated)
        most = sum(bool(texts and labels) for texts, labels in zip(selected, self.labels, strict=True)) / len(selected)
        if best_merit >= most:
            return WHOLE
        cuts = dict.fromkeys(cut for at in self.teachers for cut in self._propose_cuts(at, selected[at]))
        for cut in sorted(cuts, key=lambda cut: cut.cost)[:_MAX_CUTS]:
            if most - _RISK * cut.cost <= best_merit:
                break
            if (merit := self._fit(cut, selected, stated, best_merit) - _RISK * cut.cost) > best_merit:
                best, best_merit = cut, merit
        return Cut.model_validate(best.model_dump())

    def _fit(self, cut: Cut, selected: list[tuple[str, ...]], stated: bool, to_beat: float = -1) -> float:
        total = 0.0
        for done, (sample, labels, texts) in enumerate(zip(self.samples, self.labels, selected, strict=True), 1):
            pieces = (text[start:end] for text in texts for start, end in cut.slices(text))
            values = (self.shape.each.normalise(piece, sample.scope.document, stated=stated) for piece in pieces)
            total += _score(labels, [value for value in values if value])
            if total + len(selected) - done <= to_beat * len(selected):
                break
        return total / len(selected)

    def _propose_cuts(self, at: int, texts: tuple[str, ...]) -> Iterator[Cut]:
        labels = self.labels[at]
        for text in texts[:3]:
            haystack = Haystack(text, self.samples[at].scope.document)
            found = [haystack.find(label, self.shape.each) for label in labels[:50]]
            for place in [place for places in found for place in places][:3]:
                yield from cuts_for(text, [place])
            if len(labels) > 1 and (run := _in_order(found)):
                yield from cuts_for(text, run)


def _in_order(found: list[list[Slice]]) -> list[Slice]:
    """Pick a place for each label, one after the other, or return none."""
    run: list[Slice] = []
    for places in found:
        if (place := next((place for place in places if not run or place[0] > run[-1][1]), None)) is None:
            return []
        run.append(place)
    return run


def _score(labels: list[str], values: list[str]) -> float:
    if not values or not labels:
        return _UNWANTED * bool(values)
    if len(labels) == len(values) == 1:
        return closeness(labels[0], values[0]) or _WRONG
    expected, given = Counter(labels), Counter(values)
    right = (expected & given).total() + sum(
        map(closeness, (expected - given).elements(), (given - expected).elements())
    )
    return 2 * right / (len(labels) + len(values)) or _WRONG
