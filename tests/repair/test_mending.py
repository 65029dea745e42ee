import re
import socket
from pathlib import Path

import pytest

from tests.repair.crawls import FILE, breaks_of, crawl, repair
from tests.repair.shop import DICT, NEW, OLD, Shop, redesigned, write_spider

LOADER = """        from itemloaders.processors import Join, TakeFirst
        from scrapy.loader import ItemLoader

        loader = ItemLoader({}, response=response)
        loader.add_value("name", response.url)
        loader.add_xpath("price", "//p[@class='price']/text()", TakeFirst(), lambda text: float(text[1:]))
        loader.add_css("sku", ".facts li::text", re=r"Code: (.+)")
        return loader.load_item()"""
RAISING = """        price = float(response.css(".price::text")[0].get().lstrip("$"))
        yield {"price": price, "sku": response.xpath("//li/text()").get().split()[-1]}"""
HELPER = """        def text(selector):
            return response.css(selector + "::text").get()

        yield {"name": text("h1"), "price": text(self.PRICE)}

    PRICE = "p.price\""""
LIST = """import scrapy

class Shop(scrapy.Spider):
    name, start_urls = "shop", ["http://acme.test/"]

    async def parse(self, response):
        for card in response.xpath("//li[@class='card']"):
            item = {"price": card.xpath("./b/text()").get(), "name": card.css("a.go::text").get().strip()}
            yield %s
        for link in response.css("a.next"):
            yield response.follow(link)

    def finish(self, response, item):
        yield item | {"heading": response.css("h1::text").get()}
"""
RULES = """from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

class Shop(CrawlSpider):
    name, start_urls = "shop", ["http://acme.test/"]
    rules = [Rule(LinkExtractor(restrict_css="a.next")), Rule(LinkExtractor(restrict_css="li.card"), "parse_item")]

    def parse_item(self, response):
        return {"name": response.css("h1::text").get()}
"""


def items_of(shop):
    return sorted(crawl(shop).items, key=repr)


def assert_mended(new, right=None, old=None):
    expected = items_of(right or old or Shop())
    breaks_of(old or Shop())
    assert breaks_of(new)
    proposed = repair()
    assert (proposed.unmended, items_of(new)) == ([], expected), proposed.diff
    return proposed


F_STRING = """        main = "main"
        yield {"name": response.css("h1::text").get(), "price": response.css(f"{main} .price::text").get()}"""
OWN_PATTERN = """        import re

        code = re.search(r"Code:\\s*(\\S+)", response.css(".facts li::text").get(""))
        yield {"price": response.css(".price::text").get().strip(), "sku": code[1]}"""
TWICE = """        yield {"price": response.css(".price::text").get() and response.css(".price::text").get()[1:]}"""


@pytest.mark.parametrize("body", [DICT, LOADER, RAISING, HELPER, F_STRING, OWN_PATTERN, TWICE])
def test_the_patched_spider_gives_what_it_gave_through_its_own_clean_up(body):
    write_spider(body)
    assert "and proved on 4 others" in assert_mended(redesigned("item")).proof


@pytest.mark.parametrize(
    "source", [LIST % "item", LIST % 'response.follow(card.css("a")[0], self.finish, cb_kwargs={"item": item})', RULES]
)
def test_rows_links_and_carried_items_are_mended(source):
    FILE.write_text(source)
    assert_mended(redesigned("card", "next"))


def test_a_row_and_an_element_inside_it_are_mended_together():
    link = (
        'link = card.css("a.go")[0]\n            item = {"url": link.attrib["href"], "name": link.css("::text").get()}'
    )
    FILE.write_text(re.sub(r"item = .*", link, LIST % 'item | {"price": card.css("b::text").get()[1:]}', count=1))
    assert_mended(redesigned("card", "next"))


