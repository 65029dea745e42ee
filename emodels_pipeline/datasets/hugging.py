"""e-models' way from a merged dataset to a fine-tuned Hugging Face model. `emodels train` needs none of it."""

import math
import random
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from statistics import mean
from typing import Any, NamedTuple

import numpy as np
import torch
from datasets import Dataset, DatasetDict, Features, Value
from sklearn.metrics import f1_score
from transformers import BatchEncoding, EvalPrediction, Trainer, TrainingArguments, default_data_collator

from emodels_pipeline.datasets.utils import DatasetFilename
from emodels_pipeline.models.hub import load_transformer
from emodels_pipeline.terminal import say

__all__ = [
    "HFQuestionAnswerer",
    "QuestionAnswerer",
    "compute_f1_metrics",
    "evaluate",
    "get_qatransformer_trainer",
    "prepare_datasetdict",
    "process_sample_for_train",
    "to_hfdataset",
]

_MAX_WINDOW = 512
# The best few spans of each window are kept, for the filters to choose from.
_SPANS_PER_WINDOW = 20
_WORDS = re.compile(r"\w(.*\w)?", re.DOTALL)
_COLUMNS = {"markdown": "string", "attribute": "string", "start": "int64", "end": "int64"}
_TRAINING_DEFAULTS = {
    "num_train_epochs": 3,
    "per_device_train_batch_size": 8,
    "per_device_eval_batch_size": 8,
    "warmup_steps": 20,
    "weight_decay": 0.01,
    "logging_steps": 50,
    "eval_strategy": "epoch",
    "report_to": "none",
}


def to_hfdataset(target: str, **equals: Any) -> DatasetDict:
    """Return a row for each span, in the splits `train`, `test` and, if it has any, `validation`."""
    buckets: dict[str, list[dict[str, Any]]] = defaultdict(list, train=[], test=[])
    for record in DatasetFilename(target).iter(**equals):
        if "dataset_bucket" not in record:
            raise ValueError(f"{target} has no buckets. Merge item files with ExtractDatasetFilename.build_from_items.")
        buckets[record["dataset_bucket"]] += _rows(record)
    features, splits = Features({name: Value(kind) for name, kind in _COLUMNS.items()}), DatasetDict()
    for bucket, rows in buckets.items():
        splits[bucket] = Dataset.from_dict({name: [row[name] for row in rows] for name in _COLUMNS}, features)
    return splits


def _question(row: Mapping[str, Any]) -> str:
    return f"Which is the {row['attribute'].lower().replace('_', ' ')}?"


