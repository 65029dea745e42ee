"""Between probabilities and log odds. SciPy has these too, but importing it would double a page type's start."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from emodels_pipeline.document.table import Indexes, Mask, Numbers

_MARGIN = 1e-4


def expit(log_odds: ArrayLike) -> Numbers:
    return np.asarray(np.exp(-np.logaddexp(0, np.negative(log_odds))))


def logit(probabilities: ArrayLike) -> Numbers:
    bounded = np.clip(probabilities, _MARGIN, 1 - _MARGIN)
    return np.asarray(np.log(bounded / (1 - bounded)))


def softmax(scores: ArrayLike) -> Numbers:
    return np.asarray(np.exp(scores - np.logaddexp.reduce(scores)))


class Choices(NamedTuple):
    """Candidates in numbered groups. Of each group any right one is to be chosen, or else none, whose score is 0."""

    groups: Indexes
    right: Mask
    weights: Numbers

    def loss(self, scores: Numbers) -> tuple[float, Numbers, Numbers]:
        """Return the weighted log loss, and its slope and curvature for each candidate's score."""
        odds = np.exp(scores.clip(-30, 30))
        total, right = np.bincount(self.groups, odds) + 1, np.bincount(self.groups, odds * self.right)
        right += right == 0
        probabilities, weights = odds / total[self.groups], self.weights[self.groups]
        slopes = probabilities - odds * self.right / right[self.groups]
        curvatures = probabilities * (1 - probabilities) + 1e-6
        return float(self.weights @ np.log(total / right)), slopes * weights, curvatures * weights
