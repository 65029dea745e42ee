"""Weighing what a field's role knows about each value, its named cues, together with the ranker's opinion of it."""

import math
from bisect import bisect_right
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from emodels_pipeline.document import Document
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.table import Numbers
from emodels_pipeline.fields.article import WIDER_ROLES, value_cues
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.layout import Layout, layout_of
from emodels_pipeline.fields.registry import ROLES
from emodels_pipeline.fields.type import Cues, Role, Support, score
from emodels_pipeline.models.keys import label_key, text_hash
from emodels_pipeline.models.odds import Choices, softmax
from emodels_pipeline.models.options import Option, with_probabilities
from emodels_pipeline.models.ranking.ranker import Features, Ranker

# Every role's options have these two cues: the ranker's log odds, and whether it chose from a menu or a teaser.
RANKER, ASIDE = "ranker", "ranker_aside"
_ASIDE_PRIOR = -2.0
# Where trees have learned a role's cues, their log odds are a value's only cue.
LEARNED = "learned"
_MAX_OPTIONS = 12
_MAX_VALUES = 100
# Beyond its best few, a role's values are so many that together they would outweigh a good one.
_MAX_UNRANKED = 4
# The ranker's log odds count within these bounds. It may not have seen a value at all, as one in a script.
_LOWEST, _HIGHEST = -4.0, 8.0
# How many sites' worth of trust the prior gets: in the ranker's weight, in all cues together, and in each cue.
_RANKER_L2_PENALTY, _SCALE_L2_PENALTY, _CUE_L2_PENALTY = 3.0, 3.0, 4.0


class Cued(NamedTuple):
    option: Option
    cues: Cues


class RoleValues(NamedTuple):
    """The values that a role finds on one page, by their keys in that role, best first.

    `aside` has the offsets at which the text passes into menus and teasers, and out again.
    """

    role: str
    url: str
    locale: str
    values: dict[Hashable, Cued]
    aside: Sequence[int]

    def parsed(self, text: str) -> str | None:
        return ROLES[self.role][1].parse(" ".join(text.split()), self.url, self.locale)

    def value_around(self, part: Mention) -> Cued | None:
        """Return the value that a mention is a large part of, if the role's values may be trimmed."""
        if not (part.place and ROLES[self.role][0].may_be_trimmed):
            return None
        for value in self.values.values():
            start, end = value.option.mention.place or (0, 0)
            if start <= part.place[0] and part.place[1] <= end and 3 * (part.place[1] - part.place[0]) > end - start:
                return value
        return None

    def key_of(self, text: str) -> Hashable:
        return ROLES[self.role][0].key(value) if (value := self.parsed(text)) else None


def with_ranker(weights: Cues, ranker: float) -> dict[str, float]:
    """Return a role's weights together with the ranker's."""
    return {ASIDE: _ASIDE_PRIOR, **weights, RANKER: ranker}


def role_values(
    document: Document, role: str, field: Field, visible_only: bool, trees: Ranker | None = None
) -> RoleValues:
    layout = layout_of(document, visible_only)
    found = RoleValues(role, document.url, document.locale, {}, layout.aside_bounds)
    if trees:
        supports, features = learned_features(layout, WIDER_ROLES[role])
        scores = dict(zip(supports, trees.scores(features).tolist(), strict=True))
    else:
        supports = ROLES[role][0].supports(layout)
        scores = {key: score(support.cues, ROLES[role][0].prior) for key, support in supports.items()}
    for key in sorted(scores, key=lambda key: -scores[key])[: _MAX_OPTIONS if trees else _MAX_VALUES]:
        if normalised := _normalised(document, supports[key].mention, field, found):
            cues = {LEARNED: scores[key]} if trees else supports[key].cues
            found.values[key] = Cued(_option(supports[key], normalised, field), cues)
    return found


def learned_features(layout: Layout, role: Role) -> tuple[dict[Hashable, Support], Features]:
    """Return a role's values, and their features: their cues, and what the prior makes of those."""
    supports = role.supports(layout)
    described = value_cues(layout, role, [support.mention.value for support in supports.values()])
    pairs = zip(supports.values(), described, strict=True)
    return supports, Features.of_cues([{**s.cues, **own, "prior": score(s.cues, role.prior)} for s, own in pairs])


