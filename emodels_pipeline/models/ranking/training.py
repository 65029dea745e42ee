"""Fitting a dataset's ranker, and scoring each training page as if its site had been left out."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import lightgbm

from emodels_pipeline.document.page import stable_hash
from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.examples import Example, by_site
from emodels_pipeline.models.features.tokens import TokenTable
from emodels_pipeline.models.ranking.boosting import Question, fit
from emodels_pipeline.models.ranking.context import Shortlist
from emodels_pipeline.models.ranking.matching import Matcher, site_features
from emodels_pipeline.models.ranking.profile import learn_profile
from emodels_pipeline.models.ranking.ranker import Ranker, SharedTrees
from emodels_pipeline.terminal import track

Log = Callable[[str, float, int], None]
Ranked = tuple[Example, dict[str, Shortlist]]

_FOLDS = 5
# On fewer sites, trees of a dataset's own learn the sites and not the field.
_MIN_SITES = 8
_ROUNDS = 400
_OWN = {"learning_rate": 0.07, "num_leaves": 16, "lambda_l2": 10, "feature_fraction": 0.2}


def train_ranker(
    examples: Sequence[Example], fields: Mapping[str, Field], shared: SharedTrees, table: TokenTable, log: Log
) -> tuple[Ranker, list[Ranked]]:
    """Return the ranker, and the shortlists that cross-validation gave the pages."""

    def profiled(shown: Sequence[Example]) -> dict[str, Matcher]:
        return {name: Matcher(name, field, learn_profile(name, shown, table), table) for name, field in fields.items()}

    sites = by_site(examples)
    folds = _folds(sites)
    ranked: list[list[Ranked]] = []
    for fold in track(folds, "Ranking the training pages"):
        held = {id(example) for example in fold}
        ranker = Ranker(shared, profiled([example for example in examples if id(example) not in held]))
        ranked.append([(example, shortlists_of(ranker, example, sites[example.sheet.site])) for example in fold])
    own = {
        name: _fit_folds(name, field, ranked, sites, log) for name, field in track(fields.items(), "Fitting the ranker")
    }
    left_out = [
        (example, Ranker(shared, {}, {name: trees[index : index + 1] for name, trees in own.items()}).refine(found))
        for index, fold in enumerate(ranked)
        for example, found in fold
    ]
    return Ranker(shared, profiled(examples), own), left_out


def shortlists_of(ranker: Ranker, example: Example, site: Sequence[Example]) -> dict[str, Shortlist]:
    return ranker.shortlists(example.sheet, site_features(example.sheet, [other.sheet for other in site]))


def _folds(sites: Mapping[str, list[Example]]) -> list[list[Example]]:
    """Deal the sites into folds or, if there is only one, its pages."""
    groups = [sites[site] for site in sorted(sites, key=stable_hash)]
    if len(groups) == 1:
        groups = [[example] for example in groups[0]]
    return [[page for group in groups[first::_FOLDS] for page in group] for first in range(min(_FOLDS, len(groups)))]


def _fit_folds(
    name: str, field: Field, ranked: list[list[Ranked]], sites: Mapping[str, list[Example]], log: Log
) -> list[lightgbm.Booster]:
    def question(example: Example, found: Shortlist) -> Question:
        truth, weight = example.truths[name], len(sites[example.sheet.site]) ** -0.5
        kept = ~truth.right[found.rows] | truth.marked[found.rows] | ~truth.marked[found.rows].any()
        return Question(found.features[kept], truth.right[found.rows][kept], found.scores[kept], field.is_list, weight)

    teaching = [
        [
            (example, found[name])
            for example, found in fold
            if name in found and name in example.truths and example.truths[name].teaches
        ]
        for fold in ranked
    ]
    if not all(teaching) or len({example.sheet.site for fold in teaching for example, _ in fold}) < _MIN_SITES:
        return []
    questions = [[question(*pair) for pair in fold] for fold in teaching]
    return [
        fit(
            [question for other in questions if other is not held_out for question in other],
            _ROUNDS,
            _OWN,
            held_out,
            partial(log, f"ranker_loss/{name}") if index == 0 else None,
        )
        for index, held_out in enumerate(questions)
    ]
