"""How much a text is about a topic, whatever the language of either."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.models.encoder import MAX_TOKENS, Encoder
from emodels_pipeline.topics import ordinary
from emodels_pipeline.topics.text import sentences, words

# Few examples say more about themselves than about the topic, so the name counts as much as several.
_NAME_WEIGHT = 3
# The curve from a cosine to a score, fitted so that a score is near the probability that a text is on the topic.
_MIDPOINT, _STEEPNESS = 0.2, 16
# This leaves room for the encoder's own marks, and for a word that is cut otherwise at a passage's edge.
_PASSAGE_TOKENS = MAX_TOKENS - 8
_REMEMBERED_TEXTS = 20_000
_TEXTS_AT_ONCE = 1024


class Relevance:
    """Scores from 0 to 1. A text's score depends on no other text that is scored."""

    def __init__(self, topic: str, examples: Sequence[str], encoder: str) -> None:
        self._vectors = vectors = _vectors_of(encoder)
        name = vectors.of([topic])[0]
        # Every text is somewhat like every word. What counts is how the topic differs from other subjects.
        direction = _NAME_WEIGHT * (name - vectors.of(ordinary.WORDS).mean(0))
        plain = _NAME_WEIGHT * name
        for example in examples:
            vector = vectors.of_whole(example)
            direction += vector - vectors.of(ordinary.SENTENCES).mean(0)
            plain += vector
        self._direction, self._plain = direction / np.linalg.norm(direction), plain / np.linalg.norm(plain)

    def of_text(self, text: str) -> float:
        """Score the mean of all the text's passages."""
        return _score(self._vectors.of_whole(text) @ self._direction) if words(text) else 0.0

    def of_phrases(self, phrases: Sequence[str]) -> list[float]:
        """Score short texts, such as those of links."""
        return [_score(cosine) for cosine in self._vectors.of(phrases) @ self._direction] if phrases else []

    def per_word(self, text: str) -> float:
        """Return the mean cosine between the topic and each word, as Scrapegoat's README describes its score."""
        counts = Counter(words(text))
        return max(0.0, float(self._vectors.mean(list(counts), list(counts.values())) @ self._plain)) if counts else 0.0


def _score(cosine: float) -> float:
    return 1 / (1 + math.exp(_STEEPNESS * (_MIDPOINT - float(cosine))))


class _Vectors:
    """An encoder that remembers its latest texts, since a site repeats its links and a language its words."""

    def __init__(self, name: str) -> None:
        self._encoder = Encoder(name)
        self._known: dict[str, NDArray[np.float32]] = {}

    def of(self, texts: Sequence[str]) -> NDArray[np.float32]:
        if len(self._known) > _REMEMBERED_TEXTS:
            self._known.clear()
        new = [text for text in dict.fromkeys(texts) if text not in self._known]
        self._known.update(zip(new, self._encoder.encode(new), strict=True))
        return np.array([self._known[text] for text in texts])

    def mean(self, texts: Sequence[str], weights: Sequence[int]) -> NDArray[np.float32]:
        parts = (slice(start, start + _TEXTS_AT_ONCE) for start in range(0, len(texts), _TEXTS_AT_ONCE))
        total = np.sum([np.array(weights[part]) @ self.of(texts[part]) for part in parts], axis=0)
        return np.asarray(total / sum(weights), np.float32)

    def of_whole(self, text: str) -> NDArray[np.float32]:
        """Pack whole sentences, or the parts of overlong ones, into the longest texts that the encoder can read."""
        packed: list[list[str]] = [[]]
        room = _PASSAGE_TOKENS
        for sentence in sentences(text):
            tokens = self._encoder.tokenizer(sentence, add_special_tokens=False, return_offsets_mapping=True)
            for start in range(0, len(tokens["offset_mapping"]), _PASSAGE_TOKENS):
                offsets = tokens["offset_mapping"][start : start + _PASSAGE_TOKENS]
                if len(offsets) > room:
                    packed.append([])
                    room = _PASSAGE_TOKENS
                packed[-1].append(sentence[offsets[0][0] : offsets[-1][1]])
                room -= len(offsets)
        passages = [" ".join(pieces) or text for pieces in packed]
        return self.mean(passages, list(map(len, passages)))


_vectors_of = cache(_Vectors)
