"""Learning `dom` rules: propose routes to wherever the examples stand, try them on all, and keep the best few."""

from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from statistics import fmean
from typing import NamedTuple, cast

from emodels_pipeline.document import Document
from emodels_pipeline.document.align import Slice
from emodels_pipeline.document.nested import addressed
from emodels_pipeline.document.nodes import Node, element_of, lineage, text_before, visible_nodes
from emodels_pipeline.document.values import PLAIN_NUMBER
from emodels_pipeline.fields.locator import Haystack
from emodels_pipeline.metrics import Counts, answer_key
from emodels_pipeline.wrappers.contract import FieldExample, FitError, Hit, spread
from emodels_pipeline.wrappers.dom.cuts import WHOLE, Cut, cuts_for
from emodels_pipeline.wrappers.dom.places import DomSample
from emodels_pipeline.wrappers.dom.routes import DomRoute, DomRouter, most_proposed
from emodels_pipeline.wrappers.dom.rows import row_choices
from emodels_pipeline.wrappers.dom.rules import DomRules, Expectation, Rule, is_numeric
from emodels_pipeline.wrappers.dom.scope import DomScope
from emodels_pipeline.wrappers.dom.struck import StruckText
from emodels_pipeline.wrappers.shapes import EACH, Shape

_MAX_RULES = 5
_MAX_SAMPLES = 60
_MAX_PROPOSERS = 8
_MAX_PLACES = 24
_MAX_LAYOUTS = 3
_MAX_RIVALS = 40
_MAX_SPARE_COST = 5
_NEAR = 24
_MAX_CUTS = 400
# A right value scores 1. Labels are sometimes wrong, and nulls most often, so to differ from one costs less.
_WRONG, _UNWANTED = -0.15, -0.4
_RISK = 0.04


class _Trial(NamedTuple):
    """A rule, and its answer and score on each sample."""

    rule: Rule
    cost: float
    answers: list[list[Hit]]
    scores: list[float]


def learn_dom(name: str, shape: Shape, examples: Sequence[FieldExample]) -> DomRules:
    samples = [DomSample(DomScope(example.document), example.label, example.spans) for example in examples]
    rules = _learn_rows(name, shape, samples, partial=True) if examples[0].partial else None
    if (rules := rules or _learn(name, shape, samples)) is None:
        raise FitError(next(example for example in examples if example.label), "no rule leads to the labelled values")
    return rules


def _learn(name: str, shape: Shape, samples: Sequence[DomSample]) -> DomRules | None:
    """Learn a record field by field, and a list of records by first finding its rows."""
    if not any(sample.label for sample in samples):
        return None
    if shape.type != "record":
        return _learn_rows(name, shape, samples) if shape.each.parts else _learn_values(name, shape, samples)
    parts = {}
    for key, part in shape.parts.items():
        inside = [one.part(key, one.label.get(key) if isinstance(one.label, dict) else None) for one in samples]
        if rules := _learn(key, part, inside):
            parts[key] = rules
    return DomRules(kind="dom", parts=parts) if parts else None


def _learn_rows(name: str, shape: Shape, samples: Sequence[DomSample], *, partial: bool = False) -> DomRules | None:
    """Take the first choice of rows, unless a later one gives more of the labelled values."""
    best, best_score = None, -1.0
    for rows, records in row_choices(name, shape, samples, partial=partial):
        if (each := _learn(name, shape.each, records)) is None:
            continue
        rules, counts = rows.model_copy(update={"parts": {EACH: each}}), Counts()
        for sample in samples:
            values = Counter(hit.value for _, hit in addressed(rules.read_in(sample.scope, shape)))
            counts += Counts((values & Counter(sample.labels)).total(), values.total(), len(sample.labels))
        if (score := counts.recall if partial else counts.f1) > best_score:
            best, best_score = rules, score
        if best_score == 1:
            break
    return best


