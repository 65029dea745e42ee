from datetime import date
from decimal import Decimal

import pytest

from emodels_pipeline.document.dates import parse_date
from emodels_pipeline.document.values import parse_price
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.inference import infer_field


@pytest.mark.parametrize(
    "text",
    [
        "2025-09-04T10:00:00+02:00",
        "4 Sep 2025",
        "Posted September 4th, 2025 by Ada",
        "4. September 2025",
        "04.09.2025",
        "4 de septiembre de 2025",
        "4 сентября 2025 г.",
        "4 सितंबर 2025",
        "2025年9月4日",
        "9/4/25",
    ],
)
def test_a_date_is_read_in_any_spelling(text):
    assert parse_date(text) == date(2025, 9, 4)


@pytest.mark.parametrize(("language", "month"), [("en-US", 3), ("", 3), ("en-GB", 4), ("fr", 4)])
def test_the_language_says_whether_the_month_comes_first(language, month):
    assert parse_date("03/04/2025", language).month == month


@pytest.mark.parametrize("text", ["30 February 2025", "version 1.2.10.4", "12 apples 2025", "call 555-12-2025", ""])
def test_what_is_no_date(text):
    assert parse_date(text) is None


@pytest.mark.parametrize(
    ("text", "amount"),
    [("$1,299", "1299"), ("1.299,50 €", "1299.5"), ("1\xa0299,5 kr", "1299.5"), ("0.125", "0.125"), ("-3 °C", "-3")],
)
def test_a_price_is_read_with_any_marks(text, amount):
    assert parse_price(text) == Decimal(amount)


@pytest.mark.parametrize(
    ("labels", "shown", "normalised"),
    [
        (["2025-09-04", None], "4 Sep 2025", "2025-09-04"),
        (["4 Sep 2025"], "5 Sep 2025", "5 Sep 2025"),
        (["12.50", "3"], "12,50 €", "12.50"),
        (["$12.50"], "$3.00", "$3.00"),
        (["00123", "00456"], "00789", "00789"),
        (["https://a.example/1.jpg"], "../2.jpg", "https://b.example/2.jpg"),
        (["InStock"] * 9 + ["OutOfStock"], "Out of stock", "OutOfStock"),
        (["90210"], "02134", "02134"),
        (["12.50"], "Free", None),
    ],
)
def test_values_are_normalised_as_the_labels_were(labels, shown, normalised):
    field = infer_field(labels)
    assert field.normalise(shown, "https://b.example/shop/item") == normalised
    assert Field.from_json(field.as_json()) == field


def test_one_list_among_the_labels_makes_a_list_field():
    assert infer_field(["1.50", ["2", "3"], None]) == Field("number", is_list=True, normalised=True)
