"""Ordinary spiders for two of the demo's shops. They yield dicts, and know nothing of labels."""

from collections.abc import AsyncIterator, Iterator
from typing import TypeAlias

from price_parser import Price
from scrapy import Request, Spider
from scrapy.http import Response, TextResponse

Item: TypeAlias = dict[str, str | list[str] | None]


def amount(text: str | None) -> str:
    return str(Price.fromstring(text).amount)


class ShopSpider(Spider):
    """Visits the products on a shop's home page. A subclass reads them."""

    site: str

    async def start(self) -> AsyncIterator[Request]:
        yield Request(f"http://{self.site}/")

    def parse(self, response: Response) -> Iterator[Request]:
        assert isinstance(response, TextResponse)
        yield from response.follow_all(css="a.product", callback=self.parse_product)

    def parse_product(self, response: Response) -> Iterator[Item]:
        raise NotImplementedError


class AlderAndAsh(ShopSpider):
    name = "demo_alder_and_ash"
    site = "alder-and-ash.example"

    def parse_product(self, response: Response) -> Iterator[Item]:
        yield {
            "name": response.css("h1::text").get(),
            "price": amount(response.css(".price::text").get()),
            "sku": response.css("#sku::text").get(),
            "brand": response.css(".maker a::text").get(),
            "features": response.css(".features li::text").getall(),
        }


class Northwind(ShopSpider):
    name = "demo_northwind"
    site = "northwind.example"

    def parse_product(self, response: Response) -> Iterator[Item]:
        yield {
            "name": response.css("h1::text").get(),
            "price": amount(response.css("data::text").get()),
            "sku": response.xpath("//body//text()").re_first(r"Product ID (\S+)"),
            "brand": response.css(".vendor::text").get(),
            "features": response.css(".reason p::text").getall(),
        }
