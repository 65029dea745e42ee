"""The steps between the ranker and the answer: the vote and the calibration."""

import numpy as np
import pytest

from emodels_pipeline.document import Document, Page
from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.calibration import Calibration, HeldOutValue
from emodels_pipeline.models.features.candidates import Wanted, candidates
from emodels_pipeline.models.features.table import make_table
from emodels_pipeline.models.features.tokens import load_tokens
from emodels_pipeline.models.keys import value_key
from emodels_pipeline.models.model import Model
from emodels_pipeline.models.options import option_at
from emodels_pipeline.models.storage import DEFAULT_ENCODER
from emodels_pipeline.models.vote import vote


def table_of(html):
    return make_table(Document(Page.from_html(html)), load_tokens(DEFAULT_ENCODER), Wanted())


def option(table, text, chance):
    row = next(row for row in range(len(table)) if table.text(row) == text)
    return option_at(table, [row], int(table.keys["text"][row]), chance)


def test_the_vote_mends_the_one_page_that_disagrees():
    tables = [table_of(f"<p>Was <s>{n}9</s></p><p>Now <b>{n}5</b></p>") for n in range(1, 6)]
    chances = [0.4, 0.9, 0.9, 0.8, 0.9]
    options = [
        [option(table, f"{n}9", 0.95 - now), option(table, f"{n}5", now)]
        for n, (table, now) in enumerate(zip(tables, chances, strict=True), 1)
    ]
    assert vote(options, is_list=False)[0][0].mention.value == "15"


def test_calibration_mends_an_overconfident_model_and_finds_a_precisions_threshold():
    chance = np.random.default_rng(0)
    truths = chance.uniform(0.01, 0.99, 4000)
    candidates, right = truths**3 / (truths**3 + (1 - truths) ** 3), chance.random(4000) < truths
    calibration = Calibration().refitted(
        [HeldOutValue(*pair, 1) for pair in zip(candidates, right, strict=True)], 4000, 4000
    )
    confidences = np.array([calibration.confidence(candidate) for candidate in candidates])
    assert right[candidates >= 0.9].mean() < 0.9 <= right[confidences >= 0.9].mean()
    assert right[confidences >= calibration.threshold_for(0.8)].mean() == pytest.approx(0.8, abs=0.02)


def test_a_fraction_has_one_key_however_it_is_written():
    assert value_key("1½ cups") == value_key("1 1/2 cups") != value_key("112 cups")


def test_the_inside_of_a_long_menu_is_no_candidate_unless_a_list_is_wanted():
    menu = "".join(f"<li><a href='/{number}'>Entry {number}</a>" for number in range(100))
    document = Document(Page.from_html(f"<h1>Desk lamp</h1><p>Green</p><ul>{menu}</ul><footer>Call 555 0100</footer>"))
    for field, has_middle in ((Field(), False), (Field(is_list=True), True)):
        texts = {candidate.text for candidate in candidates(document, Wanted.by([field]))}
        assert {"Green", "Entry 3", "Entry 99", "Call 555 0100"} <= texts
        assert ("Entry 50" in texts) == has_middle


def test_a_page_of_many_sibling_links_is_read():
    links = "".join(f"<a href='/{number}'>Entry {number}</a> " for number in range(20_000))
    result = Model.for_fields(["link"]).read([Document(Page.from_html(f"<h1>Index</h1>{links}"))], tagger_mode="none")[
        0
    ]
    assert result.error is None
