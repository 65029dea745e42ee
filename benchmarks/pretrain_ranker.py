"""Teaching the shared trees to find any field, from its name alone or from examples on a few sites or many."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.examples import PageExample, by_site
from emodels_pipeline.models.features.tokens import TokenVectors
from emodels_pipeline.models.ranking.boosting import Question, fit
from emodels_pipeline.models.ranking.context import Shortlist
from emodels_pipeline.models.ranking.matching import FITS, Matcher, site_features
from emodels_pipeline.models.ranking.profile import learn_profile
from emodels_pipeline.models.ranking.shortlisting import match, screened
from emodels_pipeline.models.ranking.trees import SharedTrees, Trees

# Like the `FITS`, a higher value of one of these never makes a candidate less likely.
_RISING = {*FITS, *(f"screened.{name}" for name in ("score", "lead", "value_lead", "path_score", "rival_lead"))}
# Random splits and small trees fit the corpora's own fields less closely, and unseen fields better.
_SCREEN = {
    "learning_rate": 0.25,
    "num_leaves": 24,
    "lambda_l2": 20,
    "extra_trees": True,
}
_ORDER = {
    "learning_rate": 0.12,
    "num_leaves": 6,
    "lambda_l2": 50,
    "feature_fraction": 0.15,
}
_SCREEN_ROUNDS, _ORDER_ROUNDS = 60, 300

_HARD_ROWS, _RANDOM_ROWS = 15, 30
# How often a field's right candidates are hidden, so that the trees learn what a page without the field looks like.
_ABSENCE = 0.08
_LIST_WEIGHT = 0.15


@dataclass(frozen=True)
class Task:
    """Labelled pages with the same fields. `draws` is how many pages to draw for each number of example sites."""

    name: str
    fields: Mapping[str, Field]
    examples: Sequence[PageExample]
    draws: Mapping[int, int]


@dataclass(frozen=True)
class MatchedPage:
    """One page matched against profiles from other pages. `sites` has its own site and all of theirs."""

    task: Task
    sites: frozenset[str]
    example: PageExample
    matched: dict[str, Shortlist]


def matched_pages(task: Task, tokens: TokenVectors) -> Iterator[MatchedPage]:
    chance = random.Random(task.name)
    sites = by_site(task.examples)
    for count, remaining in task.draws.items():
        while remaining > 0:
            order = chance.sample(sorted(sites), len(sites))
            teachers, pupils = order[: min(count, len(sites) - 1)], order[min(count, len(sites) - 1) :]
            drawn = [page for site in pupils for page in sites[site]]
            drawn = chance.sample(drawn, min(len(drawn), remaining, 3 + count))
            remaining -= len(drawn)
            # Users also extract from the sites that they trained on.
            if count and len(sites[drawn[0].table.site]) > 3 and chance.random() < 0.1:
                teachers[0] = drawn[0].table.site
            shown = [page for site in teachers for page in sites[site] if all(page is not other for other in drawn)]
            matchers = {
                name: Matcher(
                    name, field if count else Field(is_list=field.is_list), learn_profile(name, shown, tokens), tokens
                )
                for name, field in task.fields.items()
            }
            for example in drawn:
                site = [page.table for page in sites[example.table.site]] if chance.random() < 0.7 else []
                matched = dict(_matched(task, example, site_features(example.table, site), matchers, chance))
                yield MatchedPage(task, frozenset([*teachers, example.table.site]), example, matched)


def _matched(
    task: Task, example: PageExample, site: np.ndarray, matchers: Mapping[str, Matcher], chance: random.Random
) -> Iterator[tuple[str, Shortlist]]:
    for name, truth in example.truths.items():
        keys = example.table.keys_as(task.fields[name])
        if chance.random() < _ABSENCE:
            keys = keys * ~truth.right
        if truth.teaches and (found := match(example.table, site, matchers[name], keys)):
            yield name, found._replace(features=found.features.astype(np.float16))


def pretrain(pages: Sequence[MatchedPage]) -> SharedTrees:
    chance = np.random.default_rng(0)
    samples = [_question(page, name, _sample(page, name, chance)) for page in pages for name in page.matched]
    screen = _fit(samples, _SCREEN_ROUNDS, _SCREEN)
    questions = []
    for page in pages:
        lists = {name: field.is_list for name, field in page.task.fields.items()}
        shortlists = screened(page.example.table, page.matched, lists, screen)
        questions += [_question(page, name, found) for name, found in shortlists.items()]
    return SharedTrees(screen, _fit(questions, _ORDER_ROUNDS, _ORDER))


def _fit(questions: Sequence[Question], rounds: int, parameters: Mapping[str, object]) -> Trees:
    return fit(
        questions, rounds, {**parameters, "monotone_constraints": [int(n in _RISING) for n in questions[0].names]}
    )


def _question(page: MatchedPage, name: str, found: Shortlist) -> Question:
    is_list = page.task.fields[name].is_list
    right = page.example.truths[name].right[found.rows]
    return Question(found.names, found.features, right, found.scores, is_list, _LIST_WEIGHT if is_list else 1)


def _sample(page: MatchedPage, name: str, chance: np.random.Generator) -> Shortlist:
    """Keep the right and the most tempting candidates, and a few others that each stand for many."""
    found = page.matched[name]
    kept = page.example.truths[name].right[found.rows].copy()
    for feature in ("odds", "name_in_caption", "likeness"):
        kept[np.argsort(-found.features[:, found.names.index(feature)], kind="stable")[:_HARD_ROWS]] = True
    rest = np.flatnonzero(~kept)
    drawn = chance.permutation(rest)[:_RANDOM_ROWS]
    scores = found.scores.copy()
    scores[drawn] += np.log(max(len(rest) / _RANDOM_ROWS, 1))
    kept[drawn] = True
    return found._replace(scores=scores).only(kept)
