"""Teaching the network from windows whose spans are marked."""

import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from emodels_pipeline.atomic import atomic_path
from emodels_pipeline.document.align import Slice
from emodels_pipeline.document.table import Floats
from emodels_pipeline.models.tagging.inputs import TokenEncoder, WindowTokens
from emodels_pipeline.models.tagging.network import MARKS, Network
from emodels_pipeline.terminal import track

BATCH = 16
_CHECKPOINT_EVERY = 50
# The heads and the layout's weights are new to the base model, so they learn faster.
_NEW_WEIGHTS_SPEED = 4
# Batches are cut from so many at a time, sorted by length, so that little of them is padding.
_POOL = 16
_PADDING, _SHORT, _UNANSWERED = 8, 5, 24
_NAMES_DROPPED, _WORDS_DROPPED = 0.3, 0.04


class MarkedWindow(NamedTuple):
    """For each question, the spans that answer it. The spans that are `ambiguous` are not scored."""

    tokens: WindowTokens
    spans: Mapping[str, Sequence[Slice]]
    ambiguous: Mapping[str, Sequence[Slice]] = {}


def train(
    network: Network,
    encoder: TokenEncoder,
    draw: Callable[[random.Random], MarkedWindow],
    steps: int,
    rate: float,
    log: Callable[[float, int], None],
    checkpoint: Path | None = None,
) -> None:
    """Train in place on the windows that `draw` gives. With the same `checkpoint`, a cut run resumes."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    has_bfloat16 = device == "cuda" or bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    weights = network.to(device).eval().tuned_weights()
    groups = [[w for name, w in weights.items() if name.startswith("encoder") == side] for side in (True, False)]
    optimizer = torch.optim.AdamW([{"params": group} for group in groups], weight_decay=0.01, fused=True)
    done = _resume(checkpoint, weights, optimizer) if checkpoint and checkpoint.exists() else 0
    batches = _batches(draw, random.Random(0))
    for step, batch in track(zip(range(1, steps + 1), batches, strict=False), "Fine-tuning the tagger", steps):
        if step <= done:
            continue
        warmth = min(step / (steps / 15), 1 - (step - 1) / steps)
        for group, speed in zip(optimizer.param_groups, (1, _NEW_WEIGHTS_SPEED), strict=True):
            group["lr"] = rate * speed * warmth
        with torch.autocast(device, torch.bfloat16, enabled=has_bfloat16):
            loss = _loss(network, encoder, batch, device)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        if checkpoint and step % _CHECKPOINT_EVERY == 0:
            _save(checkpoint, weights, optimizer)
        log(loss.item(), step)


def _batches(draw: Callable[[random.Random], MarkedWindow], rng: random.Random) -> Iterator[list[MarkedWindow]]:
    while True:
        pool = sorted((_varied(draw(rng), rng) for _ in range(_POOL * BATCH)), key=lambda w: len(w.tokens.ids))
        yield from (pool[start : start + BATCH] for start in rng.sample(range(0, len(pool), BATCH), _POOL))


def _varied(window: MarkedWindow, rng: random.Random) -> MarkedWindow:
    """Hide the classes, and swap a few words, so that few pages are not learned by heart."""
    ids, offsets, traits, names = window.tokens
    own = ids[1:-1].tolist()
    swapped = [rng.choice(own) if rng.random() < _WORDS_DROPPED else token for token in own]
    names = np.full_like(names, -1) if rng.random() < _NAMES_DROPPED else names
    return window._replace(tokens=WindowTokens(np.array([ids[0], *swapped, ids[-1]]), offsets, traits, names))


def _loss(network: Network, encoder: TokenEncoder, batch: Sequence[MarkedWindow], device: str) -> torch.Tensor:
    def run(texts: Sequence[WindowTokens], step: int) -> tuple[torch.Tensor, torch.Tensor]:
        marks, questions = network(*(torch.from_numpy(part).to(device) for part in _padded(encoder, texts, step)))
        return marks[: len(texts)], questions[: len(texts)]

    encoded = {question: encoder.question(question) for question in _questions(batch)}
    short, long = ([q for q, tokens in encoded.items() if (len(tokens.ids) > _SHORT) == side] for side in (False, True))
    questions = short + long
    asked = torch.cat([run([encoded[question] for question in group], _SHORT)[1] for group in (short, long) if group])
    marks, _ = run([window.tokens for window in batch], _PADDING)
    targets = np.zeros((len(batch), len(questions), marks.shape[1], MARKS), np.float32)
    weights = np.zeros_like(targets)
    for index, window in enumerate(batch):
        for number, question in enumerate(questions):
            if question in window.spans:
                _fill(window, question, targets[index, number], weights[index, number])
    with torch.autocast(device, enabled=False):
        scores = torch.einsum("wtmd,qd->wqtm", marks.float(), asked.float())
        losses = torch.nn.functional.binary_cross_entropy_with_logits(
            scores, torch.from_numpy(targets).to(device), torch.from_numpy(weights).to(device), reduction="sum"
        )
    return losses / len(batch)


def _questions(batch: Sequence[MarkedWindow]) -> list[str]:
    """Each question costs a pass, so of those that no window answers, only the commonest are kept."""
    answered = dict.fromkeys(question for window in batch for question, spans in window.spans.items() if spans)
    others = Counter(question for window in batch for question in window.spans if question not in answered)
    return [*answered, *(question for question, _ in others.most_common(_UNANSWERED))]


def _padded(encoder: TokenEncoder, texts: Sequence[WindowTokens], step: int) -> list[Floats]:
    """Return the network's inputs in few shapes, since the kernels are compiled anew for each."""
    shape = math.ceil(len(texts) / 8) * 8, math.ceil(max(len(text.ids) for text in texts) / step) * step
    inputs = [(*encoder.vectors(text), np.ones(len(text.ids), np.float32)) for text in texts]
    padded = [np.zeros(shape + part.shape[1:], np.float32) for part in inputs[0]]
    for index, parts in enumerate(inputs):
        for whole, part in zip(padded, parts, strict=True):
            whole[index, : len(part)] = part
    return padded


def _fill(window: MarkedWindow, question: str, targets: Floats, weights: Floats) -> None:
    starts, ends = window.tokens.offsets.T
    # A span has one start and one end, and many tokens inside.
    weights[: len(starts)] = 1, 1, 0.3
    for start, end in window.ambiguous.get(question, ()):
        weights[np.flatnonzero((starts < end) & (ends > start))] = 0
    for start, end in window.spans[question]:
        if len(inside := np.flatnonzero((starts < end) & (ends > start) & (starts < ends))):
            targets[inside, 2], weights[inside] = 1, (1, 1, min(0.3, 2 / len(inside)))
            # A span that the window cuts has no mark there.
            targets[inside[0], 0], targets[inside[-1], 1] = start >= 0, end <= ends.max()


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
        else:
            optimizer.state[weights[name]][part] = tensor.to(weights[name].device)
            step = int(tensor) if part == "step" else step
    return step
