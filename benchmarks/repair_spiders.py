"""Spiders for the recordings in `sites/`, as a team might have written them. Each one's class is `Shop`."""

import re
from typing import Any, NamedTuple

from parsel import Selector

from benchmarks.harness import score_module

_HEAD = """import re
import scrapy
from itemloaders.processors import MapCompose, TakeFirst
from scrapy.linkextractors import LinkExtractor
from scrapy.loader import ItemLoader
from scrapy.spiders import CrawlSpider, Rule

START = "http://shop.test/"

"""

# These were written for OpenCart 3.
OPENCART = {
    "dicts": """
class Shop(scrapy.Spider):
    name = "shop"
    start_urls = [START]

    def parse(self, response):
        yield from response.follow_all(css="#menu a[href*=category], ul.pagination a")
        yield from response.follow_all(css=".product-thumb h4 a", callback=self.parse_product)

    def parse_product(self, response):
        yield {
            "url": response.url,
            "name": response.css("#content h1::text").get(),
            "price": response.css("#content ul.list-unstyled h2::text").get(),  # with tax
            "sku": response.css(".col-sm-4 li::text").re_first(r"Product Code: (.+)"),
            "availability": response.css(".col-sm-4 li::text").re_first(r"Availability: (.+)"),
        }
""",
    "loaders": """
class Product(scrapy.Item):
    url, name, price, regularPrice, brand = (scrapy.Field() for _ in range(5))


class ProductLoader(ItemLoader):
    default_output_processor = TakeFirst()
    price_in = regularPrice_in = MapCompose(lambda text: float(text.strip("$ ").replace(",", "")))


class Shop(scrapy.Spider):
    name = "shop"
    start_urls = [START]

    def parse(self, response):
        for link in response.css("#menu a[href*=category], ul.pagination a"):
            yield response.follow(link)
        for href in response.css(".product-thumb .image a::attr(href)").getall():
            yield response.follow(href, self.parse_product)

    def parse_product(self, response):
        loader = ProductLoader(Product(), response=response)
        loader.add_value("url", response.url)
        loader.add_css("name", "h1::text")
        loader.add_xpath("price", "//ul[@class='list-unstyled']/li/h2/text()")
        loader.add_xpath("regularPrice", "//li/span[contains(@style, 'line-through')]/text()")
        loader.add_css("brand", "div.col-sm-4 > ul > li > a::text")
        return loader.load_item()
""",
    "CrawlSpider": """
class Shop(CrawlSpider):
    name = "shop"
    start_urls = [START]
    rules = [
        Rule(LinkExtractor(allow="product/category", restrict_css=["#menu", ".pagination"])),
        Rule(LinkExtractor(restrict_css=".product-layout .caption"), callback="parse_item"),
    ]

    def parse_item(self, response):
        facts = response.xpath("//div[@class='col-sm-4'][h1]")
        return {
            "url": response.url,
            "name": facts.xpath("h1/text()").get(),
            "price": facts.xpath("normalize-space(.//h2/text())").get(),
            "sku": facts.xpath(".//li[starts-with(., 'Product Code')]/text()").get("").removeprefix("Product Code: "),
        }
""",
    "a list page": """
class Shop(scrapy.Spider):
    name = "shop"
    start_urls = [START]

    def parse(self, response):
        yield from response.follow_all(css="#menu a[href*=category]", callback=self.parse_list)

    def parse_list(self, response):
        for card in response.css("div.product-layout"):
            price = card.css("p.price .price-new::text").get() or card.css("p.price::text").get("")
            yield {
                "url": card.css(".caption h4 a::attr(href)").get(),
                "name": card.css(".caption h4 a::text").get(),
                "price": price.strip(),
            }
        yield from response.follow_all(css="ul.pagination a", callback=self.parse_list)
""",
    "one that raises": """
class Shop(scrapy.Spider):
    name = "shop"
    start_urls = [START]

    async def parse(self, response):
        for href in response.xpath("//nav[@id='menu']//a[contains(@href, 'category')]/@href").getall():
            yield response.follow(href)
        for link in response.css(".pagination a"):
            yield response.follow(link)
        for href in response.xpath("//h4/a/@href").getall():
            yield scrapy.Request(response.urljoin(href), self.parse_product)

    def parse_product(self, response):
        item = {"url": response.url, "name": response.css("h1::text").get().strip()}
        item["price"] = float(response.css("li > h2::text").get()[1:].replace(",", ""))
        code = response.xpath("//div[@class='col-sm-4']/ul/li[contains(., 'Code')]/text()")[0]
        item["sku"] = code.get().split(": ")[1]
        yield item
""",
    "constants, and a carried item": """
CARD = ".product-thumb"
SELECTORS = {"name": ".caption a", "price": "li h2", "brand": ".col-sm-4 .list-unstyled a"}


def text(selector, field):
    return selector.css(SELECTORS[field] + "::text").get()


class Shop(scrapy.Spider):
    name = "shop"
    start_urls = [START]
    seen = set()

    def parse(self, response):
        yield from response.follow_all(css="#menu a[href*=category], .pagination a")
        for card in response.css(CARD):
            url = card.css("a").attrib["href"]
            if (number := re.search(r"product_id=(\\d+)", url)[1]) not in self.seen:
                self.seen.add(number)
                yield response.follow(url, self.parse_product, cb_kwargs={"item": {"name": text(card, "name")}})

    def parse_product(self, response, item):
        yield item | {"url": response.url, "price": text(response, "price"), "brand": text(response, "brand")}
""",
}

