"""Asking an extractive QA model one question about a whole page, window by window."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import torch
from transformers import BatchEncoding

from emodels_pipeline.models.hub import load_transformer

_MAX_WINDOW = 512
# The best few spans of each window are kept, for the filters to choose from.
_SPANS_PER_WINDOW = 20
_WORDS = re.compile(r"\w(.*\w)?", re.DOTALL)


def windows(tokenizer: Any, question: str, context: str, overlap: int = 2, padding: str = "longest") -> BatchEncoding:
    """Encode the question with each window of the context. Most tokens are in `overlap` windows."""
    length = min(tokenizer.model_max_length, _MAX_WINDOW)
    room = length - len(tokenizer.tokenize(question)) - tokenizer.num_special_tokens_to_add(pair=True)
    if room < 2:
        raise ValueError(f"The question {question[:60]!r} fills the model's window of {length} tokens. Shorten it.")
    encoding: BatchEncoding = tokenizer(
        [question],
        [context],
        max_length=length,
        stride=room - math.ceil(room / max(overlap, 1)),
        truncation="only_second",
        padding=padding,
        return_overflowing_tokens=True,
        return_offsets_mapping=True,
    )
    return encoding


def context_tokens(encoding: BatchEncoding, window: int) -> list[int]:
    return [token for token, sequence in enumerate(encoding.sequence_ids(window)) if sequence == 1]


class _ScoredSpan(NamedTuple):
    text: str
    logit: float
    probability: float


class QuestionAnswerer:
    """Call it with a question and a page's markdown, for the answer and the mean of its two logits.

    Pass `exclusive_end=True` for a model that was taught to point one token past the answer, as e-models' were.
    """

    def __init__(self, model_path: str, max_vectorized_overlaps: int = 7, *, exclusive_end: bool = False) -> None:
        self.tokenizer, self.model = load_transformer(str(model_path), "AutoModelForQuestionAnswering")
        self.model.to("cuda" if torch.cuda.is_available() else "cpu")
        self._batch_size = max_vectorized_overlaps
        self._exclusive_end = exclusive_end

    def __call__(
        self,
        question: str,
        context: str,
        initial_window_overlap: int = 2,
        score_threshold: float = -10.0,
        filters: Iterable[Callable[[str], bool]] | None = None,
    ) -> tuple[str, float]:
        """Return the best answer that passes the filters, or `("", -inf)`. No threshold ends the reading early."""
        checks = list(filters or ())
        answers = self._answers(question, context, initial_window_overlap)
        passed = (answer for answer in answers if all(check(answer.text) for check in checks))
        return self._result(max(passed, key=lambda answer: answer.logit, default=_ScoredSpan("", -math.inf, 0.0)))

    answer = __call__

    def _result(self, answer: _ScoredSpan) -> tuple[str, float]:
        return answer.text, answer.logit

    def _answers(self, question: str, context: str, overlap: int) -> Iterator[_ScoredSpan]:
        """Yield the spans that the model prefers to having no answer, which it says by pointing at token 0."""
        encoding = windows(self.tokenizer, question, context, overlap)
        for window, (starts, ends) in enumerate(self._logits(encoding)):
            if not (tokens := context_tokens(encoding, window)):
                continue
            offsets, inside = encoding["offset_mapping"][window], torch.tensor(tokens)
            closings = inside + self._exclusive_end
            scores = starts[inside, None] + ends[closings]
            scores.masked_fill_(inside[:, None] > inside, -math.inf)
            total = starts[[0, *tokens]].logsumexp(0) + ends[[0, *closings.tolist()]].logsumexp(0)
            best = scores.flatten().topk(min(_SPANS_PER_WINDOW, scores.numel()))
            for score, index in zip(best.values.tolist(), best.indices.tolist(), strict=True):
                first, last = divmod(index, len(tokens))
                text = context[offsets[tokens[first]][0] : offsets[tokens[last]][1]].strip()
                if text and score > starts[0] + ends[0]:
                    yield _ScoredSpan(text, score / 2, math.exp(score - total))

    def _logits(self, encoding: BatchEncoding) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        for first in range(0, len(encoding["input_ids"]), self._batch_size):
            batch = {
                name: torch.tensor(encoding[name][first : first + self._batch_size], device=self.model.device)
                for name in self.tokenizer.model_input_names
            }
            with torch.inference_mode():
                output = self.model(**batch)
            yield from zip(output.start_logits.cpu(), output.end_logits.cpu(), strict=True)


class HFQuestionAnswerer(QuestionAnswerer):
    """The same, with the answer trimmed to its words and a probability as the score."""

    def _result(self, answer: _ScoredSpan) -> tuple[str, float]:
        words = _WORDS.search(answer.text)
        return words[0] if words else "", answer.probability
