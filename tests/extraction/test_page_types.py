"""Page types and schemas in the loop, and their tables. None of this needs training or a download."""

import csv
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from emodels_pipeline import Extractor
from emodels_pipeline.document import Page
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction import stored_sites, write_results
from emodels_pipeline.extraction.options import ExtractorOptions
from emodels_pipeline.extraction.tables import for_products

NAMES = [
    f"{colour} {thing}"
    for thing in ("Mug", "Kettle", "Teapot", "Pan", "Wok")
    for colour in ("Red", "Big", "Steel", "Old")
]


def product(number, price="<span class=price>${}.50</span>", stock="<button>Add to cart</button>", sku="K-{}"):
    html = f"""<title>{NAMES[number]}</title><nav><a href="/">Home</a></nav><main><h1>{NAMES[number]}</h1>
        <p>{price.format(number + 10)}</p>{stock}<p>SKU: <b>{sku.format(number + 100)}</b></p></main>"""
    return Page.from_html(html, f"https://shop.example/products/{number}")


PLAIN = [product(number) for number in range(20)]


def test_a_page_type_teaches_a_wrapper_and_gives_the_items_that_it_would_without():
    odd = [
        product(1, price="<del>$99.00</del> <span class=price>${}.50</span>"),
        product(2, stock="<button disabled>Add to cart</button><p>Out of stock</p>"),
        product(3, stock=""),
        product(4, price="<span class=price>${}.50</span></p><p>RRP: <s>$99.00</s>"),
        product(5, sku="K-{}</b></p><p>Brand: <b>Kestrel"),
        Page.from_html("<h1>Access denied</h1>", "https://shop.example/products/x"),
    ]
    pages = [*PLAIN[:12], *odd, *PLAIN[12:]]
    run = Extractor.for_page_type("product").run(pages)
    readings = list(run)
    alone = list(Extractor.for_page_type("product", wrappers=False).extract_many(pages))
    assert [reading.result.item for reading in readings] == [result.item for result in alone]
    assert alone[12].item["offers"][0]["regularPrice"] == "99.00"
    assert [reading.is_item for reading in readings[-9:]] == [False, *[True] * 8]
    assert ({reading.by for reading in readings}, run.drifts) == ({"model"}, [])
    (path,) = run.save_wrappers()
    assert [site.dataset for site in stored_sites()] == ["@product"]
    assert Extractor.from_wrapper(path).extract(PLAIN[19]).item["price"] == "29.50"


def test_product_teaches_only_wrappers_that_are_to_be_saved_and_repairs_those():
    extractor = Extractor.for_page_type("product")
    list(run := extractor.run(PLAIN, saving=False))
    assert run.save_wrappers() == []
    redesigned = [product(number, price="<div class=now><b>Now</b> <i>${}.50</i></div>") for number in range(20)]
    for pages in (PLAIN, redesigned):
        list(run := extractor.run(pages[:10]))
        (path,) = run.save_wrappers()
        assert Extractor.from_wrapper(path).extract(pages[19]).item["price"] == "29.50"


def test_a_code_that_only_its_site_tells_from_a_name_is_read_on_any_page_of_a_run():
    def captioned(page):
        return Page.from_html(page.decode().replace("SKU:", "Model:"), page.url)

    extractor, odd = Extractor.for_page_type("product"), captioned(product(1, sku="Mug"))
    assert "sku" not in extractor.extract(odd).item
    list(run := extractor.run(map(captioned, PLAIN)))
    run.save_wrappers()
    skus = [reading.result.item["sku"] for reading in extractor.run([odd, captioned(PLAIN[0]), odd])]
    assert skus == ["Mug", "K-100", "Mug"]
    assert "sku" not in extractor.extract(Page.from_html(odd.decode().replace(NAMES[1], "Error 404"), odd.url)).item


def test_pages_that_show_no_item_teach_nothing():
    html = "<h1>About {0}</h1><p>We have sold {0} since 1990.</p>".format
    run = Extractor.for_page_type("product").run(
        Page.from_html(html(name), f"https://shop.example/{name}") for name in NAMES
    )
    assert {(reading.by, reading.is_item) for reading in run} == {("model", False)}
    assert run.save_wrappers() == []


def test_a_schemas_wrappers_are_stored_apart_from_anothers():
    @dataclass
    class Offer:
        price: str = field(metadata={"type": "price"})
        sku: str

    run = Extractor.for_schema(Offer).run(PLAIN[:10])
    assert [reading.result.item for reading in run][3] == {"price": "13.50", "sku": "K-103"}
    run.save_wrappers()
    assert Extractor.for_fields("price:price,sku").read(PLAIN[15]).wrapper == "t1-v1"
    assert Extractor.for_fields("price:price").read(PLAIN[15]).wrapper is None


