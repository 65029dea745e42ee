"""Boosted trees that learn to choose one of a group of candidates, or none.

"None" has the score 0, so scores are log odds. Any right candidate will do, which lets the trees find out
which of a value's many copies on a page is the field.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import lightgbm
import numpy as np

from emodels_pipeline.document.table import Floats, Mask, Numbers
from emodels_pipeline.models.odds import Choices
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


def _stacked(questions: Sequence[Question], **options: Any) -> tuple[lightgbm.Dataset, Choices]:
    sizes = [np.ones(len(q.right), int) if q.is_list else np.array([len(q.right)]) for q in questions]
    groups = np.repeat(np.arange(sum(map(len, sizes))), np.concatenate(sizes))
    weights = np.repeat([q.weight for q in questions], list(map(len, sizes)))
    features = np.concatenate([q.features for q in questions], dtype=np.float32)
    start = np.concatenate([q.start for q in questions])
    data = lightgbm.Dataset(features, np.zeros(len(start)), init_score=start, **options)
    return data, Choices(groups, np.concatenate([q.right for q in questions]), weights)


def fit(
    questions: Sequence[Question],
    rounds: int,
    parameters: Mapping[str, Any],
    held_out: Sequence[Question] = (),
    log: Callable[[float, int], None] | None = None,
) -> Trees:
    """Fit trees. Given held-out questions, stop when the loss on those stops falling."""
    settings = _PARAMETERS | dict(parameters)
    data, choices = _stacked(questions, params=settings)
    settings["objective"] = lambda scores, _: choices.loss(scores)[1:]
    if not held_out:
        return _named(lightgbm.train(settings, data, rounds), questions[0].names)
    checks, checked = _stacked(held_out, params=data.params, reference=data)
    losses: list[float] = []

    def check(scores: Numbers, _: object) -> tuple[str, float, bool]:
        losses.append(checked.loss(scores)[0] / checked.weights.sum())
        return "loss", losses[-1], False

    stopping = lightgbm.early_stopping(25, verbose=False)
    booster = lightgbm.train(settings, data, rounds, [checks], feval=check, callbacks=[stopping])
    if log:
        for step in range(0, len(losses), 10):
            log(losses[step], step)
    return _named(booster, questions[0].names)


def _named(booster: lightgbm.Booster, names: tuple[str, ...]) -> Trees:
    """Keep the trees alone, without the notes on their training that follow them."""
    return Trees(names, booster.model_to_string().partition("\nfeature_importances:")[0])
