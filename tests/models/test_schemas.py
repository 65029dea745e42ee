"""Training with what field types know: meanings, scripts, schemas and page types to start from."""

import json
from dataclasses import replace

import numpy as np
import pytest

from emodels_pipeline.config.settings import ModelSettings
from emodels_pipeline.document import Document, LabelledPage, Page
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.models.inference import labelled_fields
from emodels_pipeline.models.model import Model
from emodels_pipeline.models.ranking.trees import Trees
from emodels_pipeline.models.storage import StoredModel
from emodels_pipeline.models.training import train_model
from emodels_pipeline.models.weighing import CuedChoice, fit_weights

WOODS = ["Oak", "Ash", "Elm", "Teak", "Pine", "Yew", "Lime", "Alder"]


def table(site, number):
    in_stock, is_flat = number % 2 == 0, number % 4 < 2
    state = json.dumps({"item": {"id": number, "batch": f"B{site}X{number}", "kind": "table"}})
    html = f"""<title>{WOODS[number]} table</title><script>window.__STATE__ = {state}</script>
    <main class="s{site}" data-shelf="Z{number}{site}9"><h1>{WOODS[number]} table</h1>
    <p><s>£{number + 5}0.00</s> <b class="price">£{number + 2}0.00</b></p>
    <p>{"In stock" if in_stock else "Sold out"}</p>
    <p class="how">{"Comes in a box" if is_flat else "Arrives assembled"}</p><p>Height: {70 + number} cm</p></main>"""
    labels = {
        "title": f"{WOODS[number]} table",
        "price": f"{number + 2}0.00",
        "in_stock": str(in_stock).lower(),
        "packing": "flat_pack" if is_flat else "built",
        "batch": f"B{site}X{number}",
        "shelf": f"Z{number}{site}9",
        "height": f"{70 + number} cm",
    }
    return LabelledPage(Page.from_html(html, f"https://s{site}.example/{number}"), labels)


def trained(folder, **settings):
    pages = [table(site, number) for site in range(2) for number in range(8)]
    train_model(pages, [], ModelSettings(reader_steps=0, **settings), folder)
    return Model.load(folder)


def items(model, numbers):
    return [result.item for result in model.read([Document(table(7, number).page) for number in numbers])]


@pytest.fixture(scope="module")
def on_base(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("model"), base="product")


@pytest.mark.parametrize("field", ["title", "price", "in_stock", "packing", "batch", "shelf", "height"])
def test_booleans_choices_scripts_and_attributes_are_learned(on_base, field):
    assert [item[field] for item in items(on_base, range(4))] == [table(7, n).labels[field] for n in range(4)]


def test_a_base_adds_the_fields_that_the_labels_lack(on_base):
    assert items(on_base, [0])[0]["regularPrice"] == "50.00"
    assert {"name", "availability"}.isdisjoint(on_base.fields)


def test_a_schema_picks_and_types_the_fields(tmp_path):
    (tmp_path / "table.toml").write_text("[fields]\nprice = 'price'\nheight = 'number'")
    model = trained(tmp_path / "model", schema=tmp_path / "table.toml")
    assert items(model, [1]) == [{"price": "30.00", "height": "71"}]


@pytest.mark.parametrize(("name", "kind"), [("sku", "text"), ("ean", "text"), ("price", "number"), ("pages", "number")])
def test_a_code_is_text_though_its_labels_are_digits(name, kind):
    assert labelled_fields([{name: "8866"}, {name: "75024120"}], {})[name].kind == kind


def test_an_unknown_base_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"Unknown base 'shoes'. Known: article, jobPosting, product"):
        trained(tmp_path, base="shoes")


def test_labels_can_overrule_a_cue():
    prior = {"bias": 0, "text.struck": -3, "text.first": 1}
    choices = [CuedChoice([{"text.struck": 1}, {"text.first": 1}], [True, False], 1)] * 100
    weights = fit_weights(choices, prior)
    assert weights["text.struck"] > weights["text.first"]
    assert fit_weights([], prior) == prior


def test_trees_read_their_features_by_name():
    trees = StoredModel.pretrained("fields").shared.screen
    matrix = np.random.default_rng(0).random((20, len(trees.features)), np.float32)
    reordered = np.column_stack([np.ones(20), matrix[:, ::-1]])
    scores = trees.predict(trees.features, matrix)
    assert len(set(scores)) > 1
    assert (trees.predict(("new", *trees.features[::-1]), reordered) == scores).all()
    with pytest.raises(EmodelsError, match="needs the feature 'later'"):
        Trees(("later",), trees.text).predict(trees.features, matrix)


def test_a_model_with_a_later_releases_cue_is_refused(tmp_path):
    stored = StoredModel.pretrained("product")
    replace(stored, fields={"price": replace(stored.fields["price"], weights={"text.later": 1})}).save(tmp_path)
    with pytest.raises(EmodelsError, match="a later release made"):
        Model.load(tmp_path)
