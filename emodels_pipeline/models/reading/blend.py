"""Weighing the reader's opinions against the ranker's chances."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.odds import softmax
from emodels_pipeline.models.options import Option, likeliest_first, with_chances
from emodels_pipeline.models.reading.reader import MAX_SCORE, Opinion

# How many choices' worth of trust the usual weights get, against those that a validation split suggests.
_STIFFNESS = np.array([20, 100, 200, 1, 5])


class Blend(NamedTuple):
    """The weights of the ranker, of the reader's preference among options and of its belief that any is right.

    `trimmed` and `none` are the biases towards a trimmed value and towards no value.
    """

    ranker: float = 1.0
    reader: float = 0.15
    answerable: float = 0.05
    trimmed: float = -3.0
    none: float = 0.0

    def apply(self, options: list[Option], readings: Sequence[Sequence[Opinion]], field: Field) -> list[Option]:
        """Return the options with the chances that they have once the reader is heard."""
        for opinions in (usable(reading, field) for reading in readings):
            *chances, rest = softmax(_evidence(opinions) @ self)
            heard = [opinion.option for opinion in opinions]
            scale = 1 if field.is_list else rest / _rest(opinions)
            options = [replace(o, chance=o.chance * scale) for o in options if o not in heard]
            options += [replace(option, chance=float(chance)) for option, chance in zip(heard, chances, strict=True)]
        return likeliest_first(options)


def reader_alone(readings: Sequence[Sequence[Opinion]], field: Field) -> list[Option]:
    """Return the options that the reader saw, with the chances that it gives them by itself."""
    options = []
    for opinions in (usable(reading, field) for reading in readings):
        chances = softmax([*(opinion.score for opinion in opinions), 0])[:-1]
        options += with_chances([opinion.option for opinion in opinions], chances.tolist())
    return likeliest_first(options)


def usable(opinions: Sequence[Opinion], field: Field) -> list[Opinion]:
    """Leave out a trimmed value where the type has already trimmed it, or the value is a list's."""
    return [o for o in opinions if not (o.option.is_trimmed and (field.is_list or field.normalised or field.pattern))]


def _rest(opinions: Sequence[Opinion]) -> float:
    return max(1 - sum(opinion.option.chance for opinion in opinions if not opinion.option.is_trimmed), 1e-4)


def _evidence(opinions: Sequence[Opinion]) -> NDArray[np.float64]:
    scores = np.clip([opinion.score for opinion in opinions], -MAX_SCORE, MAX_SCORE)
    rows = [
        (np.log(opinion.option.chance + 1e-9), score - scores.max(), scores.max(), opinion.option.is_trimmed, 0)
        for opinion, score in zip(opinions, scores, strict=True)
    ]
    return np.array([*rows, (np.log(_rest(opinions)), 0, 0, 0, 1)])


def fit_blend(choices: Sequence[tuple[Sequence[Opinion], int]]) -> Blend:
    """Fit the weights to readings, each with the index of its right opinion, or -1 if none is."""
    from scipy.optimize import minimize

    usual = np.array(Blend())
    cases = [(_evidence(opinions), right) for opinions, right in choices]

    def loss(weights: NDArray[np.float64]) -> float:
        surprise = -sum(np.log(softmax(evidence @ weights)[right] + 1e-300) for evidence, right in cases)
        return float(surprise + _STIFFNESS @ (weights - usual) ** 2)

    return Blend(*minimize(loss, usual, bounds=[(0.1, 2), (0, 2), (0, 2), (-10, 2), (-3, 3)]).x.round(3).tolist())
