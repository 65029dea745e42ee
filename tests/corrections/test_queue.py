from emodels_pipeline.extraction.corrections.items import ItemRow
from emodels_pipeline.extraction.corrections.queue import queue
from emodels_pipeline.store.corrections import CorrectedItem, Correction, LoggedCorrection


def row(key, price="4.20", confidence=0.95, **others):
    return ItemRow(
        key, key, key, "", {"name": "Blue mug", "price": price}, {"name": 0.95, "price": confidence}, **others
    )


def accepted(key, **values):
    corrections = [Correction(field=name, value=value, was=value) for name, value in values.items()]
    return [LoggedCorrection(None, None, CorrectedItem(key=key, corrections=corrections), one) for one in corrections]


ROWS = [
    *(row(f"plain {number}") for number in range(8)),
    row("unsure", confidence=0.4),
    row("odd", "Call us for a price"),
    row("empty", None),
    row("empty too", None),
    row("disputed", disputes={"": "the wrapper and the model disagree"}),
]


def test_doubtful_items_come_first_with_their_reasons():
    assert {one.row.key: one.reasons for one in queue(ROWS, [])[:5]} == {
        "disputed": ["the wrapper and the model disagree"],
        "empty": ["price is empty"],
        "empty too": ["price is empty"],
        "unsure": ["price has a confidence of 40%"],
        "odd": ["price is unlike the others"],
    }


def test_an_accepted_item_leaves_the_queue_and_those_like_it_move_back():
    keys = [one.row.key for one in queue(ROWS, accepted("empty", name="Blue mug", price=None))]
    assert keys[:4] == ["disputed", "unsure", "odd", "empty too"]
    assert "empty" not in keys


def test_a_field_that_the_site_never_or_hardly_has_is_no_reason():
    rows = [one._replace(values={**one.values, "size": None, "colour": None}) for one in ROWS]
    rows[0].values["colour"] = "Blue"
    reasons = [why for one in queue(rows, accepted("odd", name="", price="", colour=None)) for why in one.reasons]
    assert [why for why in reasons if not why.startswith(("price", "the wrapper"))] == ["colour is unlike the others"]
    assert "odd" not in [one.row.key for one in queue(rows, accepted("odd", name="", price="", colour=None))]
