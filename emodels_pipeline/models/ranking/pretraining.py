"""Teaching the shared trees to find any field, from its name alone or from examples on a few sites or many."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.examples import Example, by_site
from emodels_pipeline.models.features.sheet import FEATURES
from emodels_pipeline.models.features.tokens import TokenTable
from emodels_pipeline.models.ranking.boosting import Question, fit
from emodels_pipeline.models.ranking.context import CONTEXT_FEATURES, Shortlist
from emodels_pipeline.models.ranking.matching import FITS, MATCH_FEATURES, Matcher, site_features
from emodels_pipeline.models.ranking.profile import learn_profile
from emodels_pipeline.models.ranking.ranker import SharedTrees, match, screened

_COLUMNS = (*FEATURES, *MATCH_FEATURES)
_RISING = [int(name in FITS) for name in _COLUMNS]
_RISING_CONTEXT = [
    int(name in ("score", "lead", "value_lead", "path_score", "rival_lead")) for name in CONTEXT_FEATURES
]
# Random splits and small trees fit the corpora's own fields less closely, and unseen fields better.
_SCREEN = {
    "learning_rate": 0.25,
    "num_leaves": 24,
    "lambda_l2": 20,
    "extra_trees": True,
    "monotone_constraints": _RISING,
}
_ORDER = {
    "learning_rate": 0.12,
    "num_leaves": 6,
    "lambda_l2": 50,
    "feature_fraction": 0.15,
    "monotone_constraints": _RISING + _RISING_CONTEXT,
}
_SCREEN_ROUNDS, _ORDER_ROUNDS = 60, 300

_HARD_ROWS, _RANDOM_ROWS = 15, 30
# How often a field's right candidates are hidden, so that the trees learn what a page without the field looks like.
_ABSENCE = 0.08
_LIST_WEIGHT = 0.15


@dataclass(frozen=True)
class Task:
    """Labelled pages with the same fields. `lessons` is how many pages to draw for each number of example sites."""

    name: str
    fields: Mapping[str, Field]
    examples: Sequence[Example]
    lessons: Mapping[int, int]


@dataclass(frozen=True)
class Lesson:
    """One page matched against profiles from other pages. `sites` has its own site and all of theirs."""

    task: Task
    sites: frozenset[str]
    example: Example
    matched: dict[str, Shortlist]


def lessons_of(task: Task, table: TokenTable) -> Iterator[Lesson]:
    chance = random.Random(task.name)
    sites = by_site(task.examples)
    for count, pages in task.lessons.items():
        while pages > 0:
            order = chance.sample(sorted(sites), len(sites))
            teachers, pupils = order[: min(count, len(sites) - 1)], order[min(count, len(sites) - 1) :]
            drawn = [page for site in pupils for page in sites[site]]
            drawn = chance.sample(drawn, min(len(drawn), pages, 3 + count))
            pages -= len(drawn)
            # Users also extract from the sites that they trained on.
            if count and len(sites[drawn[0].sheet.site]) > 3 and chance.random() < 0.1:
                teachers[0] = drawn[0].sheet.site
            shown = [page for site in teachers for page in sites[site] if all(page is not other for other in drawn)]
            matchers = {
                name: Matcher(
                    name, field if count else Field(is_list=field.is_list), learn_profile(name, shown, table), table
                )
                for name, field in task.fields.items()
            }
            for example in drawn:
                site = [page.sheet for page in sites[example.sheet.site]] if chance.random() < 0.7 else []
                matched = dict(_matched(task, example, site_features(example.sheet, site), matchers, chance))
                yield Lesson(task, frozenset([*teachers, example.sheet.site]), example, matched)


def _matched(
    task: Task, example: Example, site: np.ndarray, matchers: Mapping[str, Matcher], chance: random.Random
) -> Iterator[tuple[str, Shortlist]]:
    for name, truth in example.truths.items():
        keys = example.sheet.keys_as(task.fields[name])
        if chance.random() < _ABSENCE:
            keys = keys * ~truth.right
        if truth.teaches and (found := match(example.sheet, site, matchers[name], keys)):
            yield name, found._replace(features=found.features.astype(np.float16))


def pretrain(lessons: Sequence[Lesson]) -> SharedTrees:
    chance = np.random.default_rng(0)
    samples = [_question(lesson, name, _sample(lesson, name, chance)) for lesson in lessons for name in lesson.matched]
    screen = fit(samples, _SCREEN_ROUNDS, _SCREEN)
    questions = []
    for lesson in lessons:
        lists = {name: field.is_list for name, field in lesson.task.fields.items()}
        shortlists = screened(lesson.example.sheet, lesson.matched, lists, screen)
        questions += [_question(lesson, name, found) for name, found in shortlists.items()]
    return SharedTrees(screen, fit(questions, _ORDER_ROUNDS, _ORDER))


def _question(lesson: Lesson, name: str, found: Shortlist) -> Question:
    is_list = lesson.task.fields[name].is_list
    right = lesson.example.truths[name].right[found.rows]
    return Question(found.features, right, found.scores, is_list, _LIST_WEIGHT if is_list else 1)


def _sample(lesson: Lesson, name: str, chance: np.random.Generator) -> Shortlist:
    """Keep the right and the most tempting candidates, and a few others that each stand for many."""
    found = lesson.matched[name]
    kept = lesson.example.truths[name].right[found.rows].copy()
    for feature in ("odds", "name_in_caption", "likeness"):
        kept[np.argsort(-found.features[:, _COLUMNS.index(feature)], kind="stable")[:_HARD_ROWS]] = True
    rest = np.flatnonzero(~kept)
    drawn = chance.permutation(rest)[:_RANDOM_ROWS]
    scores = found.scores.copy()
    scores[drawn] += np.log(max(len(rest) / _RANDOM_ROWS, 1))
    kept[drawn] = True
    return Shortlist(found.rows[kept], found.keys[kept], found.features[kept], scores[kept])
