"""What a correction teaches and how long it holds, on pages in memory."""

from dataclasses import replace

import pytest

from emodels_pipeline.document import Document, Page, Result
from emodels_pipeline.extraction.corrections.items import Columns, PageItems
from emodels_pipeline.extraction.corrections.overlay import Overlay
from emodels_pipeline.extraction.corrections.overrides import with_overrides
from emodels_pipeline.extraction.corrections.places import locate
from emodels_pipeline.fields.field import Field
from emodels_pipeline.store.corrections import CorrectedItem, CorrectedPage, Log, LogEntry, SavedCopy

COLUMNS = Columns({"price": Field(), "total": Field()})


def read(number, html, value, total=None, confidence=0.9):
    """Return a page on which an extractor has read a value for the price."""
    document = Document(Page.from_html(f"<h1>Item {number}</h1><main>{html}</main>", f"http://shop.example/{number}"))
    evidence = {"price": replace(locate(document, Field(), value)[1], confidence=confidence)} if value else {}
    return PageItems(document, Result(document.url, {"price": value, "total": total}, evidence), COLUMNS)


def overlay(pages, corrections):
    """Correct the pages at some indexes, and return a function that gives any page's corrected value."""
    corrected = []
    for index, value in corrections.items():
        document, (item,) = pages[index].document, pages[index].items
        own = CorrectedItem(key=item.key, corrections=[item.correction("price", value, item.value("price"))])
        corrected.append(CorrectedPage(saved=SavedCopy.of(document.page), item_class="Item", labels=[{}], items=[own]))
    others = [page.items[0] for index, page in enumerate(pages) if index not in corrections]
    log = Log("targets", "shop")
    log = log.with_entry(with_overrides(log, LogEntry(number=1, pages=corrected), COLUMNS, lambda *_: others))
    return lambda page: Overlay(log, COLUMNS).apply(page.document, page.result).item["price"]


def plain(number, now=None):
    now = now or f"{number}.50"
    return read(number, f"<p><span class=amount>{now}</span></p><p><span class=amount>99.{number}</span></p>", now)


def on_sale(number):
    prices = f"<span class=amount>{number}.99</span> <span class=amount>{number}.25</span>"
    return read(number, f"<p>{prices}</p>", f"{number}.99")


def test_a_mistake_on_one_kind_of_page_leaves_the_other_pages_alone():
    pages = [on_sale(10), on_sale(11), *map(plain, range(12, 18))]
    price = overlay(pages, {0: "10.25"})
    assert [price(page) for page in pages] == ["10.25", "11.25", *(f"{number}.50" for number in range(12, 18))]


def test_an_extractor_that_is_wrong_in_many_places_is_overruled_in_all():
    html = "<p>Price: <b>{0}.50</b></p><i>{0}.01</i><u>{0}.02</u>".format
    pages = [read(number, html(number), f"{number}.0{1 + number % 2}") for number in range(10, 16)]
    price = overlay(pages, {0: "10.50"})
    assert [price(page) for page in pages] == [f"{number}.50" for number in range(10, 16)]


def test_after_a_redesign_a_spare_rule_does_not_overrule_a_repaired_extractor():
    pages = [read(n, f"<p><b class=price>{n}.50</b></p><i>{n}.01</i>", f"{n}.01") for n in range(10, 14)]
    redesigned = read(12, "<p><b>4.95</b></p><q>12.50</q>", "12.50")
    assert list(map(overlay(pages, {0: "10.50"}), [pages[1], redesigned])) == ["11.50", "12.50"]


@pytest.mark.parametrize(
    ("html", "read_now", "expected"),
    [
        ("<p>Price: <b>8.00</b></p><i>3.00</i><p>Was 10.50</p>", "3.00", "8.00"),
        ("<section>Now <q>10.50</q></section><i>3.00</i>", "3.00", "10.50"),
        ("<section><s>10.50</s> <q>8.00</q></section>", "8.00", "8.00"),
        ("<section>Sold out</section>", None, None),
    ],
    ids=["a new price", "a redesign", "a redesign and a new price", "no price"],
)
def test_a_correction_holds_while_the_page_shows_it_and_freezes_nothing(html, read_now, expected):
    price = overlay([read(1, "<p>Price: <b>10.50</b></p><i>3.00</i>", "3.00")], {0: "10.50"})
    assert price(read(1, html, read_now)) == expected


def test_not_on_this_page_holds_until_the_page_changes_there():
    pages = [plain(number) for number in range(10, 14)]
    price = overlay(pages, {0: None})
    assert [price(page) for page in pages] == [None, "11.50", "12.50", "13.50"]
    with_a_banner = "<div>New!</div><p><span class=amount>10.50</span></p><p><span class=amount>99.10</span></p>"
    assert price(read(10, with_a_banner, "10.50")) is None
    assert price(read(10, with_a_banner, "99.10")) is None
    assert price(plain(10, now="12.00")) == "12.00"


def test_the_same_wrong_value_or_two_blanked_values_empty_a_place_on_other_pages():
    same = [read(number, "<a>Size guide</a>", "Size guide") for number in range(3)]
    pages = [*same, *map(plain, range(10, 14)), read(20, "<del>7.00</del>", "7.00")]
    assert list(map(overlay(pages, {0: None}), pages[:4])) == [None, None, None, "10.50"]
    assert list(map(overlay(pages, {3: None, 4: None}), pages[2:])) == ["Size guide", None, None, None, None, "7.00"]


def test_a_blanked_copy_of_another_field_empties_the_other_copies():
    pages = [read(number, f"<b>{number}.50</b>", f"{number}.50", total=f"{number}.50") for number in (1, 2)]
    pages.append(read(3, "<b>3.50</b>", "3.50", total="2.50"))
    assert list(map(overlay(pages, {0: None}), pages)) == [None, None, "3.50"]


def test_two_blanked_guesses_empty_the_other_guesses():
    guesses = [read(n, f"<{tag}>{n}.50</{tag}>", f"{n}.50", confidence=0.2) for n, tag in enumerate("biu", 1)]
    pages = [*guesses, plain(10)]
    assert list(map(overlay(pages, {0: None}), pages)) == [None, "2.50", "3.50", "10.50"]
    assert list(map(overlay(pages, {0: None, 1: None}), pages)) == [None, None, None, "10.50"]


@pytest.mark.parametrize(
    ("html", "field", "typed", "value"),
    [
        ("<p>Only 1.299,00 €</p>", Field(), "1299", "1299.00"),
        ("<p>BLUE Mug</p>", Field(), "blue mug", "BLUE Mug"),
        ("<p>Code 00123</p>", Field(), "123", "00123"),
        ("<p>Posted 31 January 2024</p>", Field("date", normalised=True), "31/01/2024", "2024-01-31"),
        ("<p>Sold out</p>", Field("availability", normalised=True), "OutOfStock", "OutOfStock"),
        ("<p>Mug</p><meta itemprop=sku content=KT-77>", Field(), "KT-77", "KT-77"),
        ("<img src=/mug.png>", Field(), "http://shop.example/mug.png", "http://shop.example/mug.png"),
        ("<li>Salt<li>Flour<li>Eggs", Field(is_list=True), ["Salt", "Eggs"], ["Salt", "Eggs"]),
        ("<p>14.20</p>", Field(), "4.20", None),
        ("<li>Salt<li>Flour", Field(is_list=True), ["Salt", "Eggs"], None),
    ],
)
def test_a_typed_value_is_found_on_its_page_and_normalised_as_its_field_spells_it(html, field, typed, value):
    found = locate(Document(Page.from_html(html, "http://shop.example/mug")), field, typed)
    assert (found and found[0]) == value