def table(extractor, name, pages, **layout):
    write_results(extractor.extract_many(pages), Path(name), extractor.table(**layout))
    if name.endswith(".parquet"):
        return pq.read_table(name).to_pylist()
    with Path(name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("name", ["items.csv", "items.parquet"])
def test_a_flat_table_has_plain_columns_that_can_be_picked(name):
    extractor, pages = Extractor.for_page_type("product"), [PLAIN[0], Page("https://shop.example/a.pdf", b"%PDF-1.7")]
    mug, paper = table(extractor, name, pages, flat=True)
    assert (mug["url"], mug["price"], mug["availability"], "offers" in mug) == (PLAIN[0].url, "10.50", "InStock", False)
    assert "not a web page" in paper["error"]
    (row,) = table(extractor, name, pages, columns=["price", "name"])
    assert list(row.items()) == [("price", "10.50"), ("name", "Red Mug")]
    with pytest.raises(UsageError, match=r"Unknown column 'cost'.*price"):
        extractor.table(columns=["cost"])


@pytest.mark.parametrize("name", ["productList", "realEstate"])
def test_only_a_table_of_products_takes_variants(name):
    with pytest.raises(UsageError, match="--variants needs"):
        for_products(Extractor.for_page_type(name).table(flat=True), (), variants=True)


def test_options_have_a_name_and_a_version_that_follows_their_file():
    options = ExtractorOptions(schema=Path("shop.toml"))
    versions = set()
    for kind in ("price", "number", "price"):
        Path("shop.toml").write_text(f'[fields.price]\ntype = "{kind}"')
        versions.add(options.version)
    assert (options.name, len(versions), options.build().fields) == ("shop", 2, ("price",))
    with pytest.raises(UsageError, match="product reads one item a page"):
        ExtractorOptions(page_type="product", records=True).build()


@pytest.mark.parametrize("fields", ["name, price:price", ["name,price:price"], ["name", "price:price"]])
def test_fields_are_split_at_commas_in_a_list_too(fields):
    assert ExtractorOptions(fields=fields).build().fields == ("name", "price")


def test_a_description_that_all_of_a_sites_products_have_is_left_out():
    slogan = '<meta name="description" content="Good things for the kitchen, since 1987.">'
    pages = [Page.from_html(slogan + page.decode(), page.url) for page in PLAIN[:6]]
    extractor = Extractor.for_page_type("product")
    assert "description" in extractor.extract(pages[0]).item
    assert not any("description" in result.item for result in extractor.extract_many(pages))


def test_a_field_takes_the_slot_that_its_name_captions_and_a_list_is_whole():
    def page(number):
        parts = "".join(f"<li>{part}</li>" for part in NAMES[number : number + 2 + number % 3])
        html = f"<body><h1>Bread {number}</h1><h4>Mill</h4><p>Stone {number}</p><h4>Ingredients</h4><ul>{parts}</ul>"
        return Page.from_html(html, f"https://bread.example/{number}")

    results = Extractor.for_fields("mill,ingredients").extract_many(map(page, range(8)))
    assert [result.item for result in results][1] == {"mill": "Stone 1", "ingredients": NAMES[1:4]}


def test_a_plural_name_gives_whole_lists_of_links_though_the_first_pages_have_one_and_a_count_stays_one_value():
    def page(number):
        links = "".join(f'<p><a href="/speaker/{at}">{NAMES[at]}</a></p>' for at in {number, min(number, 14)})
        html = f"<body><h1>Talk {number}</h1><p>Seats: <b>{number + 30}</b></p><div class=people>{links}</div>"
        return Page.from_html(html, f"https://talks.example/{number}")

    items = [result.item for result in Extractor.for_fields("speakers,seats").extract_many(map(page, range(17)))]
    assert items[1] == {"speakers": [NAMES[1]], "seats": "31"}
    assert sorted(items[16]["speakers"]) == sorted([NAMES[14], NAMES[16]])


def test_a_link_that_every_page_has_after_a_caption_is_no_value():
    html = "<h1>{}</h1><p>A {}.0L V6 with {}0 hp.</p><dl><dt>Fuel economy</dt><dd><a href='/mpg/{}'>more</a></dd></dl>"
    pages = [Page.from_html(html.format(NAMES[n], n + 1, n + 20, n), f"https://cars.example/{n}") for n in range(6)]
    results = Extractor.for_fields(["name", "fuel_economy"]).extract_many(pages)
    assert [result.item["fuel_economy"] for result in results] == [None] * 6
