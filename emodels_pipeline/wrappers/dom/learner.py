"""Learning `dom` rules: propose routes to wherever the examples stand, try them on all, and keep the best few."""

from collections import Counter
from collections.abc import Iterator, Sequence

from lxml.html import HtmlElement

from emodels_pipeline.document import Document
from emodels_pipeline.document.nodes import Node, lineage, text_before, visible_nodes
from emodels_pipeline.metrics import Counts
from emodels_pipeline.wrappers.contract import FieldExample, FitError, hits_in, spread
from emodels_pipeline.wrappers.dom.places import DomSample
from emodels_pipeline.wrappers.dom.routes import DomRoute, DomRouter, most_proposed
from emodels_pipeline.wrappers.dom.rows import row_choices
from emodels_pipeline.wrappers.dom.rules import DomRules, Expectation, is_numeric
from emodels_pipeline.wrappers.dom.scope import DomScope
from emodels_pipeline.wrappers.dom.trials import DomTrial, Judge
from emodels_pipeline.wrappers.shapes import EACH, Shape, addressed

_MAX_RULES = 5
_MAX_SAMPLES = 60
_MAX_PROPOSERS = 8
_MAX_PLACES = 24
_MAX_LAYOUTS = 3
_MAX_RIVALS = 40
_MAX_SPARE_COST = 5
_NEAR = 24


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
            values = Counter(hit.value for hit in hits_in(rules.read_in(sample.scope, shape)))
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
    chosen: list[DomTrial] = []
    rules, unread = None, [at for at, sample in enumerate(samples) if sample.label]
    # Each round after the first is for pages of another layout, on which the rules so far find nothing.
    for _ in range(_MAX_LAYOUTS):
        teachers = spread(unread, _MAX_PROPOSERS)
        routes = most_proposed(_routes(name, shape, samples[at], alone=len(samples) == 1) for at in teachers)
        trials = filter(None, map(Judge(shape, samples, teachers).try_route, routes))
        if not (
            good := [trial for trial in trials if sum(trial.scores) > 0 and (not chosen or min(trial.scores) >= 0)]
        ):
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


def _choose(trials: list[DomTrial]) -> list[DomTrial]:
    """Return the best rule, then one of each other basis to the same place, then one to each other place."""
    best, *others = sorted(trials, key=lambda trial: (-trial.merit, trial.rule.select))
    sample = best.scores.index(max(best.scores))
    beside: dict[str, DomTrial] = {best.rule.basis: best}
    elsewhere: dict[object, DomTrial] = {}
    for trial in others:
        is_cheap = trial.cost + 3 * trial.rule.cut.cost <= best.cost + 3 * best.rule.cut.cost + _MAX_SPARE_COST
        # Scripts take longer to read than the rest of a page.
        is_quick = trial.rule.basis != "script" or best.rule.basis == "script"
        if (
            is_cheap
            and is_quick
            and all(own >= other - 0.02 for own, other in zip(trial.scores, best.scores, strict=True))
        ):
            if _are_one_place(place := trial.answers[sample][0].place, best.answers[sample][0].place):
                beside.setdefault(trial.rule.basis, trial)
            else:
                elsewhere.setdefault(place, trial)
    return [*beside.values(), *elsewhere.values()]


def _are_one_place(here: object, there: object) -> bool:
    if isinstance(here, HtmlElement) and isinstance(there, HtmlElement):
        return here in lineage(there) or there in lineage(here)
    return here == there


def _expect(chosen: list[DomTrial], samples: Sequence[DomSample]) -> Expectation:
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
