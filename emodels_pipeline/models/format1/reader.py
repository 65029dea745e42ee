"""The reader: an extractive question-answering model that weighs a passage's options, and may trim one."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.models.format1.options import Option
from emodels_pipeline.models.format1.passages import Excerpt, Passage
from emodels_pipeline.models.format1.text import value_key
from emodels_pipeline.models.format1.tokens import Floats
from emodels_pipeline.models.hub import load_transformer

if TYPE_CHECKING:
    import torch

DEFAULT_READER = "deepset/tinyroberta-squad2"
_MAX_TOKENS = 384
# Beyond these log odds, the reader is no more often right.
MAX_SCORE = 15.0


class Opinion(NamedTuple):
    """The reader's log odds for an option against no answer."""

    option: Option
    score: float


class Encoded(NamedTuple):
    """A passage's token ids and the like, and for each token of its text, its index and its characters."""

    inputs: dict[str, list[int]]
    tokens: list[tuple[int, int, int]]

    def token_span(self, start: int, end: int) -> tuple[int, int]:
        """Return the first and last tokens of some characters, or the first token of all, which means no answer."""
        inside = [index for index, first, last in self.tokens if first < end and last > start]
        return (inside[0], inside[-1]) if inside else (0, 0)


class Reader:
    def __init__(self, name: str | Path) -> None:
        self.tokenizer, self.network = load_transformer(str(name), "AutoModelForQuestionAnswering")
        if not self.tokenizer.is_fast:
            raise EmodelsError(f"The tokenizer of {name} cannot give offsets. Choose another base model.")

    def encode(self, passage: Passage) -> Encoded:
        encoding = self.tokenizer(
            passage.question,
            passage.text.encode(errors="replace").decode(),
            truncation=True,
            max_length=min(_MAX_TOKENS, self.tokenizer.model_max_length),
            return_offsets_mapping=True,
        )
        offsets = zip(encoding.sequence_ids(), encoding.pop("offset_mapping"), strict=True)
        return Encoded(
            dict(encoding), [(index, start, end) for index, (part, (start, end)) in enumerate(offsets) if part == 1]
        )

    def logits(self, encoded: Encoded) -> "torch.Tensor":
        """Return each token's start and end scores. Passages go one at a time, so none can affect another."""
        import torch

        inputs = {name: torch.tensor([ids], device=self.network.device) for name, ids in encoded.inputs.items()}
        output: Any = self.network(**inputs)
        return torch.cat([output.start_logits, output.end_logits])

    def read(self, passage: Passage) -> list[Opinion]:
        """Return an opinion of each option and, last, of a part of one if the reader likes that better than any."""
        import torch

        encoded = self.encode(passage)
        with torch.inference_mode():
            starts, ends = self.logits(encoded).float().cpu().numpy()
        scores = (starts[:, None] + ends - starts[0] - ends[0]).round(3)
        opinions = [Opinion(e.option, float(scores[encoded.token_span(e.start, e.end)])) for e in passage.excerpts]
        trims = [trim for excerpt in passage.excerpts if (trim := _best_trim(passage, excerpt, encoded, scores))]
        best = max(trims, key=lambda opinion: opinion.score, default=None)
        is_new = best and all(best.score > o.score and best.option.key != o.option.key for o in opinions)
        return [*opinions, best] if best and is_new and best.score > -MAX_SCORE else opinions


def _best_trim(passage: Passage, excerpt: Excerpt, encoded: Encoded, scores: Floats) -> Opinion | None:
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
    span = start + excerpt.shift, end + excerpt.shift
    return Opinion(
        Option(value_key(text[start:end]), excerpt.option.chance, excerpt.option.rows, span), float(allowed.max())
    )
