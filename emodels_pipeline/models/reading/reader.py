"""The reader: an extractive question-answering model that weighs a passage's options, and may trim one."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.document.mention import Mention
from emodels_pipeline.models.keys import value_key
from emodels_pipeline.models.options import Option
from emodels_pipeline.models.reading.network import Encoded, Network, load_network
from emodels_pipeline.models.reading.passages import Excerpt, Passage

DEFAULT_READER = "deepset/tinyroberta-squad2"
# Beyond these log odds, the reader is no more often right.
MAX_SCORE = 15.0


class Opinion(NamedTuple):
    """The reader's log odds for an option against no answer."""

    option: Option
    score: float


class Reader:
    def __init__(self, source: str | Path | Network) -> None:
        self._network = load_network(str(source)) if isinstance(source, str | Path) else source

    def read(self, passage: Passage) -> list[Opinion]:
        """Return an opinion of each option and, last, of a part of one if the reader likes that better than any."""
        encoded = self._network.encode(passage.question, passage.text)
        starts, ends = self._network.scores(encoded)
        scores = (starts[:, None] + ends - starts[0] - ends[0]).round(3)
        opinions = [Opinion(e.option, float(scores[encoded.token_span(e.start, e.end)])) for e in passage.excerpts]
        trims = [trim for excerpt in passage.excerpts if (trim := _best_trim(passage, excerpt, encoded, scores))]
        best = max(trims, key=lambda opinion: opinion.score, default=None)
        is_new = best and all(best.score > o.score and best.option.key != o.option.key for o in opinions)
        return [*opinions, best] if best and is_new and best.score > -MAX_SCORE else opinions


def _best_trim(passage: Passage, excerpt: Excerpt, encoded: Encoded, scores: NDArray[np.float32]) -> Opinion | None:
    """Return the best run of whole words inside an option."""
    text = passage.text
    inside = [token for token in encoded.tokens if excerpt.start <= token[1] < token[2] <= excerpt.end]
    firsts = [token for token in inside if not text[token[1] - 1 : token[1] + 1].isalnum()]
    lasts = [token for token in inside if not text[token[2] - 1 : token[2] + 1].isalnum()]
    if excerpt.shift is None or not firsts or not lasts:
        return None
    rows, columns = np.array(firsts)[:, :1], np.array(lasts)[:, 0]
    allowed = np.where(rows <= columns, scores[rows, columns], -np.inf)
    first, last = np.unravel_index(allowed.argmax(), allowed.shape)
    start, end = firsts[first][1], lasts[last][2]
    if not any(map(str.isalnum, text[start:end])):
        return None
    mention = Mention(text[start:end], (start + excerpt.shift, end + excerpt.shift))
    trimmed = replace(excerpt.option, key=value_key(mention.value), mention=mention, spelled=None, is_trimmed=True)
    return Opinion(trimmed, float(allowed.max()))
