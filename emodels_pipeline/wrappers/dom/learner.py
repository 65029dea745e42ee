"""Learning `dom` rules: propose routes to wherever the examples stand, try them on all, and keep the best few."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from lxml.html import HtmlElement

from emodels_pipeline.document.align import Slice
from emodels_pipeline.wrappers.contract import Hit, spread
from emodels_pipeline.wrappers.dom.cuts import WHOLE, Cut, cuts_for
from emodels_pipeline.wrappers.dom.places import PageIndex
from emodels_pipeline.wrappers.dom.routes import Route, Router
from emodels_pipeline.wrappers.dom.rules import DomRules, Expectation, Rule, is_numeric
from emodels_pipeline.wrappers.dom.samples import Sample
from emodels_pipeline.wrappers.dom.struck import is_struck
from emodels_pipeline.wrappers.haystack import Haystack, closeness
from emodels_pipeline.wrappers.nodes import element_of, text_before
from emodels_pipeline.wrappers.shapes import Shape, addressed

MAX_RULES = 5
_MAX_SAMPLES = 120
_MAX_PROPOSERS = 8
_MAX_PLACES = 24
_MAX_ROUTES = 40  # For each basis.
_MAX_CUTS = 400
_MAX_LAYOUTS = 3
_MAX_RIVALS = 40
_MAX_SPARE_COST = 5
# A right value scores 1. Labels are sometimes wrong, and nulls most often, so to differ from one costs less.
_WRONG, _UNWANTED = -0.15, -0.4
_RISK = 0.04


class Trial(NamedTuple):
    """A rule, and its answer and score on each sample."""

    rule: Rule
    cost: float
    answers: list[list[Hit]]
    scores: list[float]

    @property
    def fit(self) -> float:
        return sum(self.scores) / len(self.scores)

    @property
    def right_answers(self) -> list[list[Hit]]:
        return [hits for hits, score in zip(self.answers, self.scores, strict=True) if score > 0]

    @property
    def merit(self) -> float:
        return self.fit - _RISK * self.cost


def learn_values(name: str, shape: Shape, samples: Sequence[Sample]) -> DomRules | None:
    """Learn a value or a list of values. Return None if no rule does more good than harm."""
    rare, common = sorted(([s for s in samples if s.label], [s for s in samples if not s.label]), key=len)
    samples = spread(rare, _MAX_SAMPLES // 2)
    samples += spread(common, _MAX_SAMPLES - len(samples))
    chosen: list[Trial] = []
    rules = None
    unread = [at for at, sample in enumerate(samples) if sample.label]
    # Each round after the first is for pages of another layout, on which the rules so far find nothing.
    for _ in range(_MAX_LAYOUTS):
        routes = propose(_routes(name, shape, samples[at], len(samples) > 1) for at in spread(unread, _MAX_PROPOSERS))
        judge = _Judge(shape, samples, unread, _struck(shape, [samples[at] for at in spread(unread, _MAX_PROPOSERS)]))
        trials = [trial for route in routes if (trial := judge.try_route(route)) and sum(trial.scores) > 0]
        if chosen:
            trials = [trial for trial in trials if min(trial.scores) >= 0]
        if not trials:
            break
        chosen += _choose(trials, 2 if chosen else MAX_RULES)
        rules = DomRules(kind="dom", rules=tuple(trial.rule for trial in chosen), expect=_expect(chosen, samples))
        if not (unread := [at for at in unread if not rules.vote(trial.answers[at] for trial in chosen)]):
            break
    return rules


def _struck(shape: Shape, samples: Sequence[Sample]) -> bool | None:
    """Tell whether a number is struck out where the pages show it, if that is the same on all of them."""
    states = set()
    for sample in samples:
        if not isinstance(sample.label, str) or not is_numeric(sample.label):
            return None
        shown = (place.node for place in sample.places((), sample.label, shape) if place.shown)
        states |= {is_struck(element_of(node)) for node in islice(shown, 1) if node is not None}
    return states.pop() if len(states) == 1 else None


def propose(proposals: Iterable[Iterable[Route]]) -> list[Route]:
    """Given each sample's routes, return for each basis those that most samples propose, then the cheapest."""
    votes: Counter[str] = Counter()
    dearest: dict[str, Route] = {}
    for routes in proposals:
        own = {route.select: route for route in sorted(routes, key=lambda route: -route.cost)}
        votes.update(own.keys())
        for select, route in own.items():
            known = dearest.setdefault(select, route)
            # A step that needs no index on one page may have rivals on another, so the dearer view is the truer.
            dearest[select] = max(known, route, key=lambda route: route.cost)
    taken: Counter[str] = Counter()
    kept = []
    for route in sorted(dearest.values(), key=lambda route: (-votes[route.select], route.cost, route.select)):
        taken[route.basis] += 1
        kept += [route] if taken[route.basis] <= _MAX_ROUTES else []
    return kept


