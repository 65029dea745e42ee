"""Boosted trees that learn to choose one of a group of candidates, or none.

"None" has the score 0, so scores are log odds. Any right candidate will do, which lets the trees find out
which of a value's many copies on a page is the field.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.document.table import Floats, Mask
from emodels_pipeline.models.ranking.trees import Trees

_PARAMETERS = {
    "max_bin": 31,
    "feature_fraction": 0.3,
    "max_delta_step": 3.0,
    "min_data_in_leaf": 20,
    "metric": "none",
    "deterministic": True,
    "force_col_wise": True,
    # Threads gain little on data of this size, and a process that has started them cannot fork.
    "num_threads": 1,
    "seed": 0,
    "verbosity": -1,
}


class Question(NamedTuple):
    """One field on one page. For a list, each row is a choice of its own. `start` is the score before any tree."""

    names: tuple[str, ...]
    features: Floats
    right: Mask
    start: Floats
    is_list: bool
    weight: float


class _Choices:
    def __init__(self, questions: Sequence[Question]) -> None:
        sizes = [np.ones(len(q.right), int) if q.is_list else np.array([len(q.right)]) for q in questions]
        self.groups = np.repeat(np.arange(sum(map(len, sizes))), np.concatenate(sizes))
        self.weights = np.repeat([q.weight for q in questions], list(map(len, sizes)))
        self.right = np.concatenate([q.right for q in questions])
        self.features = np.concatenate([q.features for q in questions], dtype=np.float32)
        self.start = np.concatenate([q.start for q in questions])

    def _masses(self, scores: NDArray[np.float64]) -> tuple[NDArray[Any], ...]:
        odds = np.exp(scores.clip(-30, 30))
        right = np.bincount(self.groups, odds * self.right)
        return odds, np.bincount(self.groups, odds) + 1, right + (right == 0)

    def gradients(self, scores: NDArray[np.float64], _: object) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        odds, total, right = self._masses(scores)
        probabilities, weights = odds / total[self.groups], self.weights[self.groups]
        return (probabilities - odds * self.right / right[self.groups]) * weights, (
            probabilities * (1 - probabilities) + 1e-6
        ) * weights

    def loss(self, scores: NDArray[np.float64], _: object) -> tuple[str, float, bool]:
        _, total, right = self._masses(scores)
        return "loss", float(np.average(np.log(total / right), weights=self.weights)), False


def fit(
    questions: Sequence[Question],
    rounds: int,
    parameters: Mapping[str, Any],
    held_out: Sequence[Question] = (),
    log: Callable[[float, int], None] | None = None,
) -> Trees:
    """Fit trees. Given held-out questions, stop when the loss on those stops falling."""
    training = _Choices(questions)
    settings = _PARAMETERS | dict(parameters)
    data = lightgbm.Dataset(
        training.features, np.zeros(len(training.right)), init_score=training.start, params=settings
    )
    settings["objective"] = training.gradients
    if not held_out:
        return _named(lightgbm.train(settings, data, rounds), questions[0].names)
    checking, history = _Choices(held_out), dict[str, Any]()
    checks = data.create_valid(checking.features, np.zeros(len(checking.right)), init_score=checking.start)
    callbacks: list[Callable[..., Any]] = [
        lightgbm.early_stopping(25, verbose=False),
        lightgbm.record_evaluation(history),
    ]
    booster = lightgbm.train(settings, data, rounds, [checks], ["held_out"], checking.loss, callbacks=callbacks)
    if log:
        for step, loss in list(enumerate(history["held_out"]["loss"]))[::10]:
            log(loss, step)
    return _named(booster, questions[0].names)


def _named(booster: lightgbm.Booster, names: tuple[str, ...]) -> Trees:
    """Keep the trees alone, without the notes on their training that follow them."""
    return Trees(names, booster.model_to_string().partition("\nfeature_importances:")[0])
