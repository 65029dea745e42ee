"""Learning `dom` rules: propose routes to wherever the examples stand, try them on all, and keep the best few."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from lxml.html import HtmlElement

from emodels_pipeline.wrappers.contract import Hit, spread
from emodels_pipeline.wrappers.dom.places import DomSample, PageIndex
from emodels_pipeline.wrappers.dom.routes import DomRoute, DomRouter
from emodels_pipeline.wrappers.dom.rules import DomRules, Expectation, is_numeric
from emodels_pipeline.wrappers.dom.struck import StruckText
from emodels_pipeline.wrappers.dom.trials import DomTrial, Judge
from emodels_pipeline.wrappers.nodes import element_of, text_before
from emodels_pipeline.wrappers.shapes import Shape, addressed

_MAX_RULES = 5
_MAX_SAMPLES = 60
_MAX_PROPOSERS = 8
_MAX_PLACES = 24
_MAX_ROUTES = 40  # For each basis.
_MAX_LAYOUTS = 3
_MAX_RIVALS = 40
_MAX_SPARE_COST = 5


def learn_values(name: str, shape: Shape, samples: Sequence[DomSample]) -> DomRules | None:
    """Learn a value or a list of values. Return None if no rule does more good than harm."""
    samples = _balanced(samples)
    chosen: list[DomTrial] = []
    rules = None
    unread = [at for at, sample in enumerate(samples) if sample.label]
    # Each round after the first is for pages of another layout, on which the rules so far find nothing.
    for _ in range(_MAX_LAYOUTS):
        trials = _trials(name, shape, samples, unread)
        if chosen:
            trials = [trial for trial in trials if min(trial.scores) >= 0]
        if not trials:
            break
        chosen += _choose(trials, 2 if chosen else _MAX_RULES)
        rules = DomRules(kind="dom", rules=tuple(trial.rule for trial in chosen), expect=_expect(chosen, samples))
        unread = [at for at in unread if not rules.vote(trial.answers[at] for trial in chosen)]
        if not unread:
            break
    return rules


def _balanced(samples: Sequence[DomSample]) -> list[DomSample]:
    """Keep few enough samples to try rules on, with room for the rarer of those with and without a value."""
    with_value = [sample for sample in samples if sample.label]
    without = [sample for sample in samples if not sample.label]
    rare, common = sorted((with_value, without), key=len)
    kept = spread(rare, _MAX_SAMPLES // 2)
    return kept + spread(common, _MAX_SAMPLES - len(kept))


def _trials(name: str, shape: Shape, samples: Sequence[DomSample], unread: Sequence[int]) -> list[DomTrial]:
    """Try on all samples the routes to the values of those `unread`, and keep those that do more good than harm."""
    proposers = [samples[at] for at in spread(unread, _MAX_PROPOSERS)]
    routes = propose(_routes(name, shape, sample, len(samples) > 1) for sample in proposers)
    judge = Judge(shape, samples, unread, _struck(shape, proposers))
    return [trial for trial in map(judge.try_route, routes) if trial and sum(trial.scores) > 0]


def _struck(shape: Shape, samples: Sequence[DomSample]) -> bool | None:
    """Tell whether a number is struck out where the pages show it, if that is the same on all of them."""
    states = set()
    for sample in samples:
        if not isinstance(sample.label, str) or not is_numeric(sample.label):
            return None
        shown = (place.node for place in sample.places((), sample.label, shape) if place.shown)
        is_struck = sample.scope.document.derived(StruckText).is_struck
        states |= {is_struck(element_of(node)) for node in islice(shown, 1) if node is not None}
    return states.pop() if len(states) == 1 else None


def propose(proposals: Iterable[Iterable[DomRoute]]) -> list[DomRoute]:
    """Given each sample's routes, return for each basis those that most samples propose, then the cheapest."""
    votes: Counter[str] = Counter()
    dearest: dict[str, DomRoute] = {}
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


def _routes(name: str, shape: Shape, sample: DomSample, repeated: bool) -> Iterator[DomRoute]:
    router = DomRouter(sample.scope, name, sample.labels[:50], many=shape.is_list, repeated=repeated)
    labels = spread([*addressed(sample.label)], 3)
    for address, label in labels:
        for place in sample.places(address, label, shape.each)[: _MAX_PLACES // len(labels)]:
            yield from router.routes(place)


def _choose(trials: list[DomTrial], limit: int) -> list[DomTrial]:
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
    beside: dict[str, DomTrial] = {best.rule.basis: best}
    elsewhere: dict[object, DomTrial] = {}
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


def _expect(chosen: list[DomTrial], samples: Sequence[DomSample]) -> Expectation:
    values = [hit.value for trial in chosen for hits in trial.right_answers for hit in hits]
    numeric = set(map(is_numeric, values))
    return Expectation(
        numeric=numeric.pop() if len(numeric) == 1 else None,
        shortest=min(map(len, values)),
        longest=max(map(len, values)),
        rivals=_rivals(chosen, samples),
    )


def _rivals(chosen: list[DomTrial], samples: Sequence[DomSample]) -> tuple[str, ...]:
    """Return the texts that are set like the value's caption, in the same table or list."""
    captioned = next((trial for trial in chosen if trial.rule.basis == "caption"), None)
    if captioned is None:
        return ()
    rivals: Counter[str] = Counter()
    for sample, hits in zip(samples, captioned.answers, strict=True):
        if hits and hits[0].node is not None:
            rivals.update(sample.scope.document.derived(PageIndex).set_like_caption_of(hits[0].node))
    own = [hits[0] for trial in chosen for hits in trial.right_answers]
    allowed = {hit.text for hit in own} | {text_before(hit.node) for hit in own if hit.node is not None}
    return tuple(sorted([text for text, _ in rivals.most_common() if text not in allowed][:_MAX_RIVALS]))
