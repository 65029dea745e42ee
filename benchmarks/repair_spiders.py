"""Spiders for the recordings in `sites/`, as a team might have written them. Each one's class is `Shop`."""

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
