"""An ordinary spider for each of the demo's shops. They yield dicts, and know nothing of labels."""

from collections.abc import AsyncIterator, Iterator
from typing import TypeAlias

from price_parser import Price
from scrapy import Request, Spider
from scrapy.http import Response, TextResponse

from emodels_pipeline.spiders.demo.shops import Shop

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


def spider_for(shop: Shop) -> type[ShopSpider]:
    return next(spider for spider in ShopSpider.__subclasses__() if spider.site == shop.site)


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


class Everhome(ShopSpider):
    name = "demo_everhome"
    site = "everhome.example"

    def parse_product(self, response: Response) -> Iterator[Item]:
        yield {
            "name": response.css(".item-title::text").get(),
            "price": amount(response.xpath("//tr[th='Our price']/td/text()").get()),
            "sku": response.xpath("//tr[th='Product code']/td/text()").get(),
            "brand": response.xpath("//tr[th='Manufacturer']/td/text()").get(),
            "features": response.css("#content ol li::text").getall(),
        }


class FjordLiving(ShopSpider):
    name = "demo_fjord_living"
    site = "fjord-living.example"

    def parse_product(self, response: Response) -> Iterator[Item]:
        yield {
            "name": response.css("h1::text").get(),
            "price": amount(response.css(".amount::text").get()),
            "sku": response.xpath("//dt[.='Article number']/following::dd[1]/text()").get(),
            "brand": response.xpath("//dt[.='Brand']/following::dd[1]/text()").get(),
            "features": response.css(".highlights p::text").getall(),
        }


class HearthGoods(ShopSpider):
    name = "demo_hearth_goods"
    site = "hearth-goods.example"

    def parse_product(self, response: Response) -> Iterator[Item]:
        yield {
            "name": response.css("font b::text").get(),
            "price": amount(response.xpath("//body//text()").re_first(r"Price: (USD \S+)")),
            "sku": response.xpath("//body//text()").re_first(r"Item no\. (\w+)"),
            "brand": response.xpath("//body//text()").re_first(r"Made by (.+)"),
            "features": response.css("li::text").getall(),
        }


class Ironmongers(ShopSpider):
    name = "demo_ironmongers"
    site = "ironmongers.example"

    def parse_product(self, response: Response) -> Iterator[Item]:
        yield {
            "name": response.css("[itemprop=name]::text").get(),
            "price": amount(response.css("[itemprop=price]::text").get()),
            "sku": response.css("[itemprop=sku]::text").get(),
            "brand": response.css("[itemprop=brand]::text").get(),
            "features": response.css(".tick::text").getall(),
        }


class JuniperStore(ShopSpider):
    name = "demo_juniper_store"
    site = "juniper-store.example"

    def parse_product(self, response: Response) -> Iterator[Item]:
        yield {
            "name": response.css("[role=heading]::text").get(),
            "price": amount(response.css(".css-z6c2 span::text").get()),
            "sku": response.xpath("//div[div='Style code']/div[2]/text()").get(),
            "brand": response.xpath("//div[div='Brand']/div[2]/text()").get(),
            "features": response.css(".css-d9u5 span::text").getall(),
        }


class KitchenCorner(ShopSpider):
    name = "demo_kitchen_corner"
    site = "kitchen-corner.example"

    def parse_product(self, response: Response) -> Iterator[Item]:
        yield {
            "name": response.css(".order h2::text").get(),
            "price": amount(response.css(".cost::text").get()),
            "sku": response.css("code::text").get(),
            "brand": response.css(".brand::text").get(),
            "features": response.css("fieldset li::text").getall(),
        }


class LumenShop(ShopSpider):
    name = "demo_lumen_shop"
    site = "lumen-shop.example"

    def parse_product(self, response: Response) -> Iterator[Item]:
        yield {
            "name": response.css(".product_title::text").get(),
            "price": amount(response.css(".price ins::text").get()),
            "sku": response.xpath("//body//text()").re_first(r"SKU: (\S+)"),
            "brand": response.xpath("//body//text()").re_first(r"Brand: (.+)"),
            "features": response.css("#description li::text").getall(),
        }


class MapleMarket(ShopSpider):
    name = "demo_maple_market"
    site = "maple-market.example"

    def parse_product(self, response: Response) -> Iterator[Item]:
        yield {
            "name": response.css("#title::text").get(),
            "price": amount(response.css("#deal::text").get()),
            "sku": response.xpath("//li[b='Model number:']/text()").re_first(r"\S+"),
            "brand": response.xpath("//li[b='Brand name:']/text()").re_first(r"\S.*"),
            "features": response.css("#bullets td::text").getall(),
        }


class CasaBonita(ShopSpider):
    name = "demo_casa_bonita"
    site = "casa-bonita.example"

    def parse_product(self, response: Response) -> Iterator[Item]:
        yield {
            "name": response.css(".nombre::text").get(),
            "price": amount(response.css(".precio::text").get()),
            "sku": response.css(".referencia span::text").get(),
            "brand": response.css(".marca span::text").get(),
            "features": response.css("details li::text").getall(),
        }


class GadgetDepot(ShopSpider):
    name = "demo_gadget_depot"
    site = "gadget-depot.example"

    def parse_product(self, response: Response) -> Iterator[Item]:
        yield {
            "name": response.css("[data-test=name]::text").get(),
            "price": amount(response.xpath("//td[3]/text()").get()),
            "sku": response.xpath("//td[1]/text()").get(),
            "brand": response.css("[data-test=brand]::text").get(),
            "features": response.css("[data-test=specs] li::text").getall(),
        }


class BargainBarn(ShopSpider):
    name = "demo_bargain_barn"
    site = "bargain-barn.example"

    def parse_product(self, response: Response) -> Iterator[Item]:
        yield {
            "name": response.css("h1::text").get(),
            "price": amount(response.css("big::text").get()),
            "sku": response.xpath("//body//text()").re_first(r"Item code: (\w+)"),
            "brand": response.xpath("//body//text()").re_first(r"Brand: (.+)"),
            "features": response.css(".points em::text").getall(),
        }


class DocksideSupply(ShopSpider):
    name = "demo_dockside_supply"
    site = "dockside-supply.example"

    def parse_product(self, response: Response) -> Iterator[Item]:
        yield {
            "name": response.css("#product-name::text").get(),
            "price": amount(response.xpath("//div[h5='Price each']/p/text()").get()),
            "sku": response.xpath("//div[h5='Stock code']/p/text()").get(),
            "brand": response.xpath("//div[h5='Supplier']/p/text()").get(),
            "features": response.css(".benefits li::text").getall(),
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
