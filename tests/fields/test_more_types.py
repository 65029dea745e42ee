import pytest

from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.registry import TYPES, suggested_type


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("time", "7 pm", "19:00"),
        ("time", "12:15 a.m.", "00:15"),
        ("time", "Beginn 20.30 Uhr", "20:30"),
        ("time", "19h", "19:00"),
        ("time", "7:30 - 9 PM", "19:30"),
        ("time", "11 - 1 pm", "11:00"),
        ("time", "2026-08-04T19:00:00+02:00", "19:00"),
        ("time", "04.08.2026", None),
        ("time", "20 m", None),
        ("duration", "1 hr 30 mins", "PT1H30M"),
        ("duration", "90 Minuten", "PT1H30M"),
        ("duration", "1½ hours", "PT1H30M"),
        ("duration", "PT45M", "PT45M"),
        ("duration", "1:02:03", "PT1H2M3S"),
        ("duration", "6 months", "P6M"),
        ("duration", "3 mugs", None),
        ("money_range", "$80-100k a year", "80000-100000"),
        ("money_range", "50 000 – 80 000 CZK", "50000-80000"),
        ("money_range", "£12.50 per hour", "12.50"),
        ("money_range", "Competitive", None),
        ("postcode", "sk9 2gh", "SK9 2GH"),
        ("postcode", "90028-1234", "90028-1234"),
        ("postcode", "Home", None),
        ("city", "St. Louis", "St. Louis"),
        ("city", "Call 555 0100", None),
        ("address", "1 Quay St, Hull", "1 Quay St, Hull"),
        ("address", "Contact", None),
        ("street", "info@a.example", None),
        ("organization", "© 2024 Acme Ltd. All rights reserved.", "Acme Ltd"),
        ("organization", "2024", None),
    ],
)
def test_a_value_is_valid_or_null(kind, text, value):
    assert Field(kind, normalised=True).normalise(text) == value


@pytest.mark.parametrize(
    ("kind", "text", "found"),
    [
        ("time", "Doors open at 7:30 pm, on 04.08.2026", "7:30 pm"),
        ("duration", "Ready in 1 hour and 5 minutes, for 4", "1 hour and 5 minutes"),
        ("money_range", "We pay $113,750 - $162,500 a year", "$113,750 - $162,500"),
        ("postcode", "Toronto, ON M9B 1P2", "M9B 1P2"),
    ],
)
def test_a_value_is_found_inside_a_text(kind, text, found):
    assert TYPES[kind].pattern.search(text)[0] == found


def test_a_name_suggests_a_type_that_checks_a_value_and_keeps_its_spelling():
    names = ("zip code", "fax", "start time", "cook time", "date posted", "email address", "candidate")
    assert list(map(suggested_type, names)) == ["postcode", "phone", "time", "duration", "date", "email", None]
    assert [Field("phone").normalise(text) for text in ("(305) 470-2700", "Call us")] == ["(305) 470-2700", None]
