"""Boosted trees that read their features by name.

They are scored through LightGBM's C API. Its Python package imports scikit-learn and pandas, which takes over a second.
"""

import ctypes
import weakref
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from emodels_pipeline.document.table import Floats
from emodels_pipeline.errors import EmodelsError

_FLOAT32, _ROW_MAJOR, _RAW_SCORE = 0, 1, 1
_ALL_TREES = 0, -1


@dataclass(frozen=True)
class Trees:
    """Trees in LightGBM's text format, and the name of each feature that they read."""

    features: tuple[str, ...]
    text: str

    def __reduce__(self) -> tuple[object, ...]:
        return Trees, (self.features, self.text)

    def predict(self, names: tuple[str, ...], matrix: Floats) -> Floats:
        """Score the rows of a matrix whose columns have these names, in any order and among any others."""
        columns = matrix if names == self.features else matrix[:, _columns(names, self.features)]
        rows, scores = np.ascontiguousarray(columns, np.float32), np.empty(len(matrix))
        data = ctypes.c_void_p(rows.ctypes.data), _FLOAT32, *rows.shape, _ROW_MAJOR
        output = ctypes.byref(ctypes.c_int64()), ctypes.c_void_p(scores.ctypes.data)
        _call("PredictForMat", self._booster, *data, _RAW_SCORE, *_ALL_TREES, b"num_threads=1", *output)
        return scores.astype(np.float32)

    @cached_property
    def _booster(self) -> ctypes.c_void_p:
        booster, outputs = ctypes.c_void_p(), ctypes.c_int64()
        _call("LoadModelFromString", self.text.encode(), ctypes.byref(ctypes.c_int()), ctypes.byref(booster))
        weakref.finalize(self, _call, "Free", booster).atexit = False
        _call("CalcNumPredict", booster, 1, _RAW_SCORE, *_ALL_TREES, ctypes.byref(outputs))
        if outputs.value != 1:
            raise EmodelsError(f"The model's trees give {outputs.value} scores in place of one. Train it again.")
        return booster


@dataclass(frozen=True)
class SharedTrees:
    """A few trees that screen every candidate, and more that order the best of them."""

    screen: Trees
    order: Trees


@lru_cache(maxsize=64)
def _columns(names: tuple[str, ...], wanted: tuple[str, ...]) -> list[int]:
    if missing := set(wanted) - set(names):
        raise EmodelsError(f"The model needs the feature {min(missing)!r}, which this release lacks. Upgrade it.")
    return [names.index(name) for name in wanted]


@cache
def _library() -> ctypes.CDLL:
    package = find_spec("lightgbm")
    assert package
    library = ctypes.CDLL(str(min(Path(str(package.origin)).parent.glob("*/lib_lightgbm.*"))))
    library.LGBM_GetLastError.restype = ctypes.c_char_p
    return library


def _call(function: str, *arguments: object) -> None:
    if getattr(_library(), f"LGBM_Booster{function}")(*arguments):
        cause = _library().LGBM_GetLastError().decode(errors="replace")
        raise EmodelsError(f"The model's trees are damaged ({cause}). Train it again.")
