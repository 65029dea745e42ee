"""Turning a field's probabilities into confidences that hold, and choosing its thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.models.odds import expit, logit

# The calibration that a model starts with counts as this many sites' worth of evidence.
_L2_PENALTY = 8.0
_USUAL_THRESHOLD = 0.1
_MIN_VALUES = 20
_STEPS = np.arange(100) / 100


class HeldOutValue(NamedTuple):
    """A value given on a page that the model had not learned from."""

    probability: float
    is_right: bool
    weight: float


@dataclass(frozen=True)
class Calibration:
    """`precisions` has the precision measured at each threshold 0, 0.01, ..., as far as enough values reached it."""

    slope: float = 1.0
    shift: float = 0.0
    threshold: float = _USUAL_THRESHOLD
    precisions: Sequence[float] = ()

    def confidence(self, probability: float) -> float:
        return round(float(expit(self.slope * logit(probability) + self.shift)), 3)

    def threshold_for(self, precision: float | None) -> float:
        """Return the lowest threshold that gave a precision. If none did, ask each value for that confidence."""
        if precision is None:
            return self.threshold
        reached = (
            float(step) for step, measured in zip(_STEPS, self.precisions, strict=False) if measured >= precision
        )
        return max(next(reached, max(precision, len(self.precisions) / 100)), min(self.threshold, precision))

    def refitted(self, outcomes: Sequence[HeldOutValue], expected: float, sites: int) -> "Calibration":
        """Move towards the values given, where the labels hold `expected` values, weighted alike."""
        from scipy.optimize import minimize

        if not outcomes:
            return self
        probabilities, right, weights = np.array(outcomes, float).T

        def loss(line: NDArray[np.float64]) -> float:
            margins = (line[0] * logit(probabilities) + line[1]) * (2 * right - 1)
            return float(
                weights @ np.logaddexp(0, -margins)
                + _L2_PENALTY * ((line[0] - self.slope) ** 2 + (line[1] - self.shift) ** 2 / 4)
            )

        slope, shift = minimize(loss, [self.slope, self.shift], bounds=[(0.2, 3), (-5, 5)]).x.round(3).tolist()
        given = expit(slope * logit(probabilities) + shift) >= _STEPS[:, None]
        hits, totals = given @ (right * weights), given @ weights
        # Giving a value raises F1 if its probability of being right is over half of that F1.
        best = float((2 * hits / (totals + expected + 1e-9)).max()) / 2
        threshold = (best * sites + self.threshold * _L2_PENALTY) / (sites + _L2_PENALTY)
        enough = given.sum(1) >= _MIN_VALUES
        return Calibration(slope, shift, round(threshold, 2), (hits[enough] / totals[enough]).round(3).tolist())
