"""Texts as bags of a sentence encoder's tokens.

Averaging the encoder's token vectors, without running its layers, is quick enough for every candidate of a page.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from scipy.sparse import csr_matrix
from tokenizers import Tokenizer

from emodels_pipeline.document.table import Floats
from emodels_pipeline.models.hub import model_file
from emodels_pipeline.models.keys import text_hash

Ints = NDArray[np.int64]

BUCKETS = 1 << 15
_MAX_WORDS = 20
_WORD = re.compile(r"[^\s\x21-\x2f\x3a-\x40\x5b-\x60\x7b-\x7e]{1,24}|\S")


@dataclass(frozen=True)
class Bags:
    """A bag of token ids for each candidate. Equal texts share a bag, and an empty bag holds the id 0."""

    ids: NDArray[np.int32]
    bounds: NDArray[np.int32]
    rows: NDArray[np.int32]

    @classmethod
    def of(cls, texts: Iterable[str], tokenize: Callable[[str], Sequence[int]]) -> Self:
        distinct: dict[str, int] = {}
        rows = [distinct.setdefault(text, len(distinct)) for text in texts]
        bags = [tokenize(text) or (0,) for text in distinct]
        ids = np.fromiter(chain.from_iterable(bags), np.int32)
        return cls(ids, np.cumsum([0, *map(len, bags)], dtype=np.int32), np.array(rows, np.int32))

    def sizes(self) -> Floats:
        return np.diff(self.bounds).astype(np.float32)[self.rows]

    def total(self, per_token: Floats) -> Floats:
        """Sum values, one for each of `ids`, over each candidate's bag."""
        return np.add.reduceat(per_token, self.bounds[:-1])[self.rows]

    def highest(self, per_token: Floats) -> Floats:
        return np.maximum.reduceat(per_token, self.bounds[:-1])[self.rows]

    def spread(self, per_candidate: Floats) -> Floats:
        """Give each of `ids` the sum of the values of the candidates that hold it."""
        per_bag = np.bincount(self.rows, per_candidate, len(self.bounds) - 1)
        return np.repeat(per_bag, np.diff(self.bounds)).astype(np.float32)


@lru_cache(20_000)
def symbol_ids(text: str) -> list[int]:
    """Number the space-separated symbols of a text, which no encoder knows."""
    return [text_hash(symbol) % (BUCKETS - 1) + 1 for symbol in text.split()]


class Vocabulary:
    """A transformer's tokenizer and word vectors, which need none of its layers."""

    def __init__(self, name: str) -> None:
        self.tokenizer = Tokenizer.from_file(str(model_file(name, "tokenizer.json")))
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        with safe_open(model_file(name, "model.safetensors"), "numpy") as weights:
            key = next(key for key in list(weights.keys()) if key.endswith("word_embeddings.weight"))
            self.vectors: Floats = weights.get_tensor(key).astype(np.float32, copy=False)


load_vocabulary = cache(Vocabulary)


class TokenVectors:
    """An encoder's tokenizer, and a centred unit vector for each token."""

    def __init__(self, name: str) -> None:
        self._name, vocabulary = name, load_vocabulary(name)
        self._tokenizer = vocabulary.tokenizer
        self.vectors: Floats = vocabulary.vectors - vocabulary.vectors.mean(0)
        self.vectors /= np.sqrt(np.einsum("ij,ij->i", self.vectors, self.vectors))[:, None] + 1e-9
        self.vectors[0] = 0
        self._word_ids = lru_cache(100_000)(self._encode)
        self._opening_ids = lru_cache(20_000)(self._distinct_ids)

    def __reduce__(self) -> tuple[Callable[[str], "TokenVectors"], tuple[str]]:
        return load_tokens, (self._name,)

    def _encode(self, word: str) -> list[int]:
        word = word.encode(errors="replace").decode()
        return list(self._tokenizer.encode(word, add_special_tokens=False).ids[:8])

    def ids(self, text: str) -> list[int]:
        """Return the distinct tokens of a text's first words."""
        return self._opening_ids(text[:160])

    def _distinct_ids(self, text: str) -> list[int]:
        words = _WORD.findall(text.lower())[:_MAX_WORDS]
        return list(dict.fromkeys(chain.from_iterable(map(self._word_ids, words))))

    def lengths(self, bags: Bags) -> Floats:
        """Return the length of each candidate's summed vector."""
        matrix = csr_matrix(
            (np.ones(len(bags.ids), np.float32), bags.ids, bags.bounds), (len(bags.bounds) - 1, len(self.vectors))
        )
        sums = matrix @ self.vectors
        lengths: Floats = np.sqrt(np.einsum("ij,ij->i", sums, sums))[bags.rows] + 1e-6
        return lengths

    def direction(self, text: str) -> Floats:
        return unit(self.vectors[self.ids(text) or [0]].sum(0))


def unit(vector: Floats) -> Floats:
    return np.asarray(vector / (np.linalg.norm(vector) + 1e-9), np.float32)


@cache
def load_tokens(name: str) -> TokenVectors:
    return TokenVectors(name)