def _normalised(document: Document, mention: Mention, field: Field, found: RoleValues) -> str | None:
    """A field with no type keeps the page's spelling, where that alone says the same."""
    written = document.text[slice(*mention.place)] if mention.place else mention.text
    if field.normalised or field.meanings or found.parsed(written) != mention.value:
        return field.normalise_stated(mention.value, found.url, found.locale)
    return field.normalise(written, found.url, found.locale)


def _option(support: Support, normalised: str, field: Field) -> Option:
    """A value that the ranker did not see stands, for the vote, where the same sources found one."""
    sources = " ".join(sorted({name.partition(".")[0] for name in support.cues}))
    start = support.mention.place[0] if support.mention.place else -1
    return Option(
        label_key(normalised, field), 0, support.mention, ((text_hash(sources),),), normalised, order=(start, 0)
    )


def with_cues(ranked: Sequence[Option], found: RoleValues) -> list[Cued]:
    """Return the ranker's options and the role's other values, each with its cues and the ranker's log odds."""
    none = max(1 - sum(option.probability for option in ranked), 1e-4)
    cued, unranked = [], dict(islice(found.values.items(), _MAX_UNRANKED))
    for option in ranked:
        key, odds = found.key_of(option.mention.value), min(math.log(option.probability / none + 1e-9), _HIGHEST)
        if key in found.values:
            unranked.pop(key, None)
            own, cues = found.values[key]
            if option.mention.place and option.mention.place == own.mention.place:
                option = replace(option, mention=own.mention, normalised=own.normalised)
            cued.append(Cued(option, {**cues, RANKER: max(odds, _LOWEST)}))
        elif whole := found.value_around(option.mention):
            cued.append(Cued(option, {**whole.cues, RANKER: max(odds, _LOWEST)}))
        elif odds > _LOWEST:
            is_aside = option.mention.place and bisect_right(found.aside, option.mention.place[0]) % 2
            cued.append(Cued(option, {RANKER: odds, ASIDE: bool(is_aside)}))
    return cued + [Cued(option, {**cues, RANKER: _LOWEST}) for option, cues in unranked.values()]


def weighed(cued: Sequence[Cued], weights: Cues) -> list[Option]:
    probabilities = softmax([*(score(cues, weights) for _, cues in cued), 0])[:-1]
    return with_probabilities([option for option, _ in cued], probabilities.tolist())[:_MAX_OPTIONS]


class CuedChoice(NamedTuple):
    """The cues of one page's options, which of those are right, and how much the page counts."""

    cues: Sequence[Cues]
    right: Sequence[bool]
    weight: float


def fit_weights(choices: Sequence[CuedChoice], prior: Mapping[str, float]) -> dict[str, float]:
    """Move the weights from the prior as far as the labels ask. All cues may fade together, if they mislead."""
    from scipy.optimize import minimize

    choices = [choice for choice in choices if choice.cues]
    if not choices:
        return dict(prior)
    names, start = list(prior), np.array(list(prior.values()), float)
    rows = [{"bias": 1, **cues} for choice in choices for cues in choice.cues]
    matrix = np.array([[cues.get(name, 0) for name in names] for cues in rows], float)
    pages = np.repeat(np.arange(len(choices)), [len(choice.cues) for choice in choices])
    right = np.concatenate([choice.right for choice in choices]).astype(bool)
    stacked = Choices(pages, right, np.array([choice.weight for choice in choices]))
    is_ranker = np.array(names) == RANKER
    scaled = start * ~np.isin(names, (RANKER, ASIDE))
    l2_penalty = np.append(np.where(is_ranker, _RANKER_L2_PENALTY, _CUE_L2_PENALTY), _SCALE_L2_PENALTY)

    def weights_at(changes: Numbers) -> Numbers:
        return np.asarray(start + changes[:-1] + changes[-1] * scaled)

    def loss(changes: Numbers) -> tuple[float, Numbers]:
        value, slopes, _ = stacked.loss(matrix @ weights_at(changes))
        slope = slopes @ matrix
        return value + l2_penalty @ changes**2, np.append(slope, slope @ scaled) + 2 * l2_penalty * changes

    bounds = [(-weight if own else None, None) for weight, own in zip(start, is_ranker, strict=True)] + [(-1, None)]
    changes = minimize(loss, np.zeros(len(names) + 1), jac=True, bounds=bounds).x
    return dict(zip(names, weights_at(changes).round(3).tolist(), strict=True))
