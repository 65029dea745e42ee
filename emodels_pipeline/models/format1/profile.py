"""What a field's examples have in common: their words, captions, markup and form."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.models.format1.tokens import Floats

_STEPS_PER_UNIT = 12


@dataclass(frozen=True)
class Profile:
    """`odds` is each token's log odds of marking the field, in each channel, and `directions` point the same way.

    `means` and `spreads` are those of the sheet's features. Each site counts once, however many pages it has.
    """

    odds: Floats
    directions: Floats
    means: Floats
    spreads: Floats
    sites: float
    presence: float

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[np.generic]]) -> Self:
        values = {name: array.astype(np.float32) for name, array in arrays.items()}
        sites, presence = float(values.pop("sites")), float(values.pop("presence"))
        values["odds"] /= _STEPS_PER_UNIT
        return cls(**values, sites=sites, presence=presence)
