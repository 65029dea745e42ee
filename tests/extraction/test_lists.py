"""Lists in the loop, and in tables."""

import csv
from pathlib import Path

import pytest

from emodels_pipeline import Extractor
from emodels_pipeline.document import LabelledPage, Page
from emodels_pipeline.extraction.command import extract
from emodels_pipeline.extraction.options import ExtractorOptions
from emodels_pipeline.wrappers import learn

THINGS = ["Mug", "Kettle", "Teapot", "Frying pan", "Wok", "Milk jug", "Salad bowl", "Bread knife"]
CARD = '<li class="product"><h2><a href="{url}">{name}</a></h2><span class="price">${price}</span></li>'
NO_PRICES = '<li class="product"><h2><a>{name}</a></h2></li>'


def rows(number):
    return [
        {
            "name": f"{thing} no. {number}{at}",
            "url": f"https://shop.example/p/{number}-{at}",
            "price": f"{9 + number + at}.50",
        }
        for at, thing in enumerate(THINGS)
    ]


def listing(number, card=CARD):
    cards = "".join(card.format(**row) for row in rows(number))
    html = f"""<nav><a href="/">Home</a></nav><main><h1>Kitchen</h1><ul class="products">{cards}</ul>
        <div class="pagination"><a rel="next" href="/kitchen/{number + 1}">Next</a></div></main>"""
    return Page.from_html(html, f"https://shop.example/kitchen/{number}")


@pytest.fixture(
    params=[{"records": True}, {"records": True, "fields": "name,url:url,price:price"}], ids=["all", "fields"]
)
def taught(request):
    extractor = ExtractorOptions(**request.param).build()
    list(run := extractor.run(map(listing, range(1, 7))))
    run.save_wrappers()
    return extractor


def read(extractor, pages):
    run = extractor.run(pages)
    return run, list(run)


def test_a_list_model_teaches_a_wrapper(taught):
    run, readings = read(taught, map(listing, range(7, 10)))
    assert readings[-1].result.item == {"records": rows(9), "next": "https://shop.example/kitchen/10"}
    assert readings[-1].result.evidence["records"][7]["price"].by == "wrapper"
    assert ({(reading.by, reading.is_item) for reading in readings}, run.drifts) == ({("wrapper t1-v1", True)}, [])


def test_a_list_that_loses_its_rows_is_drift(taught):
    run, readings = read(taught, (listing(number, card="") for number in range(7, 11)))
    assert [(reading.result.item["records"], reading.is_item) for reading in readings] == [([], False)] * 4
    assert [(drift.fields[0], drift.repaired) for drift in run.drifts] == [("records", False)]


def test_a_list_that_loses_half_its_columns_is_read_by_the_model_and_repaired(taught):
    card = '<li class="product"><h2><i>{name}</i></h2><p><b>${price}</b> <a href="{url}">{name}</a></p></li>'
    run, readings = read(
        taught, (listing(number, card.replace("<i>", "<a>").replace("</i>", "</a>")) for number in range(7, 15))
    )
    assert [row["price"] for row in readings[0].result.item["records"]] == [row["price"] for row in rows(7)]
    assert [(drift.cause, drift.repaired) for drift in run.drifts] == [
        ("half of the columns are missing (records)", True)
    ]


def test_a_wrapper_on_its_own_reports_missing_columns():
    learn([LabelledPage(listing(1), {"rows": rows(1)})], "dom").save("shop.json")
    run, _ = read(Extractor.from_wrapper("shop.json"), (listing(number, NO_PRICES) for number in range(2, 6)))
    assert [drift.cause for drift in run.drifts] == ["half of the columns are missing (rows)"]


def test_a_list_page_type_gives_the_same_items_with_its_wrapper():
    pages = list(map(listing, range(1, 19)))
    _, readings = read(Extractor.for_page_type("productList"), pages)
    alone = Extractor.for_page_type("productList", wrappers=False).extract(pages[-1])
    assert (readings[-1].by, len(alone.item["products"])) == ("wrapper t1-v1", len(THINGS))
    # A row's probability is the confidence of whatever read it.
    for item in (readings[-1].result.item, alone.item):
        assert all(row.pop("probability") > 0.5 for row in item["products"])
    assert readings[-1].result.item == alone.item


def test_a_table_has_a_row_for_each_record(capsys):
    Path("list.html").write_bytes(listing(1).body)
    Path("about.html").write_text("<h1>About us</h1><p>We sell things.</p>")
    extract(["list.html", "about.html"], Path("rows.csv"), ExtractorOptions(records=True), workers=1)
    with Path("rows.csv").open(encoding="utf-8", newline="") as file:
        table = list(csv.DictReader(file))
    assert table == [row | {"page_url": Path("list.html").resolve().as_uri(), "error": ""} for row in rows(1)]
    assert "No list was found on 1." in capsys.readouterr().err
