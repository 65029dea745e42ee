"""The tagger's network in torch, for training, and its way to and from the ONNX file that reads pages."""

import logging
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx.numpy_helper import to_array
from onnxruntime.quantization import quantize_dynamic

from emodels_pipeline.models.hub import load_transformer
from emodels_pipeline.models.tagging.inputs import TRAIT_SIZE

# Each token is scored as a span's start, as its end, and as inside it.
MARKS = 3
_PRIOR = -5.0


class Network(torch.nn.Module):
    """One encoder reads both windows and fields' names, so one pass over a window serves every field.

    A token's score for a field is the product of its vector and the name's. Both heads start as the identity, which
    keeps what the base model knows of which words go together.
    """

    def __init__(self, base: str) -> None:
        super().__init__()
        _, self.encoder = load_transformer(base, "AutoModel")
        self.encoder.pooler = None
        self.encoder.set_attn_implementation("eager")
        self.encoder.get_input_embeddings().requires_grad_(False)
        width, self._hidden = self.encoder.get_input_embeddings().embedding_dim, self.encoder.config.hidden_size
        self.names, self.traits = torch.nn.Linear(width, width, bias=False), torch.nn.Linear(TRAIT_SIZE, width)
        self.marks = torch.nn.Linear(self._hidden, MARKS * (self._hidden + 1))
        self.question = torch.nn.Linear(self._hidden, self._hidden)
        for weights in (*self.traits.parameters(), self.marks.bias, self.question.bias):
            torch.nn.init.zeros_(weights)
        self.names.weight.data = 0.2 * torch.eye(width)
        self.question.weight.data = torch.eye(self._hidden)
        self.marks.weight.data = 0.5 * torch.eye(self._hidden + 1, self._hidden).repeat(MARKS, 1)

    def forward(
        self, words: torch.Tensor, names: torch.Tensor, traits: torch.Tensor, mask: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return each token's vector for each mark, and each text's vector as a question."""
        unseen = (mask[:, None, None, :] - 1) * 1e4
        states = self.encoder(inputs_embeds=words + self.names(names) + self.traits(traits), attention_mask=unseen)[0]
        question = torch.nn.functional.normalize(self.question((states * mask[..., None]).sum(1)), dim=-1)
        # The last number of a token's vector is its bias, whatever the field.
        marks = self.marks(states).unflatten(-1, (MARKS, self._hidden + 1))
        marks = torch.cat([marks[..., :-1], marks[..., -1:] + _PRIOR], -1)
        return marks, torch.cat([question, torch.ones_like(question[:, :1])], -1)

    def tuned_weights(self) -> dict[str, torch.nn.Parameter]:
        return {name: weights for name, weights in self.named_parameters() if weights.requires_grad}

    def save(self, path: Path) -> None:
        """Write the network in 8 bits, without the word vectors, and with each weight under its name."""
        width = self.names.in_features
        inputs = {"words": (1, 5, width), "names": (1, 5, width), "traits": (1, 5, TRAIT_SIZE), "mask": (1, 5)}
        with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                self.cpu().eval(),
                tuple(map(torch.ones, inputs.values())),
                plain := Path(scratch, "plain.onnx"),
                input_names=list(inputs),
                output_names=["marks", "question"],
                dynamic_axes={name: {1: "tokens"} for name in (*inputs, "marks")},
                dynamo=False,
            )
            graph = onnx.load(plain)
            self._name_matrices(graph.graph)
            # It logs advice to the root logger. Seven bits keep processors without VNNI from overflowing.
            logging.disable(logging.WARNING)
            quantize_dynamic(graph, path, ["MatMul"], per_channel=True, reduce_range=True)
            logging.disable(logging.NOTSET)

    def _name_matrices(self, graph: onnx.GraphProto) -> None:
        """The exporter transposes each matrix, and forgets its name."""
        names = {w.detach().numpy().T.tobytes(): name for name, w in self.tuned_weights().items() if w.dim() == 2}
        renamed = {w.name: names[w.raw_data] for w in graph.initializer if "::" in w.name and w.raw_data in names}
        for weights in graph.initializer:
            weights.name = renamed.get(weights.name, weights.name)
        for node in graph.node:
            node.input[:] = [renamed.get(name, name) for name in node.input]

    def load(self, path: Path) -> None:
        stored = {weights.name: to_array(weights) for weights in onnx.load(path).graph.initializer}
        for name, weights in self.tuned_weights().items():
            if f"{name}_quantized" in stored:
                weights.data = torch.tensor(
                    np.ascontiguousarray((stored[f"{name}_quantized"] * stored[f"{name}_scale"]).T)
                )
            elif name in stored:
                weights.data = torch.tensor(stored[name])
