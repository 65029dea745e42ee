"""Typed values, and labels that stand for a phrase of the page."""

import pytest

from emodels_pipeline.document import LabelledPage
from emodels_pipeline.document.align import find
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.fields.schema import Schema
from emodels_pipeline.wrappers import Wrapper, learn
from tests.wrappers.pages import document, read, taught


def page(name, note):
    return f'<div aria-hidden="true">Menu</div><h1>{name}</h1><p class="make">Acme</p><p class="note">{note}</p>'


def from_notes(field, *notes):
    examples = ((page(f"Mug {'ABC'[at]}", note), {field: label}) for at, (note, label) in enumerate(notes))
    wrapper = Wrapper.from_json(taught("auto", *examples).as_json())
    return lambda note: read(wrapper, page("Pan", note))[field]


@pytest.mark.parametrize("field", ["in_stock", "ok"])
@pytest.mark.parametrize("second", [("Sold out", "FALSE"), ("In stock", "true")])
def test_a_boolean_stands_for_any_phrase_about_stock(field, second):
    value = from_notes(field, ("In stock", "true"), second)
    assert list(map(value, ["In stock", "Only 3 left in stock", "Out of stock", "Ask us"])) == [
        "true",
        "true",
        "false",
        None,
    ]


@pytest.mark.parametrize(("new", "old"), [("true", "false"), ("new", "second-hand")])
def test_a_label_stands_for_the_phrase_that_goes_with_it(new, old):
    value = from_notes("x", ("Sealed in 2 days", new), ("Has been opened", old), ("Sealed in 10 days", new))
    assert list(map(value, ["Has been opened", "Sealed in 5 days", "Ask us"])) == [old, new, None]


def test_labels_that_no_phrase_explains_are_refused():
    with pytest.raises(EmodelsError, match="is not on the page"):
        from_notes("x", ("Red", "warm"), ("Blue", "cold"))


def test_a_span_says_which_phrase_is_meant():
    examples = []
    for note, label in [("Gift wrapped", "true"), ("As it is", "false")]:
        shown = document(page("Mug", note))
        examples.append(LabelledPage(shown.page, {"x": label}, {"x": [shown.span(*find(shown, note)[0])]}))
    assert read(learn(examples, "dom"), page("Pan", "As it is")) == {"x": "false"}


def test_a_boolean_in_a_script_and_a_number_that_is_written_for_machines():
    html = '<p aria-hidden="true">Mug</p><script>var product = {{"gift": {}, "rating": {}}}</script>'.format
    wrapper = taught(
        "dom",
        *((html(gift, mark), {"gift": gift, "rating": mark}) for gift, mark in [("true", "4.5"), ("false", "3.2")]),
    )
    assert read(wrapper, html("false", "4.667")) == {"gift": "false", "rating": "4.667"}


def test_a_typed_value_is_valid_or_null():
    html = "<p class=a>{}</p><p class=b>{}</p><p class=c>{}</p><p class=d>{}</p>".format
    labels = {"ean": "4006381333931", "tel": "+442079460000", "cost": "1200.00", "stock": "InStock"}
    example = html("4006381333931", "+44 (0)20 7946 0000", "1.200,00 €", "Add to cart"), labels
    wrapper = taught("dom", example, types=Schema.parse("ean:gtin,tel:phone,cost:price,stock:availability"))
    assert read(wrapper, html("5901234123457", "+33 1 23 45 67 89", "9,50 €", "Sold out")) == {
        "ean": "5901234123457",
        "tel": "+33123456789",
        "cost": "9.50",
        "stock": "OutOfStock",
    }
    assert read(wrapper, html("5901234123458", "Call 2", "Ask us", "Red")) == dict.fromkeys(labels)
