"""Running an extractive question-answering model: with torch, or in the light install with NumPy."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.models.hub import answers_questions, load_transformer

if TYPE_CHECKING:
    import torch

MAX_TOKENS = 384


class Encoded(NamedTuple):
    """A passage's token ids and the like, and for each token of its text, its index and its characters."""

    inputs: dict[str, list[int]]
    tokens: list[tuple[int, int, int]]

    @classmethod
    def of(cls, inputs: dict[str, list[int]], parts: list[int | None], offsets: list[tuple[int, int]]) -> "Encoded":
        """`parts` has 0 for each token of the question, and 1 for each of the text."""
        return cls(inputs, [(index, *offsets[index]) for index, part in enumerate(parts) if part == 1])

    def token_span(self, start: int, end: int) -> tuple[int, int]:
        """Return the first and last tokens of some characters, or the first token of all, which means no answer."""
        inside = [index for index, first, last in self.tokens if first < end and last > start]
        return (inside[0], inside[-1]) if inside else (0, 0)


class Network(Protocol):
    def encode(self, question: str, text: str) -> Encoded: ...

    def scores(self, encoded: Encoded) -> NDArray[np.float32]:
        """Return each token's start and end scores. Passages go one at a time, so none can affect another."""


class TorchNetwork:
    """A bare encoder gets a new head, which means nothing until it is trained."""

    def __init__(self, name: str) -> None:
        self.tokenizer, self.module = load_transformer(name, "AutoModelForQuestionAnswering")
        self.has_new_head = not answers_questions(name)
        if self.has_new_head:
            # Seeded, so that training gives the same model each time.
            weights = self.module.qa_outputs.weight.data
            weights.copy_(weights.new_tensor(np.random.default_rng(0).normal(0, 0.02, weights.shape)))
        if not self.tokenizer.is_fast:
            raise EmodelsError(f"The tokenizer of {name} cannot give offsets. Choose another base model.")

    def encode(self, question: str, text: str) -> Encoded:
        encoding = self.tokenizer(
            question,
            text.encode(errors="replace").decode(),
            truncation=True,
            max_length=min(MAX_TOKENS, self.tokenizer.model_max_length),
            return_offsets_mapping=True,
        )
        offsets = encoding.pop("offset_mapping")
        return Encoded.of(dict(encoding), encoding.sequence_ids(), offsets)

    def logits(self, encoded: Encoded) -> "torch.Tensor":
        import torch

        inputs = {name: torch.tensor([ids], device=self.module.device) for name, ids in encoded.inputs.items()}
        output: Any = self.module(**inputs)
        return torch.cat([output.start_logits, output.end_logits])

    def scores(self, encoded: Encoded) -> NDArray[np.float32]:
        import torch

        with torch.inference_mode():
            return self.logits(encoded).float().cpu().numpy()


def load_network(name: str) -> Network:
    if find_spec("torch") and find_spec("transformers"):
        return TorchNetwork(name)
    from emodels_pipeline.models.reading.light import LightNetwork

    return LightNetwork(name)
