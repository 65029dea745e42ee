"""Between probabilities and log odds. SciPy has these too, but importing it would double a page type's start."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

_SUREST = 1e-4


def expit(log_odds: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(np.exp(-np.logaddexp(0, np.negative(log_odds))))


def logit(probabilities: ArrayLike) -> NDArray[np.float64]:
    bounded = np.clip(probabilities, _SUREST, 1 - _SUREST)
    return np.asarray(np.log(bounded / (1 - bounded)))


def softmax(scores: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(np.exp(scores - np.logaddexp.reduce(scores)))
