"""Fitting the page type `article`: for each field, trees over its cues, which start from the role's prior."""

import json
import random
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness import corpus_rows, is_test_site, score_module
from benchmarks.made_up_articles import made_up_articles
from benchmarks.pretraining_data import brand, scored_brands
from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.page import stable_hash
from emodels_pipeline.fields.article import WIDER_ROLES
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.layout import layout_of
from emodels_pipeline.models.calibration import Calibration, HeldOutValue
from emodels_pipeline.models.ranking.ranker import Choice, Features, Ranker, choice_probabilities
from emodels_pipeline.models.storage import StoredField, StoredModel
from emodels_pipeline.models.weighing import LEARNED, learned_features

FOLDS = 4
FIELDS = {
    "title": (Field(), "title"),
    "author": (Field(), "author"),
    "date": (Field("date", normalised=True), "published"),
}
# `articles` has many pages that are no articles, and looser labels than the others.
_WEIGHTS = {"articles": 1.0, "stories": 2.0, "news": 2.0, "redesigns": 1.5, "made up": 0.5}
_ROUNDS = 300
_PARAMETERS = {"num_leaves": 20, "learning_rate": 0.08, "lambda_l2": 4, "feature_fraction": 0.15}
# Bylines vary more than titles and dates do.
_FOR_AUTHORS = {"num_leaves": 31, "min_data_in_leaf": 8, "learning_rate": 0.06, "lambda_l2": 2, "feature_fraction": 0.1}


class Question(NamedTuple):
    """One field of one page. It does not teach if its label is what we would not give, such as an update's date."""

    corpus: str
    choice: Choice
    is_null: bool
    teaches: bool
    values: list[str]
    label: Any


def fold_of(site: str) -> int:
    return stable_hash(brand(site)) // 5 % FOLDS


def _rows() -> Iterator[tuple[str, dict[str, Any]]]:
    for corpus in ("articles", "stories", "news", "redesigns"):
        rows = (row for row in corpus_rows(corpus) if not is_test_site(row["site"]))
        yield from ((corpus, row) for row in rows if brand(row["site"]) not in scored_brands())
    yield from (("made up", row) for row in islice(made_up_articles(random.Random(0)), 500))


def questions() -> dict[str, list[Question]]:
    asked: dict[str, list[Question]] = {name: [] for name in FIELDS}
    for corpus, row in _rows():
        layout = layout_of(Document(Page(row["url"], row["body"])))
        labels, accepted = json.loads(row["labels"]), json.loads(row.get("accept") or "{}")
        for name in labels.keys() & FIELDS.keys():
            supports, features = learned_features(layout, WIDER_ROLES[FIELDS[name][1]])
            values = [support.mention.value for support in supports.values()]
            right = np.array(
                [score_module().counts(name, labels[name], accepted.get(name, []), v)[0] for v in values], bool
            )
            choice, is_null = Choice(row["site"], features, right, _WEIGHTS[corpus]), labels[name] is None
            teaches = is_null or (right.any() and not _is_unwanted(features, right))
            asked[name].append(Question(corpus, choice, is_null, teaches, values, labels[name]))
    return asked


def _is_unwanted(features: Features, right: np.ndarray) -> bool:
    cues = [name for name in features.names if name.endswith(("one_of_several", "text.updated_later"))]
    return bool(features.matrix(cues)[right].any(1).all())


def fit(name: str, asked: Sequence[Question]) -> Ranker:
    choices = [question.choice for question in asked if question.teaches]
    parameters = _FOR_AUTHORS if name == "author" else _PARAMETERS
    return Ranker(prior={"prior": 0.3}).taught(choices, _ROUNDS, 12, extra_trees=True, **parameters)


def cross_validated(name: str, asked: Sequence[Question]) -> Iterator[tuple[Question, int, float]]:
    """Yield each question with its best candidate and that one's probability, by trees that never saw its site."""
    for fold in range(FOLDS):
        ranker = fit(name, [question for question in asked if fold_of(question.choice.site) != fold])
        for question in asked:
            if fold_of(question.choice.site) == fold and question.corpus != "made up":
                probabilities = (
                    choice_probabilities(ranker.scores(question.choice.features)) if question.values else np.zeros(1)
                )
                yield question, int(probabilities.argmax()), float(probabilities.max())


def write_article(folder: Path, asked: dict[str, list[Question]]) -> list[list[object]]:
    """Write the model, and return its cross-validated F1 for each field and corpus."""
    fields, scores = {}, []
    for name, (field, role) in FIELDS.items():
        answers = list(cross_validated(name, asked[name]))
        outcomes = [
            HeldOutValue(probability, q.choice.right[best], 1) for q, best, probability in answers if probability
        ]
        calibration = Calibration().refitted(outcomes, sum(not q.is_null for q, _, _ in answers), len(answers))
        fields[name] = StoredField(field, None, (), calibration, role, {LEARNED: 1}, fit(name, asked[name]))
        for corpus in ("articles", "stories", "news"):
            own = [answer for answer in answers if answer[0].corpus == corpus]
            given = [
                q.choice.right[best] for q, best, p in own if p and calibration.confidence(p) >= calibration.threshold
            ]
            scores.append(
                [name, corpus, len(own), 2 * sum(given) / (len(given) + sum(not q.is_null for q, _, _ in own))]
            )
    StoredModel(None, fields).save(folder / "article")
    return scores
