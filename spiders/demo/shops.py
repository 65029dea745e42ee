"""Generated shops: each has a template, a currency and a style of SKU of its own."""

import random
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache
from string import ascii_uppercase
from typing import Any

from emodels_pipeline.document import LabelledPage, Page, Value

_RELATED = 3
_STYLES = ("Classic", "Compact", "Nordic", "Rustic", "Everyday", "Studio", "Heritage", "Slim", "Coastal", "Alpine")
_MATERIALS = ("Oak", "Copper", "Enamel", "Bamboo", "Steel", "Glass", "Walnut", "Ceramic", "Brass", "Stoneware")
_THINGS = (
    *("Kettle", "Desk Lamp", "Teapot", "Serving Tray", "Wall Clock", "Salad Bowl", "Coat Rack", "Pepper Mill"),
    *("Bread Bin", "Plant Pot", "Side Table", "Lantern", "Coffee Press", "Bookend", "Watering Can", "Spice Rack"),
)
_BRANDS = (
    *("Halvorsen", "Brightwell", "Okada & Sons", "Marlowe", "Tessaro", "Finch Lane", "Norrby", "Café Aubert"),
    *("Pellam", "Grayling", "Vantor", "Holm Studio", "Kestrel", "Ostrava Works", "Lindqvist", "Duvall"),
)
_FEATURES = (
    *("Wipes clean with a damp cloth", "Non-slip base", "Finished by hand", "Comes in a gift box"),
    *("No assembly needed", "Scratch-resistant coating", "Suitable for outdoor use", "Stacks for easy storage"),
    *("{n}-year guarantee", "Weighs only {n}00 g", "Made from {n}0% recycled material", "Stands {n}5 cm tall"),
)
_BLURBS = (
    "This {thing} was designed for small homes and busy mornings.",
    "We have sold this {thing} for years, and it is still a favourite.",
    "A sturdy {thing} that looks better the more you use it.",
    "Simple lines make this {thing} at home in any room.",
)


class InventedProduct:
    """A site and a number always give the same one. In `sku_pattern`, `#` stands for a digit and `?` for a letter.

    `old_price` and `barcode` are never labelled: they are there to be mistaken for the price and the SKU.
    """

    def __init__(self, site: str, number: int, sku_pattern: str) -> None:
        rng, alphabets = random.Random(f"{site} {number}"), {"#": "123456789", "?": ascii_uppercase}
        self.number, thing = number, rng.choice(_THINGS)
        self.price = Decimal(rng.randrange(6, 240) * 100 + rng.choice((0, 49, 50, 95, 99))).scaleb(-2)
        self.name = f"{rng.choice(_STYLES)} {rng.choice(_MATERIALS)} {thing}"
        self.sku = "".join(rng.choice(alphabets.get(mark, mark)) for mark in sku_pattern)
        self.brand = None if number % 6 == 5 else rng.choice(_BRANDS)
        self.features = [text.format(n=rng.randrange(2, 9)) for text in rng.sample(_FEATURES, rng.randrange(2, 6))]
        self.old_price = self.price + rng.randrange(3, 40)
        self.on_sale = rng.random() < 0.4
        self.barcode = str(rng.randrange(10**12, 10**13))
        self.blurb = rng.choice(_BLURBS).format(thing=thing.lower())
        self.reviews = rng.randrange(2, 300)
        self.path = f"/products/{number}-{self.name.lower().replace(' ', '-')}.html"

    @property
    def labels(self) -> dict[str, Value]:
        name, price = self.name, str(self.price)
        return {"name": name, "price": price, "sku": self.sku, "brand": self.brand, "features": list(self.features)}


@dataclass(frozen=True)
class Shop:
    """A site of as many product pages as are asked for."""

    name: str
    sku_pattern: str
    price_pattern: str = "${}"
    decimal_mark: str = "."
    template: str | None = None

    @property
    def site(self) -> str:
        # No real host has a name under .example.
        return f"{self.name}.example"

    @property
    def url(self) -> str:
        return f"http://{self.site}/"

    @property
    def title(self) -> str:
        return self.name.replace("-", " ").title()

    def money(self, amount: Decimal | float) -> str:
        return self.price_pattern.format(f"{amount:.2f}".replace(".", self.decimal_mark))

    def pages(self, count: int) -> list[LabelledPage]:
        """Return product pages with the labels that the shop's spider gives them."""
        pages = {f"http://{self.site}{product.path}": product for product in map(self._product, range(count))}
        return [LabelledPage(Page.from_html(self._show(one, count), url), one.labels) for url, one in pages.items()]

    def results(self, count: int) -> Page:
        """Return the first page of a search."""
        products = [self._product(number) for number in range(count)]
        return Page.from_html(self._render("results", products=products), f"{self.url}search?q=home")

    def files(self, count: int) -> dict[str, str]:
        """Return the whole site by path: `count` products, and the pages that are not products."""
        products = [self._product(number) for number in range(count)]
        return {
            "/robots.txt": "User-agent: *\nDisallow: /basket\n",
            "/": self._render("home", products=products),
            "/about": self._render("about"),
            **{product.path: self._show(product, count) for product in products},
        }

    def _product(self, number: int) -> InventedProduct:
        return InventedProduct(self.site, number, self.sku_pattern)

    def _show(self, product: InventedProduct, count: int) -> str:
        related = [self._product((product.number + step) % count) for step in range(1, min(_RELATED + 1, count))]
        return self._render(self.template or self.name, product=product, related=related)

    def _render(self, template: str, **values: object) -> str:
        return str(_template(template).render(shop=self, money=self.money, **values))


@cache
def _template(name: str) -> Any:
    # Every run's resources import the demo, and would wait for this.
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    return environment.get_template(f"{name}.html")


# A site's name decides its split. By default these are nine for training, two for validation and three for testing.
SHOPS = (
    Shop("alder-and-ash", "AA-####"),
    Shop("everhome", "??###?", "£{}"),
    Shop("fjord-living", "###.###.##", "{} €", ","),
    Shop("hearth-goods", "HG#####", "USD {}"),
    Shop("ironmongers", "##-???-#", "£{}"),
    Shop("juniper-store", "???-###"),
    Shop("kitchen-corner", "K######", "€ {}", ","),
    Shop("lumen-shop", "??-##-??"),
    Shop("maple-market", "#######", "CA${}"),
    Shop("casa-bonita", "CB/####", "{} €", ","),
    Shop("gadget-depot", "?###-##?"),
    Shop("bargain-barn", "BB##??#"),
    Shop("dockside-supply", "####-??", "£{}"),
    Shop("northwind", "NW-?####", "€{}"),
)
NEW_SHOP = Shop("copper-kettle", "CK-#####")
REDESIGNED_SHOP = replace(NEW_SHOP, template="copper-kettle-redesigned")
