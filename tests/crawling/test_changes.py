import pytest

from emodels_pipeline.crawling.changes import ItemState, changed_fields
from emodels_pipeline.document import Document, Page


def state(html, price, normalised=None):
    evidence = {"price": {"text": normalised or price}} if price else {}
    return ItemState({"price": price}, {"price": price}, evidence, Document(Page.from_html(html)))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (state("<b>10</b>", "10"), state("<s>10</s><b>8</b>", "8")),
        (state("<s>10</s><b>8</b>", "8"), state("<div>10</div>", "10")),
        (state("<b>10</b>", "10"), state("<b>Sold out, 110 sold</b>", None)),
        (state("<b>1.299,00</b>", "1299.00", "1.299,00"), state("<b>1.199,00</b>", "1199.00", "1.199,00")),
        (state("<b>10</b> <i>10</i> <i>12</i>", "10"), state("<b>12</b> <i>10</i> <i>12</i>", "12")),
        (state('<meta content="10">', "10"), state('<meta content="12">', "12")),
    ],
)
def test_a_value_that_comes_or_goes_is_the_sites_change(before, after):
    assert changed_fields(before, after) == ["price"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (state("<s>10</s> <b>8</b> Monday", "10"), state("<s>10</s> <b>8</b> Tuesday", "8")),
        (state("<b>10</b>", "10"), state("<div><i>10</i></div>", None)),
        (state("<b>10</b>", None), state("<b>10</b> Tuesday", "10")),
        (state("<b>4,20</b>", "4,20"), state("<b>4,20</b> Tuesday", "4.20", "4,20")),
    ],
)
def test_a_value_that_is_only_read_differently_is_not(before, after):
    assert changed_fields(before, after) == []


def named(html, name, rules=None):
    page = Document(Page.from_html(html))
    return ItemState({"name": name}, {"name": name}, {}, page, {"name": rules} if rules else {})


@pytest.mark.parametrize("rules", [None, "t1"])
def test_a_redesign_that_parts_a_text_does_not_change_it(rules):
    before = named("<h1><b>Oak lamp</b> <i>with a shade</i></h1>", "Oak lamp with a shade", rules)
    parted = '<h2 class="x">with a shade</h2><div class="y">{}</div>'
    assert changed_fields(before, named(parted.format("Oak lamp"), "with a shade", rules)) == []
    assert changed_fields(before, named(parted.format("Elm lamp"), "with a shade", rules)) == ["name"]


@pytest.mark.parametrize(("rules", "fields"), [("t1", ["name"]), (None, [])])
def test_values_that_trade_places_have_changed_only_where_a_wrapper_reads_them(rules, fields):
    before, after = named("<b>Oak</b> <i>Elm</i>", "Oak", rules), named("<b>Elm</b> <i>Oak</i>", "Elm", rules)
    assert changed_fields(before, after) == fields


@pytest.mark.parametrize(("second", "fields"), [("mug.jpg?w=800", []), ("cup.jpg", ["name"])])
def test_a_picture_at_another_size_is_the_same_picture(second, fields):
    states = (named(f'<img src="{url}">', url) for url in ("http://a.test/mug.jpg", f"http://a.test/{second}"))
    assert changed_fields(*states) == fields
