"""Trying a route on the samples, with the cut that suits it best."""

from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice
from statistics import fmean
from typing import NamedTuple, cast

from emodels_pipeline.document.align import Slice
from emodels_pipeline.document.nodes import Node, element_of
from emodels_pipeline.document.values import PLAIN_NUMBER
from emodels_pipeline.fields.locator import Haystack
from emodels_pipeline.metrics import answer_key
from emodels_pipeline.wrappers.contract import Hit, spread
from emodels_pipeline.wrappers.dom.cuts import WHOLE, Cut, cuts_for
from emodels_pipeline.wrappers.dom.places import DomSample
from emodels_pipeline.wrappers.dom.routes import DomRoute
from emodels_pipeline.wrappers.dom.rules import Rule, is_numeric
from emodels_pipeline.wrappers.dom.struck import StruckText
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
    def merit(self) -> float:
        return fmean(self.scores) - _RISK * self.cost


class Judge:
    """Tries routes on the samples. Those at the indexes `teachers` propose cuts, and say whether a number is struck."""

    def __init__(self, shape: Shape, samples: Sequence[DomSample], teachers: Sequence[int]) -> None:
        self.shape, self.samples, self.teachers = shape, samples, spread(teachers, 3)
        self.labels = [sample.labels for sample in samples]
        self.struck = _struck(shape, [samples[at] for at in teachers])
        self.cuts: dict[object, Cut] = {}

    def try_route(self, route: DomRoute) -> DomTrial | None:
        is_visible = route.basis not in ("json-ld", "script") and not route.select.rpartition("/")[2].startswith("@")
        try:
            rule = Rule(basis=route.basis, select=route.select, struck=self.struck if is_visible else None)
        except ValueError:  # It is past the limits on a stored XPath.
            return None
        selected = [[*islice(rule.texts(sample.scope), 2 * len(sample.labels) + 4)] for sample in self.samples]
        cost, basis = route.cost, route.basis
        if not self.shape.is_list:
            # A rule that selects several different texts, and takes the first, is in truth counting.
            if (several := max(len({hit.text for hit in texts}) for texts in selected)) > 1:
                cost += 0.3 + 0.15 * several
                basis = "position" if basis in ("attribute", "tag") else basis
            selected = [texts[:1] for texts in selected]
        key = (rule.is_stated, *(tuple(hit.text for hit in texts) for texts in selected))
        if key not in self.cuts:
            self.cuts[key] = self._best_cut(rule, selected)
        rule = rule.model_copy(update={"basis": basis, "cut": self.cuts[key]})
        answers = [rule.hits(sample.scope, self.shape) for sample in self.samples]
        return DomTrial(rule, cost + rule.cut.cost, answers, [*map(_score, self.labels, answers)])

    def _best_cut(self, rule: Rule, selected: list[list[Hit]]) -> Cut:
        def merit(cut: Cut, to_beat: float) -> float:
            """Stop as soon as the samples that are left cannot make up for the others."""
            trying, most = rule.model_copy(update={"cut": cut}), perfect - _RISK * cut.cost
            for sample, labels, texts in zip(self.samples, self.labels, selected, strict=True):
                if most <= to_beat:
                    break
                most += (_score(labels, trying.hits(sample.scope, self.shape, texts)) - bool(texts and labels)) / count
            return most

        count = len(selected)
        perfect = sum(bool(texts and labels) for texts, labels in zip(selected, self.labels, strict=True)) / count
        best, best_merit = WHOLE, merit(WHOLE, -1)
        if best_merit < perfect:
            cuts = dict.fromkeys(cut for at in self.teachers for cut in self._propose_cuts(at, selected[at]))
            for cut in sorted(cuts, key=lambda cut: cut.cost)[:_MAX_CUTS]:
                if (own := merit(cut, best_merit)) > best_merit:
                    best, best_merit = cut, own
        return best

    def _propose_cuts(self, at: int, texts: list[Hit]) -> Iterator[Cut]:
        for hit in texts[:3]:
            haystack = Haystack(hit.text, self.samples[at].scope.document)
            found = [haystack.find(label, self.shape.each.field) for label in self.labels[at][:50]]
            for place in [place for places in found for place in places][:3]:
                yield from cuts_for(hit.text, [place])
            # A list may be all in one text, each value after the one before.
            run: list[Slice] = []
            for places in found:
                run += islice((place for place in places if not run or place[0] > run[-1][1]), 1)
            if len(run) == len(found) > 1:
                yield from cuts_for(hit.text, run)


def _struck(shape: Shape, samples: Sequence[DomSample]) -> bool | None:
    """Tell whether a number is struck out where the pages show it, if that is the same on all of them."""
    states = set()
    for sample in samples:
        if not isinstance(sample.label, str) or not is_numeric(sample.label):
            return None
        shown = [cast(Node, place.holder) for place in sample.places((), sample.label, shape) if place.shown]
        states |= {sample.scope.document.derived(StruckText).is_struck(element_of(node)) for node in shown[:1]}
    return states.pop() if len(states) == 1 else None


def _score(labels: list[str], hits: list[Hit]) -> float:
    if not hits or not labels:
        return _UNWANTED * bool(hits)
    if len(labels) == len(hits) == 1:
        return _closeness(labels[0], hits[0].value) or _WRONG
    expected, given = Counter(labels), Counter(hit.value for hit in hits)
    respelled = sum(map(_closeness, (expected - given).elements(), (given - expected).elements()))
    return 2 * ((expected & given).total() + respelled) / (len(labels) + len(hits)) or _WRONG


def _closeness(label: str, value: str) -> float:
    """Return 1 for the same value, less for another spelling of it, and 0 for another value."""
    if label == value:
        return 1.0
    if PLAIN_NUMBER.fullmatch(label) and PLAIN_NUMBER.fullmatch(value):
        return 0.7 * (Decimal(label) == Decimal(value))
    # A value that is far longer or shorter than the label is not worth comparing.
    return 0.7 * (abs(len(label) - len(value)) <= 8 + len(label) // 2 and answer_key(label) == answer_key(value))
