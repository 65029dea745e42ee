"""A window, or a field's name, as the network's input."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.document.table import Floats, Indexes
from emodels_pipeline.models.features.tokens import Vocabulary
from emodels_pipeline.models.tagging.windows import STYLE_SIZE, Window

_TRAITS = ("opens line", "opens part", "attached", "capital", "all capitals", "in title", "in site", "is question")
TRAIT_SIZE = STYLE_SIZE + len(_TRAITS)
MAX_TOKENS = 192
_NAME_TOKENS = 8
_WORD = re.compile(r"\w+")


class WindowTokens(NamedTuple):
    """For each token: its id, its characters, how it is set, and the ids of its element's names, padded with -1."""

    ids: Indexes
    offsets: Indexes
    traits: NDArray[np.float16]
    name_ids: NDArray[np.int32]

    def take(self, kept: NDArray[np.bool_]) -> "WindowTokens":
        return WindowTokens(self.ids[kept], self.offsets[kept], self.traits[kept], self.name_ids[kept])


class TokenEncoder:
    """Word vectors stay as the base model has them, so they are looked up here, and are no part of the network."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._name_ids = lru_cache(4096)(self._encode_names)

    def window(self, window: Window) -> WindowTokens:
        ids, offsets = self._encode(window.text)
        text, starts = window.text, offsets[:, 0]
        parts = np.searchsorted(window.starts, starts, "right") - 1
        # For each character: whether its word is in capitals, in the page's title, and in the site's name.
        of_words, title = np.zeros((len(text) + 1, 3), bool), set(_WORD.findall(window.title))
        for word in _WORD.finditer(text):
            lowered = word[0].lower()
            of_words[slice(*word.span())] = word[0].isupper(), lowered in title, lowered[2:] and lowered in window.site
        before = [text[start - 1] if start else "\n" for start in starts.tolist()]
        own = [
            [character == "\n" for character in before],
            np.isin(starts, window.starts).tolist(),
            [not character.isspace() for character in before],
            [text[start : start + 1].isupper() for start in starts.tolist()],
        ]
        traits = np.column_stack([window.styles[parts], np.transpose(own), of_words[starts], np.zeros(len(ids))])
        names = np.array(list(map(self._name_ids, window.names)), np.int32)[parts]
        is_special = offsets[:, 0] == offsets[:, 1]
        traits[is_special], names[is_special] = 0, -1
        return WindowTokens(ids, offsets, traits.astype(np.float16), names)

    def question(self, text: str) -> WindowTokens:
        ids, offsets = self._encode(text)
        traits = np.zeros((len(ids), TRAIT_SIZE), np.float16)
        traits[:, -1] = 1
        return WindowTokens(ids, offsets, traits, np.full((len(ids), _NAME_TOKENS), -1, np.int32))

    def vectors(self, tokens: WindowTokens) -> tuple[Floats, Floats, Floats]:
        """Return the tokens' word vectors, the mean vectors of their names, and their traits."""
        vectors, is_named = self._vocabulary.vectors, (tokens.name_ids >= 0).astype(np.float32)
        shares = is_named / np.sqrt(is_named.sum(1, keepdims=True).clip(1))
        names = (shares[:, None] @ vectors[tokens.name_ids])[:, 0]
        return vectors[tokens.ids], names, tokens.traits.astype(np.float32)

    def _encode(self, text: str) -> tuple[Indexes, Indexes]:
        encoded = self._vocabulary.tokenizer.encode(text.encode(errors="replace").decode())
        kept = [*range(min(len(encoded.ids), MAX_TOKENS) - 1), -1]
        return np.array(encoded.ids)[kept], np.array(encoded.offsets)[kept]

    def _encode_names(self, names: str) -> list[int]:
        distinct = " ".join(dict.fromkeys(names.split()))[:100]
        ids = self._vocabulary.tokenizer.encode(distinct, add_special_tokens=False).ids
        return [*ids, *[-1] * _NAME_TOKENS][:_NAME_TOKENS]
