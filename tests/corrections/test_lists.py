"""Corrections of the rows that the list model finds."""

import csv
from pathlib import Path

import pytest

from emodels_pipeline.apps.web.editing import Selection, picked_cell
from tests.corrections.shops import NAMES, Shop, price, shipping
from tests.mockserver import MockServer

ROWS = range(6)
PEOPLE = ["ann", "omar", "li", "eve", "tom", "ida"]
THREAD = "<h1>Which kettle?</h1>" + "".join(
    f"""<div class=post><div class=meta><b class=author>{PEOPLE[n]}</b> <time>2024-03-0{n + 1}</time></div>
    <div class=message><p>I have had my {NAMES[n].lower()} for years, and {"still " * n}use it every morning.</p></div>
    <div><i>{n + 11}</i> found this kind</div></div>"""
    for n in ROWS
)


def cards(link="/p/{}"):
    return "<h1>All things</h1><ul class=products>" + "".join(
        f"""<li class=product><a href="{link.format(n)}"><img src="/i/{n}.jpg"><h2>{NAMES[n]}</h2></a>
        <b class=price>${price(n)}</b> <p>Members pay <u>${shipping(n)}</u></p></li>"""
        for n in ROWS
    )


@pytest.fixture
def target():
    with MockServer({"/": ""}) as site:

        def crawled(html, extractor):
            site.routes["/"] = f"<html lang=en><body>{html}"
            shop = Shop(site, extractor=extractor)
            shop.crawl()
            return shop

        yield crawled


def table():
    with Path("shop.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def correct(shop, rows, dry_run=False):
    with Path("corrected.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    items = shop.table()
    found = items.edits_in(Path("corrected.csv"))
    outcome = items.correct(found.edits, dry_run=dry_run)
    assert [*found.refused, *found.ignored, *outcome.refused] == []
    return outcome


def test_posts_keep_their_urls_so_that_one_file_can_be_corrected_twice(target):
    shop = target(THREAD, 'page_type = "forumPosts"')
    rows = table()
    rows[2]["replyCount"] = "13"
    assert correct(shop, rows).others == 5
    rows[4]["author"] = ""
    assert correct(shop, rows).corrected == 1
    assert shop.crawl().changed == 0
    assert [row["url"] for row in table()] == [row["url"] for row in rows]
    assert [row["author"] for row in table()] == ["ann", "omar", "li", "eve", "", "ida"]
    assert [row.values["replyCount"] for row in shop.table().rows()] == [11, 12, 13, 14, 15, 16]


@pytest.mark.parametrize("extractor", ["records = true", 'page_type = "productList"'])
def test_a_clicked_price_is_normalised_as_its_columns_others_are(target, extractor):
    items = target(cards(), extractor).table()
    item = items.open(items.rows()[0].page_url).shown.items[3]
    start = item.page.document.text.index(f"${shipping(3)}")
    assert picked_cell(item, Selection(field="price", start=start, end=start + 5))["value"] == shipping(3)


def test_rows_that_share_a_link_are_previewed_and_corrected_apart(target):
    shop = target(cards(link="/p/all"), 'records = true\nfields = ["name", "url:url", "price:price"]')
    rows = table()
    rows[3]["price"] = shipping(3)
    preview, outcome = correct(shop, rows, dry_run=True), correct(shop, rows)
    assert preview.changes == outcome.changes
    assert [(row["url"], row["price"]) for row in table()] == [(rows[n]["url"], shipping(n)) for n in ROWS]


@pytest.mark.parametrize(("column", "cell"), [("name", "Anything at all"), ("Price", "#DIV/0!")])
def test_what_the_row_does_not_show_is_refused(target, column, cell):
    shop = target(cards().replace("</li>", "<p>Value: <span class=value>0 stars</span></li>"), "records = true")
    Path("corrected.csv").write_text(f"url,{column}\n{table()[0]['url']},{cell}\n")
    items = shop.table()
    found = items.edits_in(Path("corrected.csv"))
    outcome = items.correct(found.edits)
    assert (len([*found.refused, *outcome.refused]), outcome.corrected) == (1, 0)


def test_a_header_may_be_written_in_words(target):
    shop = target(cards(), 'page_type = "productList"')
    assert correct(shop, [{"URL": table()[0]["url"], "Regular price": shipping(0)}]).corrected == 1
