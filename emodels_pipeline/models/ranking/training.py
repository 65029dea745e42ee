"""Fitting a dataset's ranker, and ranking each training page as if its site had been left out."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from emodels_pipeline.document.page import stable_hash
from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.examples import PageExample, Ranked, by_site
from emodels_pipeline.models.features.tokens import TokenVectors
from emodels_pipeline.models.options import options_of
from emodels_pipeline.models.ranking.boosting import Question, fit
from emodels_pipeline.models.ranking.context import Shortlist
from emodels_pipeline.models.ranking.matching import Matcher
from emodels_pipeline.models.ranking.profile import Profile, learn_profile
from emodels_pipeline.models.ranking.shortlisting import Shortlister, rescored
from emodels_pipeline.models.ranking.trees import SharedTrees, Trees
from emodels_pipeline.models.spool import spooled
from emodels_pipeline.terminal import track

Log = Callable[[str, float, int], None]
_Fold = list[tuple[PageExample, dict[str, Shortlist]]]

_FOLDS = 5
# On fewer sites, trees of a dataset's own learn the sites and not the field.
_MIN_SITES = 8
_ROUNDS = 200
_OWN = {"learning_rate": 0.14, "num_leaves": 16, "lambda_l2": 10, "feature_fraction": 0.2}


def train_ranker(
    examples: Sequence[PageExample], fields: Mapping[str, Field], shared: SharedTrees, tokens: TokenVectors, log: Log
) -> tuple[dict[str, tuple[Profile | None, tuple[Trees, ...]]], list[Ranked]]:
    """Return each field's profile and own trees, and the options that cross-validation gave the pages."""
    sites = by_site(examples)
    folds: list[_Fold] = []
    for held in track(_deal(sites), "Ranking the training pages"):
        held_ids = set(map(id, held))
        shown = [example for example in examples if id(example) not in held_ids]
        matchers = {name: Matcher(name, f, learn_profile(name, shown, tokens), tokens) for name, f in fields.items()}
        ranker = Shortlister(shared, tokens, matchers)
        shortlists = (ranker.shortlists(e.table, [other.table for other in sites[e.table.site]]) for e in held)
        folds.append(list(zip(held, spooled(shortlists), strict=True)))

    own = {name: _fit_folds(name, f, folds, sites, log) for name, f in track(fields.items(), "Fitting the ranker")}
    left_out = []
    for index, fold in enumerate(folds):
        for example, ranked in fold:
            options = {
                name: options_of(example.table, rescored(found, own[name][index : index + 1]), fields[name].is_list)
                for name, found in ranked.items()
            }
            left_out.append(Ranked(example, options))
    return {name: (learn_profile(name, examples, tokens), own[name]) for name in fields}, left_out


def _deal(sites: Mapping[str, list[PageExample]]) -> list[list[PageExample]]:
    """Deal the sites into folds or, if there is only one, its pages."""
    groups = [sites[site] for site in sorted(sites, key=stable_hash)]
    if len(groups) == 1:
        groups = [[example] for example in groups[0]]
    return [[page for group in groups[first::_FOLDS] for page in group] for first in range(min(_FOLDS, len(groups)))]


def _fit_folds(
    name: str, field: Field, folds: list[_Fold], sites: Mapping[str, list[PageExample]], log: Log
) -> tuple[Trees, ...]:
    def question(example: PageExample, found: Shortlist) -> Question:
        right, marked = example.truths[name].right[found.rows], example.truths[name].marked[found.rows]
        # Where the label's own place is known, its other copies are neither right nor wrong.
        kept = ~right | marked | ~marked.any()
        weight = len(sites[example.table.site]) ** -0.5
        return Question(found.names, found.features[kept], right[kept], found.scores[kept], field.is_list, weight)

    teaching = [
        [(e, found[name]) for e, found in fold if name in found and name in e.truths and e.truths[name].teaches]
        for fold in folds
    ]
    if not all(teaching) or len({example.table.site for fold in teaching for example, _ in fold}) < _MIN_SITES:
        return ()
    questions = [[question(*pair) for pair in fold] for fold in teaching]
    forest = []
    for index, held_out in enumerate(questions):
        shown = [question for other in questions if other is not held_out for question in other]
        forest.append(fit(shown, _ROUNDS, _OWN, held_out, partial(log, f"ranker_loss/{name}") if index == 0 else None))
    return tuple(forest)