_PLAIN = """
class Shop(scrapy.Spider):
    name = "shop"
    start_urls = [START + {start!r}]

    def parse(self, response):
        yield from response.follow_all(css={lists!r})
        yield from response.follow_all(css={items!r}, callback=self.parse_item)

    def parse_item(self, response):
        yield {{
            "url": response.url,
{fields}        }}
"""


def source(spider: str) -> str:
    return _HEAD + spider


def plain(fields: dict[str, str], start: str = "", lists: str = "no-link", items: str = "a") -> str:
    """Return a spider that takes each field by one selector, in XPath if it starts like one."""
    methods = {name: "xpath" if query.startswith(("/", "(", "normalize")) else "css" for name, query in fields.items()}
    lines = (f"            {name!r}: response.{methods[name]}({query!r}).get(),\n" for name, query in fields.items())
    return source(_PLAIN.format(start=start, lists=lists, items=items, fields="".join(lines)))


_OPENCART_LINKS = {"lists": "#menu a[href*=category], .pagination a", "items": ".product-thumb h4 a"}
_OPENCART_FIELDS = {
    "name": "h1::text",
    "availability": "li:contains('Availability:')::text",
    "sku": "li:contains('Product Code:')::text",
}
_OPENCART_SEEDS = {
    "a neighbour's text": {
        "name": ".product-thumb h4 a::text, .breadcrumb li:nth-child(2) a::text",
        "sku": "li:contains('Availability:')::text",
    },
    "one text": {
        "name": "footer h5::text",
        "price": "#cart-total::text, #cart button::text, #header-cart button::text",
    },
}

# For each shop: its fields' selectors, its links', and selectors that are filled but wrong.
SHOPS: dict[str, tuple[dict[str, str], dict[str, str], dict[str, dict[str, str]]]] = {
    "opencart3": (
        _OPENCART_FIELDS | {"price": "li > h2::text", "regularPrice": "li span[style*=line-through]::text"},
        _OPENCART_LINKS,
        _OPENCART_SEEDS | {"the former price": {"price": "li span[style*=line-through]::text, li > h2::text"}},
    ),
    "opencart4": (
        _OPENCART_FIELDS | {"price": "h2 .price-new::text", "regularPrice": "li > .price-old::text"},
        _OPENCART_LINKS,
        _OPENCART_SEEDS | {"the former price": {"price": "li > .price-old::text, h2 .price-new::text"}},
    ),
    "oscar": (
        {
            "name": "h1::text",
            "price": ".product_main .price_color::text",
            "sku": "th:contains('UPC') + td::text",
            "availability": "normalize-space(//h1/../p[contains(@class, 'availability')])",
        },
        {"start": "en-gb/catalogue/", "lists": ".next a, a:contains('next')", "items": ".product_pod h3 a"},
        {
            "a neighbour's text": {"name": ".product_pod h3 a::text", "price": ".product_pod .price_color::text"},
            "one text": {"sku": "th:contains('UPC')::text", "name": ".breadcrumb a::text"},
        },
    ),
    "zencart": (
        {
            "name": "#productName::text",
            "price": "#productPrices .productSpecialPrice::text, #productPrices .productBasePrice::text",
            "sku": "#productDetailsList li:contains('Model:')::text",
            "brand": "#productDetailsList li:contains('Manufactured by:')::text",
        },
        {"lists": "a[href*='main_page=index'][href*=cPath]:not([href*=sort])", "items": ".itemTitle a"},
        {
            "a neighbour's text": {"sku": "#productDetailsList li:last-child::text"},
            "one text": {"name": "#navBreadCrumb a::text"},
            "the former price": {"price": "#productPrices span::text"},
        },
    ),
}


