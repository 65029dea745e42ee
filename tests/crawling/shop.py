"""A small shop with the usual traps, which tests change between crawls."""

import gzip
import random
import zlib
from dataclasses import dataclass
from urllib.parse import urlencode

from emodels_pipeline.config.settings import Settings
from emodels_pipeline.crawling.targets import read_target
from emodels_pipeline.document import LabelledPage, Page
from emodels_pipeline.store.extracted import changes_of, current_items
from emodels_pipeline.wrappers import learn
from tests.mockserver import MockServer, Reply

CATEGORIES = ("mugs", "plates")
PAGE_SIZE = 5
_WORDS = ("Amber", "Birch", "Cobalt", "Dune", "Ember", "Fjord", "Granite")


@dataclass
class Product:
    name: str
    price: str
    category: str
    is_listed: bool = True
    lastmod: str = "2020-01-01"


class Shop(MockServer):
    """`routes` override its pages. Each answer differs from the last, as on a site that prints a token or the time."""

    def __init__(self, products=20, *, sitemap=False, canonical=None, sessions=False, etags=False):
        super().__init__({"*": self.page})
        self.products = {
            number: Product(f"{_WORDS[number % 7]} No. {number}", f"{number + 10}.50", CATEGORIES[number % 2])
            for number in range(products)
        }
        self.sitemap, self.canonical, self.sessions, self.etags = sitemap, canonical, sessions, etags
        self.is_redesigned = False
        self._random = random.Random(0)

    def product_url(self, number):
        return self.url(f"/product/item-{number}")

    def paths(self, part=""):
        return [request.target for request in self.requests if part in request.target]

    def page(self, request):
        path, query = request.path, {name: values[0] for name, values in request.query.items()}
        kind, _, last = path.strip("/").rpartition("/")
        if last.startswith("item-") and int(last[5:]) in self.products:
            return self._product_reply(int(last[5:]), request)
        if kind == "category" and last in CATEGORIES:
            return self._category(last, query)
        if kind == "calendar":
            return self._frame("Events", self._link(f"/calendar/{int(last) + 1}", "Later events"))
        if path in ("/", "/about"):
            return self._frame("Welcome", "<p>We sell things for the table, and have done so for many years.</p>")
        return self._sitemaps().get(path, Reply("<h1>Not found</h1>", 404)) if self.sitemap else Reply("", 404)

    def product_page(self, number):
        product = self.products[number]
        if self.is_redesigned:
            body = f'<section><b class="cost">${product.price}</b><h2 id="what">{product.name}</h2></section>'
        else:
            body = f'<h1 class="name">{product.name}</h1><p>Price: <span class="price">${product.price}</span></p>'
        link = self.canonical and self.canonical.format(number=number)
        return self._frame(None, body, f'<link rel="canonical" href="{link}">' if link else "")

    def _product_reply(self, number, request):
        if not self.etags:
            return self.product_page(number)
        etag = f'"{zlib.crc32(repr(self.products[number]).encode())}"' if self.etags is True else self.etags(number)
        if request.headers["If-None-Match"] == etag:
            return Reply(status=304)
        return Reply(self.product_page(number), headers={"ETag": etag})

    def _category(self, name, query):
        numbers = [n for n, product in self.products.items() if product.category == name and product.is_listed]
        page = int(query.get("page", 1))
        shown = (numbers[::-1] if "sort" in query else numbers)[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
        cards = "".join(
            f'<li class="card">{self._link(f"/product/item-{number}", self.products[number].name)}'
            f"<i>${self.products[number].price}</i></li>"
            for number in shown
        )
        kept = {key: value for key, value in query.items() if key in ("sort", "colour", "size")}
        facets = "".join(
            self._link(f"/category/{name}?{urlencode(kept | {facet: value})}", value)
            for facet in ("sort", "colour", "size")
            for value in "abcd"
        )
        more = f"/category/{name}?{urlencode(kept | {'page': page + 1})}"
        pager = self._link(more, "Next", ' rel="next"') if page * PAGE_SIZE < len(numbers) else ""
        return self._frame(name, f'<div class="facets">{facets}</div><ul class="grid">{cards}</ul><p>{pager}</p>')

    def _sitemaps(self):
        entries = "".join(
            f"<url><loc>{self.product_url(number)}</loc><lastmod>{product.lastmod}</lastmod></url>"
            for number, product in self.products.items()
        )
        return {
            "/robots.txt": f"Sitemap: {self.url('/index.xml')}\n",
            "/index.xml": f"<sitemapindex><sitemap><loc>{self.url('/all.xml.gz')}</loc></sitemap></sitemapindex>",
            "/all.xml.gz": gzip.compress(f"<urlset>{entries}</urlset>".encode()),
        }

    def _link(self, target, text, attributes=""):
        if self.sessions:
            target += f"{'&' if '?' in target else '?'}{self.sessions}=s{self._random.getrandbits(96):024x}"
        return f'<a href="{target}"{attributes}>{text}</a>'

    def _frame(self, heading, body, head=""):
        places = [*(f"/category/{name}" for name in CATEGORIES), "/about", "/calendar/1", "/?add-to-cart=1"]
        menu = "".join(self._link(place, "Menu") for place in places)
        title = f"<h3>{heading}</h3>" if heading else ""
        return f"<html><head>{head}</head><body><nav>{menu}</nav>{title}{body}<!-- {self._random.random()} --></body>"


def save_wrapper(shop, path, **labels):
    """Learn a wrapper of the shop's product pages. `labels` are functions from a product to a field's value."""
    labels = labels or {"name": lambda product: product.name, "price": lambda product: f"${product.price}"}
    examples = [
        LabelledPage(
            Page.from_html(shop.product_page(number), shop.product_url(number)),
            {field: value(shop.products[number]) for field, value in labels.items()},
        )
        for number in list(shop.products)[:3]
    ]
    learn(examples).save(path)
    return path


def crawl(shop, path="/", *, repair=False, fetch=None, **target):
    """Crawl the shop as the target `shop`, by default with the wrapper in `shop.json`."""
    shop.requests.clear()
    return read_target("shop", settings_for(shop, path, fetch, **target), repair=repair)


def settings_for(shop, path="/", fetch=None, **target):
    start = {} if "urls" in target else {"url": shop.url(path)}
    reader = {} if target.keys() & {"fields", "page_type", "records"} else {"wrapper": "shop.json"}
    return Settings.model_validate({"targets": {"shop": start | reader | target}, "fetch": fetch or {}})


def items():
    found = list(current_items("shop"))
    assert len({item.key for item in found}) == len(found)
    return {item.url: item.item for item in found}


def changes(extraction):
    """Return a crawl's changes, each with the last step of its URL."""
    return {(change.url.rpartition("/")[2], *filter(None, change[2:6])) for change in changes_of(extraction)}
