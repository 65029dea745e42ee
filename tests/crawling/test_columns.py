"""A crawl with no extractor option, and a product's variants and specifications in tables."""

import csv
from pathlib import Path

import pytest

from emodels_pipeline.document import Document, Page
from emodels_pipeline.extraction.outline import outline_of
from emodels_pipeline.extraction.slot_reader import SlotReader, SlotTable
from tests.crawling.shop import changes, crawl, items
from tests.crawling.store import Store

pytestmark = pytest.mark.usefixtures("one_spider")

NO_OPTION = {"page_type": None}
HOSTS = ["Ann", "Omar", "Li", "Eve", "Tom", "Ida", "Raj"]


def table():
    with Path("out.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_shops_products_are_found_and_a_new_caption_adds_a_column():
    with Store() as store:
        crawl(store, output="out.csv", **NO_OPTION)
        rows = {row["url"]: row for row in table()}
        assert len(rows) == 12
        expected = {"name": "Modern Copper Pan", "price": "11.50", "sku": "K-101", "material": "Steel"}
        assert rows[store.url("/p/1")].items() >= expected.items()

        store.articles[1].facts["Material"] = "Tin"
        for number in (2, 3):
            store.articles[number].facts["Made in"] = "Wales"
        report = crawl(store, **NO_OPTION)
    new_facts = {(number, "changed", "made_in", "Wales") for number in "23"}
    assert changes(report) == {("1", "changed", "material", "Steel", "Tin"), *new_facts}
    assert items()[store.url("/p/2")]["made_in"] == "Wales"


def test_items_of_no_known_type_get_a_column_for_each_slot():
    with Store() as store:
        for number, article in store.articles.items():
            tags = "".join(f"<li>Tag {tag}</li>" for tag in range(number, number + 1 + number % 4))
            store.routes[store.path(number)] = store.frame(
                article.name,
                f"""<div class=exhibit><h1>{article.name}</h1><p class=gallery-room>Room {number} West</p>
                <p>Maker: Smith {number}</p><h4>Acquired</h4><p><i>{1900 + number}</i></p><h4>Tags</h4><ul>{tags}</ul>
                <p>Ask at the desk.</p></div>""",
            )
        crawl(store, **NO_OPTION)
    assert items()[store.url("/p/1")] == {
        "name": "Modern Copper Pan",
        "maker": "Smith 1",
        "acquired": "1901",
        "tags": ["Tag 1", "Tag 2"],
        "gallery_room": "Room 1 West",
    }


def test_each_variant_has_a_row_and_a_specification_can_be_a_column():
    with Store(4) as store:
        store.articles[1].sizes = {"Small": "1.00", "Large": "2.00"}
        columns = ["name", "variant", "price", "Material"]
        crawl(store, page_type="product", variants=True, columns=columns, output="out.csv")
    assert len(table()) == 5
    assert [list(row.values())[1:] for row in table() if row["name"] == "Modern Copper Pan"] == [
        ["Size: Small", "12.50", "Steel"],
        ["Size: Large", "13.50", "Steel"],
    ]


def test_a_side_column_with_a_changing_box_gives_no_column():
    def page(main, box=""):
        links = "".join(f"<li><a href='/info/{number}'>Notice {number}</a></li>" for number in range(12))
        side = f"<div class=side><h4>Information</h4><ul>{links}</ul>{box}</div>"
        return Document(Page.from_html(f"<div class=centre>{main}</div>{side}"))

    pages = [
        page(f"<div class=item><h1>Vase {n}</h1><p>Maker: Smith {n}</p></div>", f"<p class=seen>Seen: Jug {n}</p>")
        for n in range(5)
    ]
    assert list(SlotTable().updated(pages, outline_of(page("")).parts).columns) == ["maker"]


def test_menus_and_repeats_give_no_column_and_the_others_are_named_by_their_words_and_links():
    def page(n):
        hosts = "".join(f"<div><a href='/host/{name}'>{name}</a></div>" for name in HOSTS[n : n + 1 + n // 5])
        return Document(
            Page.from_html(f"""<main><h1>Talk {n}</h1><p class=muted>{HOSTS[n]}field Room</p><section>{hosts}</section>
            <p class=again>Talk {n}</p>
            <h4>Explore</h4><ul><li><a href=/a>Maps</a><li><a href=/b>Help</a></ul></main>""")
        )

    pages = list(map(page, range(6)))
    item = SlotReader(SlotTable().updated(pages, frozenset())).result(pages[1]).item
    assert item == {"name": "Talk 1", "room": "Omarfield Room", "host": ["Omar"]}