def _routes(name: str, shape: Shape, sample: Sample, repeated: bool) -> Iterator[Route]:
    router = Router(sample.scope, name, sample.labels[:50], many=shape.is_list, repeated=repeated)
    labels = spread([*addressed(sample.label)], 3)
    for address, label in labels:
        for place in sample.places(address, label, shape.each)[: _MAX_PLACES // len(labels)]:
            yield from router.routes(place)


class _Judge:
    """Tries routes on the samples. Cuts are proposed by those at the indexes `teachers`."""

    def __init__(self, shape: Shape, samples: Sequence[Sample], teachers: Sequence[int], struck: bool | None) -> None:
        self.struck = struck
        self.shape, self.samples, self.teachers = shape, samples, spread(teachers, 3)
        self.labels = [sample.labels for sample in samples]
        self.cuts: dict[object, Cut] = {}

    def try_route(self, route: Route) -> Trial | None:
        try:
            rule = Rule(basis=route.basis, select=route.select, struck=self.struck if route.is_visible else None)
        except ValueError:  # It is past the limits on a stored XPath.
            return None
        selected = [
            tuple(text.text for text in islice(rule.texts(sample.scope), 2 * len(labels) + 4))
            for sample, labels in zip(self.samples, self.labels, strict=True)
        ]
        cost = route.cost
        if not self.shape.is_list:
            # A rule that selects several different texts, and takes the first, is in truth counting.
            if (several := max(len(set(texts)) for texts in selected)) > 1:
                cost += 0.3 + 0.15 * several
                rule = (
                    rule
                    if rule.basis in ("caption", "json-ld", "script")
                    else rule.model_copy(update={"basis": "position"})
                )
            selected = [texts[:1] for texts in selected]
        key = (rule.is_stated, *selected)
        if key not in self.cuts:
            self.cuts[key] = self._best_cut(selected, rule.is_stated)
        rule = rule.model_copy(update={"cut": self.cuts[key]})
        answers = [rule.hits(sample.scope, self.shape) for sample in self.samples]
        scores = [
            _score(labels, [hit.value for hit in hits]) for labels, hits in zip(self.labels, answers, strict=True)
        ]
        return Trial(rule, cost + rule.cut.cost, answers, scores)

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
            values = (self.shape.each.spell(piece, sample.scope.view.document, stated=stated) for piece in pieces)
            total += _score(labels, [value for value in values if value])
            if total + len(selected) - done <= to_beat * len(selected):
                break
        return total / len(selected)

    def _propose_cuts(self, at: int, texts: tuple[str, ...]) -> Iterator[Cut]:
        labels = self.labels[at]
        for text in texts[:3]:
            haystack = Haystack(text, self.samples[at].scope.view.document)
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


def _choose(trials: list[Trial], limit: int) -> list[Trial]:
    """Return the best rule, then one of each other basis to the same place, then one to each other place."""
    best, *others = sorted(trials, key=lambda trial: (-trial.merit, trial.rule.select))
    witness = max(range(len(best.scores)), key=best.scores.__getitem__)
    spares = [
        trial
        for trial in others
        if trial.cost + 3 * trial.rule.cut.cost <= best.cost + 3 * best.rule.cut.cost + _MAX_SPARE_COST
        # Scripts take longer to read than the rest of a page.
        and (trial.rule.basis != "script" or best.rule.basis == "script")
        and all(own >= other - 0.02 for own, other in zip(trial.scores, best.scores, strict=True))
    ]
    # Classes are renamed all at once, so a rule by position is independent only if it needs none.
    spares.sort(key=lambda trial: trial.rule.basis == "position" and "@class" in trial.rule.select)
    beside: dict[str, Trial] = {best.rule.basis: best}
    elsewhere: dict[object, Trial] = {}
    for trial in spares:
        if (place := _other_place(trial.answers[witness][0], best.answers[witness][0])) is None:
            beside.setdefault(trial.rule.basis, trial)
        else:
            elsewhere.setdefault(place, trial)
    return [*beside.values(), *elsewhere.values()][:limit]


def _other_place(hit: Hit, main: Hit) -> object:
    """Name the place of a value, or return None if it is that of the main one, give or take a tag around it."""
    here, there = (one.path if one.node is None else element_of(one.node) for one in (hit, main))
    if isinstance(here, HtmlElement) and isinstance(there, HtmlElement):
        return None if here is there or here in there.iterancestors() or there in here.iterancestors() else here
    return None if here == there else here


def _expect(chosen: list[Trial], samples: Sequence[Sample]) -> Expectation:
    values = [hit.value for trial in chosen for hits in trial.right_answers for hit in hits]
    numeric = set(map(is_numeric, values))
    return Expectation(
        numeric=numeric.pop() if len(numeric) == 1 else None,
        shortest=min(map(len, values)),
        longest=max(map(len, values)),
        rivals=_rivals(chosen, samples),
    )


def _rivals(chosen: list[Trial], samples: Sequence[Sample]) -> tuple[str, ...]:
    """Return the texts that are set like the value's caption, in the same table or list."""
    captioned = next((trial for trial in chosen if trial.rule.basis == "caption"), None)
    if captioned is None:
        return ()
    rivals: Counter[str] = Counter()
    for sample, hits in zip(samples, captioned.answers, strict=True):
        if hits and hits[0].node is not None:
            rivals.update(sample.scope.view.derive(PageIndex).set_like_caption_of(hits[0].node))
    own = [hits[0] for trial in chosen for hits in trial.right_answers]
    allowed = {hit.text for hit in own} | {text_before(hit.node) for hit in own if hit.node is not None}
    return tuple(sorted([text for text, _ in rivals.most_common() if text not in allowed][:_MAX_RIVALS]))
