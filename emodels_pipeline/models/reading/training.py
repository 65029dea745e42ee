"""Fine-tuning the reader on the choices that the ranker found hard."""

import math
import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file, save_file

from emodels_pipeline.atomic import atomic_path
from emodels_pipeline.document.page import stable_hash
from emodels_pipeline.models.examples import Truth
from emodels_pipeline.models.reading.network import TorchNetwork
from emodels_pipeline.models.reading.passages import Passage
from emodels_pipeline.terminal import track

_BATCH = 8
_CHECKPOINT_EVERY = 20
_CPU_RATE, _GPU_RATE = 1e-4, 3e-5
_READER_WEIGHT = 0.3


class _Effort(NamedTuple):
    """On a CPU only the `top_layers` learn, which takes less than half the time."""

    passes: int
    most_steps: int
    top_layers: int


_FOR_A_QA_MODEL, _FOR_A_NEW_HEAD = _Effort(1, 80, 2), _Effort(3, 200, 6)


class Exercise(NamedTuple):
    """A passage, its answer's characters (empty if it has none), and the index of its right option, else -1."""

    passage: Passage
    answer: tuple[int, int]
    right: int


def exercise(passage: Passage, truth: Truth) -> Exercise:
    for index, excerpt in enumerate(passage.excerpts):
        if excerpt.option.key in truth.keys:
            return Exercise(passage, (excerpt.start, excerpt.end), index)
    for excerpt in passage.excerpts:
        if len(truth.texts) == 1 and (start := passage.text.find(truth.texts[0], excerpt.start, excerpt.end)) >= 0:
            return Exercise(passage, (start, start + len(truth.texts[0])), -1)
    return Exercise(passage, (0, 0), -1)


def fine_tune(
    network: TorchNetwork,
    exercises: Sequence[Exercise],
    steps: int | None,
    log: Callable[[str, float, int], None],
    checkpoints: Path | None,
) -> int:
    """Train the reader in place, and return the number of steps."""
    effort = _FOR_A_NEW_HEAD if network.has_new_head else _FOR_A_QA_MODEL
    steps = steps or min(math.ceil(effort.passes * len(exercises) / _BATCH), effort.most_steps)
    on_gpu = torch.cuda.is_available()
    network.module.to("cuda" if on_gpu else "cpu")
    weights = _trainable(network.module, None if on_gpu else effort.top_layers)
    optimizer = torch.optim.AdamW(weights.values(), weight_decay=0.01)
    order = _shuffled(exercises, steps * _BATCH)
    run = stable_hash(repr((network.module.name_or_path, list(weights), [(e.passage.text, e.answer) for e in order])))
    checkpoint = checkpoints and checkpoints / f"reader-{run % 16**16:016x}.safetensors"
    done = _resume(checkpoint, weights, optimizer) if checkpoint and checkpoint.exists() else 0
    for step in track(range(done + 1, steps + 1), "Fine-tuning the reader"):
        warmth = min(step / (steps / 10), 1 - (step - 1) / steps)
        optimizer.param_groups[0]["lr"] = warmth * (_GPU_RATE if on_gpu else _CPU_RATE)
        total = 0.0
        for item in order[(step - 1) * _BATCH : step * _BATCH]:
            loss = _loss(network, item) / _BATCH
            loss.backward()
            total += loss.item()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        if checkpoint and step % _CHECKPOINT_EVERY == 0:
            _save(checkpoint, weights, optimizer)
        log("reader_loss", total, step)
    return steps


def _shuffled(exercises: Sequence[Exercise], count: int) -> list[Exercise]:
    chance, passes = random.Random(0), math.ceil(count / len(exercises))
    return [item for _ in range(passes) for item in chance.sample(exercises, len(exercises))][:count]


def _trainable(network: torch.nn.Module, top_layers: int | None) -> dict[str, torch.nn.Parameter]:
    stacks = [module for module in network.modules() if isinstance(module, torch.nn.ModuleList)]
    if stacks and top_layers:
        network.get_submodule(str(network.base_model_prefix)).requires_grad_(False)
        max(stacks, key=len)[-top_layers:].requires_grad_(True)
    return {name: weight for name, weight in network.named_parameters() if weight.requires_grad}


def _loss(network: TorchNetwork, item: Exercise) -> torch.Tensor:
    """Add to the usual loss on the answer's ends that of the choice made with the ranker, whose mistakes count most."""
    encoded = network.encode(item.passage.question, item.passage.text)
    logits = network.logits(encoded)
    ends = torch.tensor(encoded.token_span(*item.answer), device=logits.device)
    spans = torch.tensor([*(encoded.token_span(e.start, e.end) for e in item.passage.excerpts), (0, 0)])
    chances = [excerpt.option.chance for excerpt in item.passage.excerpts]
    ranker = torch.tensor([*chances, 1 - sum(chances)], device=logits.device).clamp(min=1e-4).log()
    choice = (ranker + _READER_WEIGHT * (logits[0, spans[:, 0]] + logits[1, spans[:, 1]])).log_softmax(0)
    return torch.nn.functional.cross_entropy(logits, ends) / 2 - choice[item.right]


def _save(path: Path, weights: dict[str, torch.nn.Parameter], optimizer: torch.optim.Optimizer) -> None:
    tensors = {f"{name}/weight": weight.data for name, weight in weights.items()}
    for name, weight in weights.items():
        tensors |= {f"{name}/{part}": value for part, value in optimizer.state[weight].items()}
    with atomic_path(path) as temporary:
        save_file(tensors, temporary)


def _resume(path: Path, weights: dict[str, torch.nn.Parameter], optimizer: torch.optim.Optimizer) -> int:
    """Restore a checkpoint, and return its step."""
    step = 0
    for key, tensor in load_file(path).items():
        name, _, part = key.partition("/")
        if part == "weight":
            weights[name].data.copy_(tensor)
        elif part == "step":
            optimizer.state[weights[name]][part], step = tensor, int(tensor)
        else:
            optimizer.state[weights[name]][part] = tensor.to(weights[name].device)
    return step
