"""e-models' way from a merged dataset to a fine-tuned Hugging Face model. `emodels train` needs none of it."""

import random
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from statistics import mean
from typing import Any

import numpy as np
import torch
from datasets import Dataset, DatasetDict, Features, Value
from sklearn.metrics import f1_score
from transformers import EvalPrediction, Trainer, TrainingArguments, default_data_collator

from emodels_pipeline.datasets.answering import HFQuestionAnswerer, QuestionAnswerer, context_tokens, windows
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
    encoding = windows(tokenizer, _question(sample), markdown, padding="max_length")
    answers, shown = [], []
    for window, at in enumerate(encoding["offset_mapping"]):
        tokens = context_tokens(encoding, window)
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
