"""Invented products. A site and a number always give the same one."""

import random
from dataclasses import dataclass
from decimal import Decimal
from string import ascii_uppercase

from emodels_pipeline.document import Value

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


@dataclass(frozen=True)
class Product:
    """`old_price` and `barcode` are never labelled: they are there to be mistaken for the price and the SKU."""

    number: int
    name: str
    price: Decimal
    sku: str
    brand: str | None
    features: list[str]
    old_price: Decimal
    on_sale: bool
    barcode: str
    blurb: str
    reviews: int

    @property
    def path(self) -> str:
        return f"/products/{self.number}-{self.name.lower().replace(' ', '-')}.html"

    @property
    def labels(self) -> dict[str, Value]:
        return {
            "name": self.name,
            "price": str(self.price),
            "sku": self.sku,
            "brand": self.brand,
            "features": list(self.features),
        }


def invent_product(site: str, number: int, sku_pattern: str) -> Product:
    """In `sku_pattern`, `#` stands for a digit and `?` for a letter."""
    rng = random.Random(f"{site} {number}")
    thing = rng.choice(_THINGS)
    price = Decimal(rng.randrange(6, 240) * 100 + rng.choice((0, 49, 50, 95, 99))).scaleb(-2)
    alphabets = {"#": "123456789", "?": ascii_uppercase}
    return Product(
        number=number,
        name=f"{rng.choice(_STYLES)} {rng.choice(_MATERIALS)} {thing}",
        price=price,
        sku="".join(rng.choice(alphabets.get(mark, mark)) for mark in sku_pattern),
        brand=None if number % 6 == 5 else rng.choice(_BRANDS),
        features=[text.format(n=rng.randrange(2, 9)) for text in rng.sample(_FEATURES, rng.randrange(2, 6))],
        old_price=price + rng.randrange(3, 40),
        on_sale=rng.random() < 0.4,
        barcode=str(rng.randrange(10**12, 10**13)),
        blurb=rng.choice(_BLURBS).format(thing=thing.lower()),
        reviews=rng.randrange(2, 300),
    )
