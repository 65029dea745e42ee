"""Generated shops: each has a template, a currency and a style of SKU of its own."""

from dataclasses import dataclass, replace
from decimal import Decimal

from jinja2 import Environment, PackageLoader, StrictUndefined

from emodels_pipeline.document import LabelledPage, Page
from emodels_pipeline.spiders.demo.catalogue import Product, invent_product

_RELATED = 3
_TEMPLATES = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)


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
        return [
            LabelledPage(
                Page.from_html(self._show(product, count), f"http://{self.site}{product.path}"), product.labels
            )
            for product in map(self._product, range(count))
        ]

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

    def _product(self, number: int) -> Product:
        return invent_product(self.site, number, self.sku_pattern)

    def _show(self, product: Product, count: int) -> str:
        related = [self._product((product.number + step) % count) for step in range(1, min(_RELATED + 1, count))]
        return self._render(self.template or self.name, product=product, related=related)

    def _render(self, template: str, **values: object) -> str:
        return _TEMPLATES.get_template(f"{template}.html").render(shop=self, money=self.money, **values)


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
