"""Turning a field's chances into confidences that hold, and choosing its thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

_USUAL_THRESHOLD = 0.1
_STEPS = np.arange(100) / 100


@dataclass(frozen=True)
class Calibration:
    """`precisions` has the precision measured at each threshold 0, 0.01, ..., as far as enough values reached it."""

    slope: float = 1.0
    shift: float = 0.0
    threshold: float = _USUAL_THRESHOLD
    precisions: Sequence[float] = ()

    def confidence(self, chance: float) -> float:
        return round(float(expit(self.slope * _log_odds(np.array(chance)) + self.shift)), 3)

    def threshold_for(self, precision: float | None) -> float:
        """Return the lowest threshold that gave a precision. If none did, ask each value for that confidence."""
        if precision is None:
            return self.threshold
        reached = (
            float(step) for step, measured in zip(_STEPS, self.precisions, strict=False) if measured >= precision
        )
        return max(next(reached, max(precision, len(self.precisions) / 100)), min(self.threshold, precision))


def _log_odds(chances: NDArray[np.float64]) -> NDArray[np.float64]:
    odds: NDArray[np.float64] = logit(chances.clip(1e-4, 1 - 1e-4))
    return odds
