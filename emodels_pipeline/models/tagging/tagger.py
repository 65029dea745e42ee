"""Running the network over a page's windows, by ONNX Runtime, and reading spans from its marks."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emodels_pipeline.document.align import Slice
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.table import Floats, Indexes
from emodels_pipeline.fields.field import Field, name_as_words
from emodels_pipeline.models.features.tokens import load_vocabulary
from emodels_pipeline.models.tagging.inputs import TokenEncoder, WindowTokens
from emodels_pipeline.models.tagging.windows import Window

_START, _END, _INSIDE = range(3)
# In log odds: the least mark that may start or end a span, and the least that may be inside one.
_LEAST_EDGE, _LEAST_INSIDE = -5.0, -4.0
_STARTS_A_WINDOW, _ENDS_A_START = 8, 2
# Scripts from Thai onwards in Unicode include those that put no spaces between words.
_FIRST_UNSPACED = "\u0e00"


class TaggedSpan(NamedTuple):
    """`position` names its place in a way that a site's pages share."""

    mention: Mention
    odds: float
    position: str


class Marks(NamedTuple):
    """One field's log odds for each token of a window: that a value starts there, ends there, and goes on there."""

    window: Window
    offsets: Indexes
    odds: Floats

    def spans(self, pattern: re.Pattern[str] | None = None) -> Iterator[TaggedSpan]:
        """Yield the likeliest spans. One that is a part of a match of the `pattern` grows to all of it."""
        starts = np.flatnonzero(self.odds[:, _START] > _LEAST_EDGE).tolist()
        for first in sorted(starts, key=lambda token: -self.odds[token, _START])[:_STARTS_A_WINDOW]:
            outside = np.flatnonzero(self.odds[first + 1 :, _INSIDE] < _LEAST_INSIDE)
            ends = self.odds[first : first + 1 + (outside[0] if len(outside) else len(self.odds)), _END]
            best = np.argsort(-ends, kind="stable")[:_ENDS_A_START]
            for last in (first + best[ends[best] > _LEAST_EDGE]).tolist():
                start, end = int(self.offsets[first, 0]), int(self.offsets[last, 1])
                around = (match.span() for match in pattern.finditer(self.window.text)) if pattern else ()
                start, end = next((span for span in around if span[0] <= start and end <= span[1]), (start, end))
                if self._is_whole(start, end):
                    yield TaggedSpan(
                        self.window.mention(start, end), self._odds(first, last), self.window.position(start)
                    )

    def of(self, place: Slice) -> tuple[float, float] | None:
        """Return the log odds that a place in the page's text is a value, and that it holds a part of one."""
        if not self.window.overlaps(place):
            return None
        first = int(self.offsets[:, 1].searchsorted(place[0] - self.window.offset, "right"))
        stop = int(self.offsets[:, 0].searchsorted(place[1] - self.window.offset))
        return (self._odds(first, stop - 1), float(self.odds[first:stop, _INSIDE].max())) if first < stop else None

    def _odds(self, first: int, last: int) -> float:
        edges = self.odds[first, _START], self.odds[last, _END]
        return float(min((2 * min(edges) + max(edges)) / 3, self.odds[first : last + 1, _INSIDE].mean() + 1))

    def _is_whole(self, start: int, end: int) -> bool:
        """A value has words, cuts none in two, and keeps to its line of the markup."""
        text = self.window.text
        cuts = (text[edge - 1 : edge + 1] for edge in (start, end) if 0 < edge < len(text))
        is_cut = any((pair.isalpha() and pair < _FIRST_UNSPACED) or pair.isdigit() for pair in cuts)
        is_one_value = not (self.window.markup and "\n" in text[start:end])
        return is_one_value and not is_cut and any(map(str.isalnum, text[start:end]))


def question(name: str, field: Field) -> str:
    """Return what the tagger knows a field by."""
    return f"{name_as_words(name)}: {field.description[:200]}" if field.description else name_as_words(name)


class Tagger:
    """A network's file, and the name of the base model whose tokenizer and word vectors it reads."""

    def __init__(self, network: Path, base: str) -> None:
        import onnxruntime

        self._source = network, base
        options = onnxruntime.SessionOptions()
        # Pages are spread over processes, and one that has started threads cannot fork.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
        self._encoder = TokenEncoder(load_vocabulary(base))
        self._asked = lru_cache(1024)(lambda text: self._run(self._encoder.question(text))[1])

    def __reduce__(self) -> tuple[object, ...]:
        return load_tagger, self._source

    def read(self, windows: Sequence[Window], fields: Mapping[str, Field]) -> dict[str, list[Marks]]:
        """Windows go one at a time: in 8 bits, those of one batch would change each other's marks."""
        questions = np.array([self._asked(question(name, field)) for name, field in fields.items()])
        marks: dict[str, list[Marks]] = {name: [] for name in fields}
        for window in windows:
            tokens = self._encoder.window(window)
            odds = self._run(tokens)[0][1:-1] @ questions.T
            for index, name in enumerate(fields):
                marks[name].append(Marks(window, tokens.offsets[1:-1], odds[:, :, index]))
        return marks

    def _run(self, tokens: WindowTokens) -> tuple[Floats, Floats]:
        inputs = (*self._encoder.vectors(tokens), np.ones(len(tokens.ids), np.float32))
        named = zip(("words", "names", "traits", "mask"), inputs, strict=True)
        marks, asked = self._session.run(None, {name: values[None] for name, values in named})
        return marks[0], asked[0]


load_tagger = cache(Tagger)