def _rows(record: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for name, span in record["indexes"].items():
        if span and 0 <= span[0] < span[1] <= len(record["markdown"]):
            yield {"markdown": record["markdown"], "attribute": name, "start": span[0], "end": span[1]}


def process_sample_for_train(
    sample: Mapping[str, Any], tokenizer: Any, max_question_length: int = 12
) -> dict[str, Any]:
    """Encode the question and a window that holds the answer. `end_positions` is exclusive.

    The window has whatever room the question leaves, so `max_question_length` has no effect.
    """
    return next(_training_windows(sample, tokenizer))


def prepare_datasetdict(
    hf: DatasetDict, tokenizer: Any, load_from_cache_file: bool = True, max_question_length: int = 12
) -> DatasetDict:
    """Encode each row as `process_sample_for_train` does. A long page also gives a window with no answer."""

    def encode(batch: Mapping[str, list[Any]]) -> dict[str, list[Any]]:
        samples = (dict(zip(batch, values, strict=True)) for values in zip(*batch.values(), strict=True))
        rows = [sample | window for sample in samples for window in _training_windows(sample, tokenizer)]
        return {name: [row[name] for row in rows] for name in rows[0]}

    return hf.map(encode, batched=True, batch_size=64, load_from_cache_file=load_from_cache_file)


def _training_windows(sample: Mapping[str, Any], tokenizer: Any) -> Iterator[dict[str, Any]]:
    """Yield a window with the most of the answer and then, if there is one, a window with none of it."""
    markdown, start, end = sample["markdown"], sample["start"], sample["end"]
    encoding = _windows(tokenizer, _question(sample), markdown, padding="max_length")
    answers, shown = [], []
    for window, at in enumerate(encoding["offset_mapping"]):
        tokens = _context_tokens(encoding, window)
        answers.append([token for token in tokens if at[token][0] < end and start < at[token][1]])
        shown.append(markdown[at[tokens[0]][0] : at[tokens[-1]][1]] if tokens else "")
    order = random.Random(f"{sample['attribute']} {start} {len(markdown)}").sample(range(len(answers)), len(answers))
    empty = [window for window in order if not answers[window] and markdown[start:end] not in shown[window]]
    for window in max(order, key=lambda window: len(answers[window])), *empty[:1]:
        inputs, answer = {name: encoding[name][window] for name in tokenizer.model_input_names}, answers[window] or [0]
        yield inputs | {"start_positions": answer[0], "end_positions": answer[-1] + 1}


def compute_f1_metrics(pred: EvalPrediction) -> dict[str, float]:
    """Return the macro F1 of the start positions and of the end positions."""
    return {
        name: float(f1_score(labels, np.argmax(logits, axis=-1), average="macro"))
        for name, labels, logits in zip(("f1_start", "f1_end"), pred.label_ids, pred.predictions, strict=True)
    }


def get_qatransformer_trainer(
    hff: DatasetDict,
    hg_model_name: str,
    output_dir: str,
    eval_metrics: Callable[[EvalPrediction], dict[str, float]] = compute_f1_metrics,
    **training_args_kw: Any,
) -> tuple[Any, Trainer, Dataset]:
    """Return the model, its trainer and the test split. The trainer evaluates on validation, else on test."""
    _, model = load_transformer(str(hg_model_name), "AutoModelForQuestionAnswering")
    held_out = hff.get("validation") or hff["test"] or None
    defaults = _TRAINING_DEFAULTS if held_out else _TRAINING_DEFAULTS | {"eval_strategy": "no"}
    options: dict[str, Any] = defaults | training_args_kw
    trainer = Trainer(
        model,
        TrainingArguments(output_dir, **options),
        data_collator=_collate,
        train_dataset=hff["train"],
        eval_dataset=held_out,
        compute_metrics=eval_metrics,
    )
    return model, trainer, hff["test"]


def _collate(rows: list[Any]) -> dict[str, torch.Tensor]:
    """Point at the answer's last token, as every pretrained QA model does."""
    batch = default_data_collator(rows)
    return batch | {"end_positions": batch["end_positions"] - 1}


def _windows(tokenizer: Any, question: str, context: str, overlap: int = 2, padding: str = "longest") -> BatchEncoding:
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


def _context_tokens(encoding: BatchEncoding, window: int) -> list[int]:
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
        encoding = _windows(self.tokenizer, question, context, overlap)
        for window, (starts, ends) in enumerate(self._logits(encoding)):
            if not (tokens := _context_tokens(encoding, window)):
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


def evaluate(
    eds: Iterable[Mapping[str, Any]],
    model_path: str | None = None,
    print_each: int = 50,
    rate: float = 1.0,
    dataset_buckets: Collection[str] = (),
    sources: Collection[str] = (),
    attributes: Collection[str] = (),
    qaclass: Callable[[str], Callable[..., tuple[str, float]]] = QuestionAnswerer,
    *,
    model: str | None = None,
    **qa_kwargs: Any,
) -> dict[str, dict[str, float]]:
    """Return the mean score for each item class and bucket. `model` is another name for `model_path`.

    Where the answer holds the truth or the truth the answer, the score is the shorter's length over the longer's.
    """
    if not (path := model_path or model):
        raise TypeError("evaluate() needs a model_path: a folder, or the name of a model on the Hub.")
    answerer, chance, count = qaclass(path), random.Random(0), 0
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for record in eds:
        source, bucket = record["source"], record["dataset_bucket"]
        if (sources and source not in sources) or (dataset_buckets and bucket not in dataset_buckets):
            continue
        for row in _rows(record):
            if (attributes and row["attribute"] not in attributes) or chance.random() >= rate:
                continue
            answer, _ = answerer(_question(row), row["markdown"], **qa_kwargs)
            shorter, longer = sorted([answer, row["markdown"][row["start"] : row["end"]]], key=len)
            scores[source][bucket].append(len(shorter) / len(longer) if shorter in longer else 0.0)
            count += 1
            if print_each and count % print_each == 0:
                say(f"{count} spans: {_means(scores)}")
    return _means(scores)


def _means(scores: Mapping[str, Mapping[str, list[float]]]) -> dict[str, dict[str, float]]:
    return {source: {bucket: mean(values) for bucket, values in buckets.items()} for source, buckets in scores.items()}