@pytest.mark.parametrize(
    ("lookup", "patched"),
    [
        ('{row.css("th::text").get(): row.css("td::text").get() for row in response.css("tr")}[name]', '"dt::text"'),
        ("""response.xpath("//th[.='%s']/../td/text()" % name).get()""", "//dt[contains(., '%s')]"),
    ],
)
def test_a_lookup_by_caption_follows_a_table_that_became_a_list(lookup, patched):
    write_spider(f'        cell = lambda name: {lookup}\n        yield {{"sku": cell("Code"), "size": cell("Size")}}')
    rows = (
        "<h1>{name}</h1><table><tr><th>Size</th><td>{number}0 cm</td></tr><tr><th>Code</th><td>{sku}</td></tr></table>"
    )
    terms = re.sub(r"table|tr|th|td", lambda tag: {"table": "dl", "tr": "div", "th": "dt", "td": "dd"}[tag[0]], rows)
    old, new = (Shop(OLD | {"item": page + "{price}{button}"}) for page in (rows, terms))
    assert patched in assert_mended(new, old=old).diff


def test_a_selector_that_two_callbacks_share_is_not_mended_at_the_others_cost():
    write_spider(DICT.replace("'.price::text'", "PRICE"))
    source = FILE.read_text().replace("import scrapy", 'import scrapy\nPRICE = ".price::text"')
    FILE.write_text(
        source.replace(
            "    def parse_item", '        yield {"all": response.css(PRICE).getall()}\n\n    def parse_item'
        )
    )
    card = {"card": OLD["card"].replace("<b>", '<b class="price">')}
    breaks_of(Shop(OLD | card))
    breaks_of(Shop(OLD | card | {"item": OLD["item"].replace('price"', 'cost"')}))
    proposed = repair()
    assert (proposed.diff, "would break something else" in proposed.proof) == ("", True)


def test_a_field_is_mended_on_the_page_that_it_is_carried_from():
    FILE.write_text(LIST % 'response.follow(card.css("a")[0], self.finish, cb_kwargs={"item": item})')
    assert "carried price" in assert_mended(Shop(OLD | {"card": OLD["card"].replace("b>", "i>")})).proof


def test_only_the_selectors_change_and_they_are_short():
    write_spider()
    FILE.write_bytes(before := FILE.read_bytes().replace(b"\n", b"\r\n").replace(b"with tax", "für alle".encode()))
    assert_mended(redesigned("item"))
    after = before.replace(b"'.price::text'", b"'.amount::text'").replace(b"Code: ", b"")
    assert FILE.read_bytes() == after.replace(b'".facts li::text"', b"\"th:contains('Item no.') + td::text\"")


def test_prices_that_really_changed_do_not_lead_it_to_the_former_price():
    write_spider()
    sale = {number: f"$9.{number}5" for number in range(8)}
    design = OLD | {"item": NEW["item"].replace('<div class="buy">', '<div class="buy"><s class="price-was">{was}</s>')}

    class Sale(Shop):
        def values(self, number):
            return super().values(number) | {"was": Shop().values(number)["price"]}

    assert_mended(Sale(design, sale), Shop(prices=sale))


def test_a_caption_in_the_clean_up_code_is_renamed():
    write_spider('        yield {"sku": next((t[6:] for t in response.css("li::text").getall() if "Code" in t), None)}')
    assert '"Item" in t' in assert_mended(Shop(OLD | {"item": OLD["item"].replace("Code", "Item")})).diff


def test_what_cannot_be_mended_is_named_and_left():
    Path("selectors.txt").write_text(".price::text")
    write_spider(DICT.replace("'.price::text'", "open('selectors.txt').read()"))
    breaks_of(Shop())
    breaks_of(redesigned("item"))
    proposed = repair()
    assert re.fullmatch(r"price in parse_item: .*not a string in the project's Python files.", *proposed.unmended)
    assert len(re.findall(r"(?m)^\+ ", proposed.diff)) == 1


def test_a_callback_reaches_no_server_while_it_is_mended():
    with socket.create_server(("127.0.0.1", 0)) as server:
        write_spider()
        breaks_of(Shop())
        breaks_of(redesigned("item"))
        write_spider(f"        __import__('socket').create_connection({server.getsockname()})\n{DICT}")
        proposed = repair()
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert (proposed.diff, "a repair sends no request" in proposed.proof) == ("", True)
