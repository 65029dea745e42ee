"""Boosted trees that read their features by name."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.models.ranking.predictor import Predictor


@dataclass(frozen=True)
class Trees:
    """Trees in LightGBM's text format, and the name of each feature that they read."""

    features: tuple[str, ...]
    text: str

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.text)

    def predict(self, names: tuple[str, ...], matrix: NDArray[np.float32]) -> NDArray[np.float32]:
        """Score the rows of a matrix whose columns have these names, in any order and among any others."""
        columns = matrix if names == self.features else matrix[:, _columns(names, self.features)]
        return self._predictor.scores(columns)


@lru_cache(maxsize=64)
def _columns(names: tuple[str, ...], wanted: tuple[str, ...]) -> list[int]:
    if missing := set(wanted) - set(names):
        raise EmodelsError(f"The model needs the feature {min(missing)!r}, which this release lacks. Upgrade it.")
    return [names.index(name) for name in wanted]


@dataclass(frozen=True)
class SharedTrees:
    """A few trees that screen every candidate, and more that order the best of them."""

    screen: Trees
    order: Trees