class Written(NamedTuple):
    """A selector, and whether it takes an element's `own` text, `all` of it, a `list` of such, or its `content`."""

    selector: str
    way: str

    @property
    def code(self) -> str:
        return {
            "own": "response.css({!r}).get()".format(f"{self.selector}::text"),
            "all": "' '.join(response.css({!r}).getall())".format(f"{self.selector} ::text"),
            "content": "response.css({!r}).get()".format(f"{self.selector}::attr(content)"),
            "list": f"[' '.join(node.css('::text').getall()) for node in response.css({self.selector!r})]",
        }[self.way]

    def read(self, html: str | Selector) -> Any:
        return eval(self.code, {"response": Selector(text=html) if isinstance(html, str) else html})


def is_label(field: str, label: Any, answer: Any) -> bool:
    """A list is right at an F1 of 0.9."""
    right, given, expected = score_module().counts(field, label, [], answer)
    return bool(right and 2 * right >= 0.9 * (given + expected))


def selector_for(html: str, field: str, label: Any) -> Written | None:
    """Name the label's element as a browser's inspector would, with as few of its ancestors as make it right."""
    page, key = Selector(text=html), score_module().key
    first = key(field, label[0] if isinstance(label, list) else label)
    length = len(label[0] if isinstance(label, list) else label)
    shown = page.root.xpath(
        "//body//*[not(self::script)][string-length(normalize-space()) < $most]", most=2 * length + 9
    )
    elements = [element for element in reversed(shown) if key(field, " ".join(element.itertext())) == first]
    elements.sort(key=lambda element: not element.xpath("ancestor-or-self::h1"))
    elements += [meta for meta in page.root.iter("meta") if key(field, meta.get("content", "")) == first]
    for element in elements[:3]:
        steps = [_step(above) for above in [element, *element.iterancestors()][:5]]
        ways = ["list"] if isinstance(label, list) else ["content"] if element.tag == "meta" else ["own", "all"]
        for depth in range(1, len(steps) + 1):
            selector = " ".join(reversed(steps[:depth]))
            for written in (Written(selector, way) for way in ways):
                if re.search(r"[.#\[]", selector) and is_label(field, label, written.read(page)):
                    return written
    return None


def _step(element: Any) -> str:
    for name, form in (
        ("class", ".{}"),
        ("id", "#{}"),
        ("itemprop", "[itemprop='{}']"),
        ("property", "[property='{}']"),
        ("name", "[name='{}']"),
    ):
        for value in element.get(name, "").split()[:1]:
            if re.fullmatch(r"[A-Za-z][\w-]*" if name in ("class", "id") else r"[\w:.-]+", value):
                return re.sub(r":.*", "", element.tag) + form.format(value)
    return re.sub(r".*:.*", "*", element.tag)


def spider_of(fields: dict[str, Written], url: str) -> str:
    lines = [
        "class Shop(scrapy.Spider):",
        f"    name, start_urls = 'shop', [{url!r}]",
        "    def parse(self, response):",
    ]
    values = [f"            {name!r}: {written.code}," for name, written in fields.items()]
    return source("\n".join([*lines, "        yield {", *values, "        }\n"]))
