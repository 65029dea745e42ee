"""The reader's network in NumPy, for the light install, which has no torch. It cannot be trained."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from scipy.special import erf, softmax
from tokenizers import Tokenizer

from emodels_pipeline.errors import FULL_INSTALL, EmodelsError
from emodels_pipeline.models.hub import model_file
from emodels_pipeline.models.reading.network import MAX_TOKENS, Encoded

Floats = NDArray[np.float32]

_FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta")
# DistilBERT is BERT without token types, and with other names for the same weights and settings.
_BERTS_NAMES = {
    "transformer.layer": "encoder.layer",
    "q_lin": "self.query",
    "k_lin": "self.key",
    "v_lin": "self.value",
    "out_lin": "output.dense",
    "sa_layer_norm": "attention.output.LayerNorm",
    "ffn.lin1": "intermediate.dense",
    "ffn.lin2": "output.dense",
    "output_layer_norm": "output.LayerNorm",
    "n_layers": "num_hidden_layers",
    "n_heads": "num_attention_heads",
}


class LightNetwork:
    """An extractive question-answering model of BERT's family, from its folder or its name on the Hub."""

    def __init__(self, name: str) -> None:
        settings = json.loads(model_file(name, "config.json").read_bytes())
        self._settings: dict[str, Any] = {_BERTS_NAMES.get(key, key): value for key, value in settings.items()}
        self._family = settings.get("model_type")
        is_usual = settings.get("hidden_act", settings.get("activation")) == "gelu" and "auto_map" not in settings
        if (
            self._family not in _FAMILIES
            or not is_usual
            or settings.get("position_embedding_type", "absolute") != "absolute"
        ):
            raise EmodelsError(
                f"Without torch, only the usual {', '.join(_FAMILIES)} can read, and {name} is none. {FULL_INSTALL}"
            )
        self._tokenizer = Tokenizer.from_file(str(model_file(name, "tokenizer.json")))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(min(MAX_TOKENS, settings["max_position_embeddings"]))
        weights = load_file(model_file(name, "model.safetensors"))
        self._weights = {_berts_name(key): weight.astype(np.float32, copy=False) for key, weight in weights.items()}

    def encode(self, question: str, text: str) -> Encoded:
        found = self._tokenizer.encode(question, text.encode(errors="replace").decode())
        return Encoded.of({"input_ids": found.ids, "token_type_ids": found.type_ids}, found.sequence_ids, found.offsets)

    def scores(self, encoded: Encoded) -> Floats:
        states = self._embed(np.array(encoded.inputs["input_ids"]), np.array(encoded.inputs["token_type_ids"]))
        for number in range(self._settings["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            attended = self._linear(f"{layer}.attention.output.dense", self._attend(f"{layer}.attention.self", states))
            states = self._normalize(f"{layer}.attention.output.LayerNorm", states + attended)
            wide = self._linear(f"{layer}.intermediate.dense", states)
            narrow = self._linear(f"{layer}.output.dense", wide * (1 + erf(wide * 0.5**0.5)) / 2)
            states = self._normalize(f"{layer}.output.LayerNorm", states + narrow)
        return self._linear("qa_outputs", states).T

    def _embed(self, ids: NDArray[np.int64], types: NDArray[np.int64]) -> Floats:
        positions = np.arange(len(ids))
        if self._family.endswith("roberta"):
            # It counts from after its padding token, and has one token type.
            padding = self._settings["pad_token_id"]
            positions, types = np.cumsum(ids != padding) * (ids != padding) + padding, 0 * types
        rows = {"word": ids, "position": positions} | ({} if self._family == "distilbert" else {"token_type": types})
        vectors = [self._weights[f"embeddings.{table}_embeddings.weight"][chosen] for table, chosen in rows.items()]
        return self._normalize("embeddings.LayerNorm", np.sum(vectors, 0))

    def _attend(self, name: str, states: Floats) -> Floats:
        heads = self._settings["num_attention_heads"]
        queries, keys, values = (
            self._linear(f"{name}.{part}", states).reshape(len(states), heads, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        shares = softmax(queries @ keys.swapaxes(1, 2) / queries.shape[2] ** 0.5, axis=2)
        return np.asarray(shares @ values).swapaxes(0, 1).reshape(states.shape)

    def _linear(self, name: str, states: Floats) -> Floats:
        return np.asarray(states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"])

    def _normalize(self, name: str, states: Floats) -> Floats:
        spread = np.sqrt(states.var(1, keepdims=True) + self._settings.get("layer_norm_eps", 1e-12))
        standard = (states - states.mean(1, keepdims=True)) / spread
        return np.asarray(standard * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"])


def _berts_name(key: str) -> str:
    for theirs, berts in _BERTS_NAMES.items():
        key = key.replace(theirs, berts)
    return key if key.startswith("qa_outputs") else key.partition(".")[2]
