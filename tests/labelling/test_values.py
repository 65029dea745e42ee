from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum

import pytest

from tests.labelling.items import NAMES, NOW, label, labels, shown


class Size(Enum):
    LARGE = "Extra large"


@pytest.mark.parametrize(
    ("html", "value", "normalised", "text"),
    [
        ("<p>Only $1,179.00", 1179.0, "1179.0", "1,179.00"),
        ("<p>1.179,50 €", Decimal("1179.50"), "1179.50", "1.179,50"),
        ("<p>Posted 9 Jan 2025", datetime(2025, 1, 9), "2025-01-09", "9 Jan 2025"),
        ("<p>January 9, 2025 at 8:15", datetime(2025, 1, 9, 8, 15), "2025-01-09 08:15:00", "January 9, 2025"),
        ("<p>09.01.2025", date(2025, 1, 9), "2025-01-09", "09.01.2025"),
        (
            "<img src='/a/mug.jpg'>",
            "https://shop.test/a/mug.jpg",
            "https://shop.test/a/mug.jpg",
            "https://shop.test/a/mug.jpg",
        ),
        ("<a href='../maker.html'>By</a>", "../maker.html", "../maker.html", "https://shop.test/maker.html"),
        ("<p>EXTRA LARGE", Size.LARGE, "Extra large", "EXTRA LARGE"),
        ("<p>Very <i>good</i> mug</p>", "<p>Very <i>good</i> mug</p>", "Very good mug", "Very _good_ mug"),
        ("<p>Café noir", " Café noir\n".encode(), "Café noir", "Café noir"),
        ("<div data-sku='KT-7734'>", "KT-7734", "KT-7734", None),
        ("<img data-src='/big.png'>", "https://shop.test/big.png", "https://shop.test/big.png", None),
        ("<meta itemprop=price content=1179.00>", 1179.0, "1179.0", None),
        ("<time datetime='2025-01-09T08:00Z'>Yesterday</time>", date(2025, 1, 9), "2025-01-09", None),
        ("<script>var product = {gtin: '4006381333931'}</script>", 4006381333931, "4006381333931", None),
        ("""<script type="application/ld+json">{"brand": "Acme Ltd"}</script>""", "Acme Ltd", "Acme Ltd", None),
    ],
)
def test_a_cleaned_value_is_found_wherever_the_page_has_it(html, value, normalised, text):
    (found,), _ = label((f"<h1>Mug</h1>{html}", {"name": "Mug", "value": value}))
    assert (found.labelled.labels["value"], shown(found, "value")) == (normalised, [text])


def test_what_is_not_from_the_page_is_left_out_even_where_the_page_happens_to_have_it():
    def page(number, name):
        html = f"""<link rel=canonical href="/{number}"><header>acme, 4 March 2026, 1 item in your cart</header>
            <ul class=menu><li>Home<li>Kitchen<li>Garden</ul><h1>{name}</h1>"""
        return html, {
            "name": name,
            "url": f"https://shop.test/{number}",
            "spider": "acme",
            "time": NOW + timedelta(seconds=1),
            "scraped_on": date(2026, 3, 4),
            "hash": f"9f{number}c0ffee",
            "category": ["Kitchen", "Garden"][number % 2],
            "depth": 1,
            "is_new_format": True,
        }

    found, report = label(*(page(*entry) for entry in enumerate(NAMES)))
    assert [page.labelled.labels for page in found] == [{"name": name} for name in NAMES]
    lines = list(report.lines())
    assert lines[:2] == ["Item, from 6 pages:", "  name           6 of 6 found"]
    assert '  category       0 of 6 found, so it is left out. Not found: "Kitchen", "Garden"' in lines


def test_a_value_that_is_not_found_is_unknown_and_only_a_miss_is_null():
    assert labels(
        ("<h1>Mug</h1><p>Acme Ltd", {"name": "Mug", "brand": "Acme Ltd", "colour": None}),
        ("<h1>Pan</h1>", {"name": "Pan", "brand": "Carried over", "colour": None}),
        ("<h1>Pot</h1>", {"name": "Pot", "brand": " ", "colour": None}),
    ) == [{"name": "Mug", "brand": "Acme Ltd"}, {"name": "Pan"}, {"name": "Pot", "brand": None}]


def test_the_other_pages_say_which_place_is_meant():
    def page(name, price, other):
        return f"<h1>{name}</h1><table><tr><td>List<td>{other}<tr><td>Ours<td>{price}</table>", {"price": price}

    found, _ = label(page("Mug", "14.50", "14.50"), page("Pan", "19.00", "21.00"), page("Pot", "17.25", "18.00"))
    assert shown(found[0], "price", before=6) == ["Ours| 14.50"]


def test_the_heading_wins_where_the_other_pages_cannot_tell():
    found, _ = label(*((f"<nav>Home<span>{name}</span></nav><h1>{name}</h1>", {"name": name}) for name in NAMES))
    assert shown(found[0], "name", before=2) == ["# Blue mug"]


def test_booleans_and_choices_that_the_page_words_otherwise_are_kept_without_a_span():
    def page(number, name):
        used = number % 2 == 1
        html = f"<h1>{name}</h1><p class=state>{'Second hand' if used else 'Factory sealed'}</p><b>In stock</b>"
        return html, {"name": name, "used": used, "grade": "B-grade" if used else "mint", "in_stock": True}

    found, _ = label(*(page(*entry) for entry in enumerate(NAMES)))
    assert found[1].labelled.labels == {"name": "Iron pan", "used": "true", "grade": "B-grade", "in_stock": "true"}
    assert shown(found[1], "grade") == [None]


def test_nested_values_become_fields_and_a_list_of_objects_keeps_what_is_found():
    html = "<h1>Mug</h1><p>$14.50 by Acme Ltd</p><ul><li>Small: S-1001<li>Large: L-1002</ul>"
    item = {
        "name": "Mug",
        "offer": {"price": 14.5, "seller": {"name": "Acme Ltd", "email": "a@acme.test"}},
        "variants": [{"size": "Small", "sku": "S-1001", "uid": "x81f2"}, {"size": "Large", "sku": "L-1002"}],
    }
    (found,), _ = label((html, item), excluded=["offer.seller.name"])
    variants = [{"size": "Small", "sku": "S-1001"}, {"size": "Large", "sku": "L-1002"}]
    assert (found.item_class, found.labelled.labels) == (
        "Item",
        {"name": "Mug", "offer.price": "14.5", "variants": variants},
    )
    assert shown(found, "variants") == ["Small", "S-1001", "Large", "L-1002"]


def test_an_item_with_nothing_on_its_page_teaches_nothing():
    found, report = label(("<h1>Log in</h1>", {"name": "Blue mug", "price": None, "in_stock": False}))
    assert (found, report.skipped) == ([], {"no value is on the page": 1})