def _learn_values(name: str, shape: Shape, samples: Sequence[DomSample]) -> DomRules | None:
    """Learn a value or a list of values. Return None if no rule does more good than harm."""
    # Few enough samples are kept to try rules on, with room for the rarer of those with and without a value.
    rare, common = sorted(([one for one in samples if one.label], [one for one in samples if not one.label]), key=len)
    samples = spread(rare, _MAX_SAMPLES // 2) + spread(common, _MAX_SAMPLES - min(len(rare), _MAX_SAMPLES // 2))
    chosen: list[_Trial] = []
    rules, unread = None, [at for at, sample in enumerate(samples) if sample.label]
    # Each round after the first is for pages of another layout, on which the rules so far find nothing.
    for _ in range(_MAX_LAYOUTS):
        teachers = spread(unread, _MAX_PROPOSERS)
        routes = most_proposed(_routes(name, shape, samples[at], alone=len(samples) == 1) for at in teachers)
        trials = filter(None, map(_Judge(shape, samples, teachers).try_route, routes))
        good = [trial for trial in trials if sum(trial.scores) > 0 and (not chosen or min(trial.scores) >= 0)]
        if not good:
            break
        chosen += _choose(good)[: 2 if chosen else _MAX_RULES]
        rules = DomRules(kind="dom", rules=tuple(trial.rule for trial in chosen), expect=_expect(chosen, samples))
        unread = [at for at in unread if not rules.vote(trial.answers[at] for trial in chosen)]
    return rules


def _routes(name: str, shape: Shape, sample: DomSample, *, alone: bool) -> Iterator[DomRoute]:
    router = DomRouter(sample, name, many=shape.is_list, alone=alone)
    labels = spread([*addressed(sample.label)], 3)
    for address, label in labels:
        for place in sample.places(address, label, shape.each)[: _MAX_PLACES // len(labels)]:
            yield from router.routes(place)


def _choose(trials: list[_Trial]) -> list[_Trial]:
    """Return the best rule, then one of each other basis to the same place, then one to each other place."""
    best, *others = sorted(trials, key=lambda trial: (_RISK * trial.cost - fmean(trial.scores), trial.rule.select))
    # Classes are renamed all at once, so a rule by position is independent only if it needs none.
    others.sort(key=lambda trial: trial.rule.basis == "position" and "@class" in trial.rule.select)
    sample = best.scores.index(max(best.scores))
    beside: dict[str, _Trial] = {best.rule.basis: best}
    elsewhere: dict[object, _Trial] = {}
    for trial in others:
        is_cheap = trial.cost + 3 * trial.rule.cut.cost <= best.cost + 3 * best.rule.cut.cost + _MAX_SPARE_COST
        # Scripts take longer to read than the rest of a page.
        is_quick = trial.rule.basis != "script" or best.rule.basis == "script"
        is_as_good = all(own >= other - 0.02 for own, other in zip(trial.scores, best.scores, strict=True))
        if is_cheap and is_quick and is_as_good:
            here, there = trial.answers[sample][0], best.answers[sample][0]
            if here.place in _around(there) or there.place in _around(here):
                beside.setdefault(trial.rule.basis, trial)
            else:
                elsewhere.setdefault(here.place, trial)
    return [*beside.values(), *elsewhere.values()]


def _around(hit: Hit) -> Sequence[object]:
    return [hit.path] if hit.node is None else lineage(element_of(hit.node))


def _expect(chosen: list[_Trial], samples: Sequence[DomSample]) -> Expectation:
    right = [hits for trial in chosen for hits, score in zip(trial.answers, trial.scores, strict=True) if score > 0]
    values = [hit.value for hits in right for hit in hits]
    numeric = set(map(is_numeric, values))
    rivals: Counter[str] = Counter()
    captioned = next((trial.answers for trial in chosen if trial.rule.basis == "caption"), [])
    for sample, hits in zip(samples, captioned, strict=False):
        rivals.update(_set_like_caption(sample.scope.document, hits[0].node) if hits else ())
    own = {hits[0].text for hits in right} | {text_before(hits[0].node) for hits in right if hits[0].node is not None}
    return Expectation(
        numeric=numeric.pop() if len(numeric) == 1 else None,
        shortest=min(map(len, values)),
        longest=max(map(len, values)),
        rivals=tuple(sorted([text for text, _ in rivals.most_common() if text not in own][:_MAX_RIVALS])),
    )


def _set_like_caption(document: Document, node: Node | None) -> list[str]:
    """Return the short texts near a node that have the same tag, class and depth as the text before it."""

    def setting(index: int) -> list[object]:
        element, text = document.nodes[index].element, document.nodes[index].text
        return [element.get("class"), text[-1] in ":：", *(around.tag for around in lineage(element))]

    own = () if node is None else visible_nodes(document, node)
    # Where captions and values are set alike, no text can be told for a caption.
    if not own or own[0] == 0 or (model := setting(own[0] - 1)) == setting(own[0]):
        return []
    near = range(max(own[0] - 1 - _NEAR, 0), min(own[0] - 1 + _NEAR, len(document.nodes)))
    return [document.nodes[at].text for at in near if len(document.nodes[at].text) <= 40 and setting(at) == model]


class _Judge:
    """Tries routes on the samples. Those at the indexes `teachers` propose cuts, and say whether a number is struck."""

    def __init__(self, shape: Shape, samples: Sequence[DomSample], teachers: Sequence[int]) -> None:
        self.shape, self.samples, self.teachers = shape, samples, spread(teachers, 3)
        self.labels = [sample.labels for sample in samples]
        self.struck = _struck(shape, [samples[at] for at in teachers])
        self.cuts: dict[object, Cut] = {}

    def try_route(self, route: DomRoute) -> _Trial | None:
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
        return _Trial(rule, cost + rule.cut.cost, answers, [*map(_score, self.labels, answers)])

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
                if perfect - _RISK * cut.cost > best_merit and (own := merit(cut, best_merit)) > best_merit:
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
    given, expected = Counter(hit.value for hit in hits), Counter(labels)
    longest = 8 + 1.5 * max(map(len, labels))
    # Another spelling counts for less. A value that is far longer than the labels is not worth comparing.
    others = (value for value in (given - expected).elements() if len(value) <= longest)
    respelled = Counter(map(_key, others)) & Counter(map(_key, (expected - given).elements()))
    return 2 * ((expected & given).total() + 0.7 * respelled.total()) / (len(labels) + len(hits)) or _WRONG


@lru_cache(maxsize=4096)
def _key(value: str) -> object:
    return Decimal(value) if PLAIN_NUMBER.fullmatch(value) else answer_key(value)
