"""A sentence encoder: texts in, unit vectors out."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.models.hub import load_transformer, optional_settings

MAX_TOKENS = 128
_BATCH = 32
# From the states of a batch's tokens to a vector for each text, by sentence-transformers' names.
_POOLINGS: dict[str, Callable[[Any], Any]] = {
    "mean": lambda states: states.mean(1),
    "cls": lambda states: states[:, 0],
    "max": lambda states: states.amax(1),
    "lasttoken": lambda states: states[:, -1],
}


class Encoder:
    """A transformer, pooled as it was trained to be. Longer texts are cut."""

    def __init__(self, name: str) -> None:
        self.tokenizer, self._model = load_transformer(name, "AutoModel")
        self._pool = _pooling(name)

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        import torch

        vectors = np.zeros((len(texts), self._model.config.hidden_size), np.float32)
        tokens = self.tokenizer(list(texts), truncation=True, max_length=MAX_TOKENS)["input_ids"] if texts else []
        # Texts of one length need no padding.
        by_length = sorted(range(len(texts)), key=lambda row: len(tokens[row]))
        for _, group in groupby(by_length, key=lambda row: len(tokens[row])):
            rows = list(group)
            for batch in (rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH)):
                with torch.inference_mode():
                    states = self._model(torch.tensor([tokens[row] for row in batch])).last_hidden_state
                vectors[batch] = torch.nn.functional.normalize(self._pool(states)).float().numpy()
        return vectors


def _pooling(name: str) -> Callable[[Any], Any]:
    settings = optional_settings(name, "1_Pooling/config.json")
    # Older models have a switch for each mode, such as `pooling_mode_cls_token`.
    switched = [re.sub(r"^pooling_mode_|_tokens?$", "", key) for key, on in settings.items() if "_mode_" in key and on]
    mode = str(settings.get("pooling_mode") or " and ".join(switched) or "mean")
    if mode not in _POOLINGS:
        raise EmodelsError(f"The encoder {name!r} pools by {mode}. Choose one that pools by {', '.join(_POOLINGS)}.")
    return _POOLINGS[mode]
