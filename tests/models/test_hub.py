import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.models.encoder import Encoder
from emodels_pipeline.models.hub import load_transformer, model_file, with_revision
from emodels_pipeline.models.reading.light import LightNetwork
from emodels_pipeline.models.reading.network import MAX_TOKENS, TorchNetwork
from tests.formats.releases import RELEASES

TINY = RELEASES / "0.2.0" / "encoder"


def change(path, **settings):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))


@pytest.fixture
def encoder():
    return shutil.copytree(TINY, Path("encoder"))


def test_a_model_with_code_of_its_own_is_refused_without_a_prompt(encoder, capsys):
    change(encoder / "config.json", auto_map={"AutoModel": "custom.Model"})
    (encoder / "custom.py").write_text("raise SystemExit")
    with pytest.raises(EmodelsError, match="comes with code of its own"):
        load_transformer("encoder", "AutoModel")
    assert capsys.readouterr().out == ""


def test_a_name_with_its_revision_outlasts_an_update(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    cached = tmp_path / "models--acme--encoder"
    (cached / "refs").mkdir(parents=True)

    def publish(commit):
        shutil.copytree(TINY, cached / "snapshots" / commit)
        (cached / "refs" / "main").write_text(commit)

    publish("a" * 40)
    name = with_revision("acme/encoder")
    publish("b" * 40)
    assert name == with_revision(name) == f"acme/encoder@{'a' * 40}"
    assert [model_file(n, "model.safetensors").parent.name[0] for n in (name, "acme/encoder")] == ["a", "b"]
    assert with_revision(str(TINY)) == str(TINY)


def test_a_model_that_is_cached_in_part_gets_its_tokenizers_settings(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    change(encoder / "tokenizer_config.json", model_max_length=77)
    # This also imports transformers, which must not pick up the stand-in below.
    assert load_transformer("encoder", "AutoModel")[0].model_max_length == 77
    cached = tmp_path / "models--acme--encoder"
    snapshot = shutil.copytree(encoder, cached / "snapshots" / ("a" * 40), ignore=lambda *_: ["tokenizer_config.json"])
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text("a" * 40)

    def download(repository, filename, revision, local_files_only):
        path = (snapshot if local_files_only else encoder) / filename
        path.stat()
        return path if local_files_only else shutil.copy(path, snapshot)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    assert load_transformer("acme/encoder", "AutoModel")[0].model_max_length == 77


@pytest.mark.parametrize(
    ("settings", "pool"),
    [
        ({}, lambda states: states.mean(0)),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda states: states[0]),
        ({"pooling_mode_max_tokens": True}, lambda states: states.max(0)),
        ({"pooling_mode": "lasttoken"}, lambda states: states[-1]),
    ],
)
def test_an_encoder_pools_in_its_own_way(encoder, settings, pool):
    if settings:
        change(encoder / "1_Pooling" / "config.json", **settings)
    tokenizer, network = load_transformer("encoder", "AutoModel")
    vector = pool(network(**tokenizer("a copper kettle", return_tensors="pt")).last_hidden_state[0].detach().numpy())
    assert Encoder("encoder").encode(["a copper kettle"])[0] == pytest.approx(vector / np.linalg.norm(vector), abs=1e-5)


def test_an_unknown_pooling_is_refused(encoder):
    change(encoder / "1_Pooling" / "config.json", pooling_mode_weightedmean_tokens=True)
    with pytest.raises(EmodelsError, match="pools by weightedmean"):
        Encoder("encoder")


@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta", "xlm-roberta"])
def test_without_torch_a_reader_gives_the_same_scores(encoder, family):
    import transformers

    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.5}
    config = transformers.AutoConfig.for_model(family, vocab_size=700, pad_token_id=0, **sizes)
    transformers.set_seed(0)
    transformers.AutoModelForQuestionAnswering.from_config(config).half().save_pretrained(encoder)
    networks = LightNetwork("encoder"), TorchNetwork("encoder")
    ours, theirs = (
        network.encode("What is the price?", "A kettle \ud800. Price: $4.20. " * 60) for network in networks
    )
    assert (ours.tokens, len(ours.inputs["input_ids"])) == (theirs.tokens, MAX_TOKENS)
    if family != "bert":
        # The tiny tokenizer is BERT's, and the others have no token types.
        del theirs.inputs["token_type_ids"]
    assert networks[0].scores(ours) == pytest.approx(networks[1].scores(theirs), abs=1e-3)


def test_without_torch_another_kind_of_reader_says_what_to_install(encoder):
    change(encoder / "config.json", model_type="deberta-v2")
    with pytest.raises(EmodelsError, match="Install the whole product"):
        LightNetwork("encoder")
