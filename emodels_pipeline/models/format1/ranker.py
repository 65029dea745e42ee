"""The ranker: pretrained trees that all fields share, then trees that one dataset taught for each of its fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import lightgbm
import numpy as np

from emodels_pipeline.models.format1.context import Shortlist, distance, with_context
from emodels_pipeline.models.format1.matching import Matcher
from emodels_pipeline.models.format1.sheet import Sheet
from emodels_pipeline.models.format1.tokens import Floats, Ints

SHORTLIST, LIST_SHORTLIST = 40, 140
# Every candidate starts as an unlikely one.
PRIOR = -6.0


@dataclass(frozen=True)
class SharedTrees:
    """A few trees that screen every candidate, and more that order the best of them."""

    screen: lightgbm.Booster
    order: lightgbm.Booster


def match(sheet: Sheet, site: Floats, matcher: Matcher, keys: Ints) -> Shortlist | None:
    """Return all the candidates that have a key, not yet scored."""
    if not len(rows := np.flatnonzero(keys)):
        return None
    return Shortlist(rows, keys[rows], matcher.features(sheet, site, rows), np.full(len(rows), PRIOR, np.float32))


def screened(
    sheet: Sheet, matched: Mapping[str, Shortlist], lists: Mapping[str, bool], screen: lightgbm.Booster
) -> dict[str, Shortlist]:
    shortlists = {
        name: _rescored(found, [screen]).best(LIST_SHORTLIST if lists[name] else SHORTLIST)
        for name, found in matched.items()
    }
    return with_context(sheet, shortlists)


def _rescored(shortlist: Shortlist, boosters: Sequence[lightgbm.Booster]) -> Shortlist:
    changes = [predict(booster, shortlist.features) for booster in boosters]
    return shortlist._replace(scores=shortlist.scores + np.mean(changes, 0)) if changes else shortlist


@dataclass(frozen=True)
class Ranker:
    """`own` has, for each field, the trees of each fold of training, which are averaged."""

    shared: SharedTrees
    matchers: dict[str, Matcher]
    own: dict[str, list[lightgbm.Booster]] = field(default_factory=dict)

    def shortlists(self, sheet: Sheet, site: Floats) -> dict[str, Shortlist]:
        """Return each field's best candidates by the shared trees, with the features that its own trees read."""
        matched = {
            name: found
            for name, matcher in self.matchers.items()
            if (found := match(sheet, site, matcher, sheet.keys_as(matcher.field)))
        }
        lists = {name: matcher.field.is_list for name, matcher in self.matchers.items()}
        ordered = {
            name: _rescored(found, [self.shared.order])
            for name, found in screened(sheet, matched, lists, self.shared.screen).items()
        }
        return {
            name: found._replace(
                features=np.column_stack(
                    [found.features, *(distance(sheet, found.rows, ordered.get(other)) for other in self.matchers)]
                )
            )
            for name, found in with_context(sheet, ordered).items()
        }

    def refine(self, shortlists: Mapping[str, Shortlist]) -> dict[str, Shortlist]:
        return {name: _rescored(found, self.own.get(name, [])) for name, found in shortlists.items()}


def predict(booster: lightgbm.Booster, features: Floats) -> Floats:
    return np.asarray(booster.predict(features, raw_score=True, num_threads=1), np.float32)
