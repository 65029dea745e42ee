import pytest

from tests.repair.crawls import FILE, breaks_of, crawl, judge
from tests.repair.shop import DICT, NEW, OLD, PAGE, Shop, price_of, redesigned, write_spider

RAISING = DICT.replace("'.price::text').get()", "'.price::text').get().strip()")
SALE = {number: f"<del>{price_of(number)}</del> $9.{number}5" for number in range(8)}
NEIGHBOUR = OLD | {"item": "<aside><h1>Next: {sku} {price}</h1></aside>" + OLD["item"]}
FORMER_FIRST = OLD | {"item": OLD["item"].replace('<p class="price">{price}</p>', "{price}")}


def behind_a_wall(url):
    return PAGE.format(title="Acme", main="<h1>Back soon</h1>") if "/p/" in url else Shop()(url)


@pytest.mark.parametrize(
    ("body", "shop", "expected"),
    [
        (DICT, redesigned("item"), {("emptied", "price"), ("emptied", "sku")}),
        (DICT, redesigned("item", first=8), {("emptied", "price"), ("emptied", "sku")}),
        (RAISING, redesigned("item"), {("raises", "")}),
        (DICT, redesigned("card"), {("no_links", "parse_item")}),
        (DICT, redesigned("next"), {("no_links", "parse")}),
        (DICT, Shop(NEIGHBOUR), {("wrong", "name")}),
        (DICT, Shop(OLD | {"item": "<h1>Acme</h1>" + OLD["item"]}, first=8), {("wrong", "name")}),
        ('        if response.css(".price"):\n    ' + DICT, Shop(OLD | {"item": NEW["item"]}), {("no_items", "")}),
    ],
)
def test_a_break_is_noticed_and_lasts(body, shop, expected):
    write_spider(body)
    assert breaks_of(Shop()) == set()
    assert breaks_of(shop) == expected
    assert breaks_of(shop) == expected


def test_a_selector_that_keeps_to_the_former_price_is_noticed_though_its_values_are_as_they_were():
    write_spider()
    breaks_of(Shop())
    sale = {number: f'<del class="price">{price_of(number)}</del> <b>$9.{number}5</b>' for number in range(8)}
    usual = {number: f'<p class="price">{price_of(number)}</p>' for number in range(3, 8)}
    assert breaks_of(Shop(FORMER_FIRST, sale | usual)) == {("wrong", "price")}


@pytest.mark.parametrize("body", [DICT, RAISING])
@pytest.mark.parametrize(
    "shop",
    [
        Shop(prices=SALE),
        Shop(prices=dict.fromkeys(range(6), "")),
        Shop(prices=dict.fromkeys(range(8), "")),
        Shop(first=8),
        Shop(OLD | {"next": ""}),
        behind_a_wall,
        lambda url: "<h1>Down for maintenance</h1>",
    ],
)
def test_a_sale_a_sold_out_range_new_products_and_an_outage_are_no_break(body, shop):
    write_spider(body)
    breaks_of(Shop())
    assert breaks_of(shop) == set()
    assert breaks_of(Shop()) == set()


def test_a_truth_value_that_turns_as_products_sell_out_is_no_break():
    write_spider('        yield {"name": response.css("h1::text").get(), "in_stock": bool(response.css("button"))}')
    design = OLD | {"item": OLD["item"] + '<i aria-hidden="true"></i>'}
    breaks_of(Shop(design))
    assert breaks_of(Shop(design, dict.fromkeys(range(6), ""))) == set()


def test_a_field_that_was_taken_out_of_the_code_or_respelled_is_no_break():
    write_spider()
    breaks_of(Shop())
    source = FILE.read_text().replace('"sku"', '"code"').replace("'.price::text').get()", "'.price::text').get()[1:]")
    FILE.write_text(source)
    assert breaks_of(Shop()) == set()


def test_any_value_passes_through_the_watching_unharmed():
    write_spider(
        '        yield {"name": "\\ud800" + response.url, 7: {"a": [{"b": b"\\xff"}, None]}, "page": response}'
    )
    assert len(crawl(Shop()).items) == 8
    assert (judge(), breaks_of(Shop())) == ([], set())


def test_a_field_that_is_the_pages_url_only_on_the_first_page_is_watched():
    write_spider(
        "        first, self.has_begun = not hasattr(self, 'has_begun'), True\n"
        "        yield {'source': response.url if first else response.css('.price::text').get()}"
    )
    breaks_of(Shop())
    assert breaks_of(redesigned("item")) == {("emptied", "source")}
