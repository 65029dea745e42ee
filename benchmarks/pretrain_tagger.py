"""Rebuild the shipped tagger: `python -m benchmarks.pretrain_tagger`. It takes about 40 minutes on one core.

The first stage sees no page of the `NEW_KINDS`, real or made up, so it shows how the tagger does on kinds of page that
it has never seen. The second learns those too: once without each fold of their sites, to be scored, and once to ship.
`no-swde` is a first stage that sees no page of that corpus either, and is only scored.
"""

import pickle
import shutil
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from benchmarks.harness import ROOT
from benchmarks.made_up_fields import KINDS
from benchmarks.pretraining_data import sites_of
from benchmarks.tagger_data import NEW_KINDS, Mixture, Samples, collect
from emodels_pipeline.document.page import stable_hash
from emodels_pipeline.models.features.tokens import load_vocabulary
from emodels_pipeline.models.storage import DEFAULT_ENCODER, pretrained_folder
from emodels_pipeline.models.tagging.inputs import TokenEncoder
from emodels_pipeline.models.tagging.network import Network
from emodels_pipeline.models.tagging.training import train

STAGES = ROOT / ".peers" / "tagger"
FOLDS = 2
_FIRST_STEPS, _SECOND_STEPS = 2500, 520

_SEEN = {"articles": 7, "stories": 1.5, "recipes": 5, "shops": 2, "stores": 2, "products": 1, "homes": 1}
_SEEN |= {f"swde/{name}": 1.3 for name in ("auto", "book", "camera", "movie", "nbaplayer", "restaurant", "university")}
_SEEN |= {"markup": 18, "captions": 14} | {f"made-up {kind}": 3.3 for kind in KINDS if kind not in NEW_KINDS}
_NEW = {"places": 42, "events": 16, "jobs": 16, "swde/job": 4} | {f"made-up {kind}": 15 for kind in NEW_KINDS}


def fold_of(site: str) -> int:
    return stable_hash(site) // 5 % FOLDS


@cache
def _encoder() -> TokenEncoder:
    return TokenEncoder(load_vocabulary(DEFAULT_ENCODER))


@cache
def _samples() -> Samples:
    if not (kept := STAGES / "samples.pickle").exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(pickle.dumps(collect(_encoder())))
    return pickle.loads(kept.read_bytes())


def stage(name: str) -> Path:
    """Return the network of `first`, `no-swde`, `fold-N` or `second`. Each is trained once, into `.peers/`."""
    if (path := STAGES / f"{name}.onnx").exists():
        return path
    network = Network(DEFAULT_ENCODER)
    if name in ("first", "no-swde"):
        shares = {source: share for source, share in _SEEN.items() if name == "first" or "swde" not in source}
        mixture, steps, rate = Mixture(_samples(), shares), _FIRST_STEPS, 2e-4
    else:
        network.load_state_dict(load_file(stage("first").with_suffix(".safetensors")), strict=False)
        left_out = {site for kind in NEW_KINDS for site in sites_of(kind) if name == f"fold-{fold_of(site)}"}
        mixture, steps, rate = Mixture(_samples(), _SEEN | _NEW, left_out), _SECOND_STEPS, 1.2e-4
    losses: list[float] = []

    def log(loss: float, step: int) -> None:
        losses.append(loss)
        if step % 100 == 0:
            print(f"{name}, step {step}: loss {sum(losses[-100:]) / 100:.3f}", flush=True)

    train(network, _encoder(), mixture, steps, rate, log, STAGES / f"{name}.checkpoint")
    save_file(
        {name: weights.data for name, weights in network.tuned_weights().items()}, path.with_suffix(".safetensors")
    )
    network.save(path)
    return path


if __name__ == "__main__":
    torch.set_num_threads(1)
    shutil.copy(stage("second"), pretrained_folder("fields") / "tagger.onnx")
