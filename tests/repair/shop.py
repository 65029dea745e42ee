"""A small shop in two designs, and a spider for the first."""

from dataclasses import dataclass, field

from tests.repair.crawls import FILE

NAMES = ["Blue mug", "Iron pan", "Oak tray", "Tin jug", "Clay pot", "Wool rug", "Glass jar", "Steel fork"]
PAGE = """<title>{title} | Acme</title><body><nav><a href="/">Home</a> <a href="/about">About</a></nav>
<main>{main}</main><footer>Acme has sold goods for the home since 1952. Free delivery over $50.00.</footer>"""
OLD = {
    "item": '<h1>{name}</h1><p class="price">{price}</p><ul class="facts"><li>Code: {sku}</li></ul>{button}',
    "card": '<li class="card"><a class="go" href="/p/{number}">{name}</a> <b>{price}</b></li>',
    "next": '<a class="next" href="/?page=2">Next</a>',
}
NEW = {
    "item": '<h1>{name}</h1><div class="buy"><span class="amount">{price}</span>{button}</div>'
    "<table><tr><th>Weight</th><td>2 kg</td></tr><tr><th>Item no.</th><td>{sku}</td></tr></table>",
    "card": '<div class="tile"><h3><a href="/p/{number}">{name}</a></h3><span class="cost">{price}</span></div>',
    "next": '<a rel="next" href="/?page=2">Next</a>',
}
SPIDER = """import scrapy

class Shop(scrapy.Spider):
    name = "shop"
    start_urls = ["{origin}/"]

    def parse(self, response):
        yield from response.follow_all(css="a.go", callback=self.parse_item)
        yield from response.follow_all(css="a.next")

    def parse_item(self, response):
{body}
"""
DICT = """        yield {
            "url": response.url,
            "name": response.css("h1::text").get(),
            "price": response.css('.price::text').get(),  # with tax
            "sku": response.css(".facts li::text").re_first(r"Code: (\\S+)"),
        }"""


@dataclass
class Shop:
    """A function from URL to page. `prices` has the markup of those that are not as usual, by a product's number."""

    design: dict = field(default_factory=lambda: OLD)
    prices: dict = field(default_factory=dict)
    first: int = 0

    def __call__(self, url):
        path = url.partition("://")[2].partition("/")[2]
        if path.startswith("p/"):
            values = self.values(int(path[2:]))
            return PAGE.format(title=values["name"], main=self.design["item"].format(**values))
        numbers = range(self.first, self.first + len(NAMES))
        cards = [self.design["card"].format(**self.values(number)) for number in (numbers[5:] if path else numbers[:5])]
        return PAGE.format(title=f"All {path}", main=f"<ul>{''.join(cards)}</ul>{'' if path else self.design['next']}")

    def values(self, number):
        name = NAMES[number % len(NAMES)] + (" XL" if number >= len(NAMES) else "")
        price = self.prices.get(number, price_of(number))
        button = "<button>Add to cart</button>" if price else "<p>Sold out</p>"
        return {"number": number, "name": name, "price": price, "sku": f"K-{710 + number}", "button": button}


def price_of(number):
    return f"${11 + 3 * number}.50"


def redesigned(*parts, **more):
    return Shop(OLD | {part: NEW[part] for part in parts}, **more)


def write_spider(body=DICT, origin="http://acme.test"):
    FILE.write_text(SPIDER.format(body=body, origin=origin))
