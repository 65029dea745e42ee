"""Scoring with LightGBM's C API. Its Python package imports scikit-learn and pandas, which takes over a second."""

import ctypes
import weakref
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.errors import EmodelsError

_FLOAT32, _ROW_MAJOR, _RAW_SCORE = 0, 1, 1
_ALL_TREES = 0, -1


@cache
def _library() -> ctypes.CDLL:
    package = find_spec("lightgbm")
    assert package
    assert package.origin
    library = ctypes.CDLL(str(min(Path(package.origin).parent.glob("*/lib_lightgbm.*"))))
    library.LGBM_GetLastError.restype = ctypes.c_char_p
    return library


def _check(status: int) -> None:
    if status:
        cause = _library().LGBM_GetLastError().decode(errors="replace")
        raise EmodelsError(f"The model's trees are damaged ({cause}). Train it again.")


class Predictor:
    """Trees of one output, from their text."""

    def __init__(self, text: str) -> None:
        self._text, self._handle = text, ctypes.c_void_p()
        load = _library().LGBM_BoosterLoadModelFromString
        _check(load(text.encode(), ctypes.byref(ctypes.c_int()), ctypes.byref(self._handle)))
        weakref.finalize(self, _library().LGBM_BoosterFree, self._handle).atexit = False
        outputs = ctypes.c_int64()
        _check(_library().LGBM_BoosterCalcNumPredict(self._handle, 1, _RAW_SCORE, *_ALL_TREES, ctypes.byref(outputs)))
        if outputs.value != 1:
            raise EmodelsError(f"The model's trees give {outputs.value} scores in place of one. Train it again.")

    def __reduce__(self) -> tuple[type["Predictor"], tuple[str]]:
        return Predictor, (self._text,)

    def scores(self, matrix: NDArray[np.floating]) -> NDArray[np.float32]:
        rows, scores = np.ascontiguousarray(matrix, np.float32), np.empty(len(matrix))
        data = ctypes.c_void_p(rows.ctypes.data), _FLOAT32, *rows.shape, _ROW_MAJOR
        output = ctypes.byref(ctypes.c_int64()), ctypes.c_void_p(scores.ctypes.data)
        predict = _library().LGBM_BoosterPredictForMat
        _check(predict(self._handle, *data, _RAW_SCORE, *_ALL_TREES, b"num_threads=1", *output))
        return scores.astype(np.float32)
