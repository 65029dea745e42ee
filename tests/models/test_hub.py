import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from emodels_pipeline.document import Document, Page
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.layout import layout_of
from emodels_pipeline.models.encoder import Encoder
from emodels_pipeline.models.features.tokens import load_vocabulary
from emodels_pipeline.models.hub import load_transformer, model_file, with_revision
from emodels_pipeline.models.tagging.inputs import TokenEncoder
from emodels_pipeline.models.tagging.network import Network
from emodels_pipeline.models.tagging.tagger import Tagger
from emodels_pipeline.models.tagging.windows import windows_of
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
def test_any_family_of_base_model_gives_the_same_marks_by_onnx_as_by_torch(encoder, family):
    import torch
    import transformers

    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.2}
    config = transformers.AutoConfig.for_model(family, vocab_size=700, pad_token_id=0, **sizes)
    transformers.set_seed(0)
    transformers.AutoModelForQuestionAnswering.from_config(config).save_pretrained(encoder)
    network, base = Network(str(encoder)), str(encoder.absolute())
    network.save(encoder / "tagger.onnx")
    network.load(encoder / "tagger.onnx")
    [window] = windows_of(layout_of(Document(Page.from_html("<p>A kettle \ud800. Price: $4.20."))))
    [marks] = Tagger(encoder / "tagger.onnx", base).read([window], {"price": Field()})["price"]

    tokens = TokenEncoder(load_vocabulary(base))
    inputs = ((*tokens.vectors(t), np.ones(len(t.ids), "f")) for t in (tokens.window(window), tokens.question("price")))
    (vectors, _), (_, question) = (network(*(torch.tensor(part[None]) for part in parts)) for parts in inputs)
    assert marks.odds == pytest.approx((vectors[0, 1:-1] @ question[0]).detach().numpy(), abs=0.15)
