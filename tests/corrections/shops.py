"""A generated shop, and a wrapper for it that makes the mistakes which people would correct."""

import csv
from contextlib import contextmanager
from pathlib import Path

from emodels_pipeline.config.settings import load_settings
from emodels_pipeline.crawling.corrections import TargetItems
from emodels_pipeline.crawling.targets import read_target
from emodels_pipeline.document import LabelledPage, Page
from emodels_pipeline.store.extracted import current_items
from emodels_pipeline.wrappers import learn
from tests.mockserver import MockServer

NAMES = [f"{colour} {thing}" for colour in ("Blue", "Red", "Green", "Amber") for thing in ("mug", "kettle", "bowl")]
# These pages have their name in another place.
SPECIAL = (3, 7, 11)


def price(number):
    return f"{10 + number}.50"


def shipping(number):
    return f"{2 + number % 5}.{20 + number}"


def product_page(number, *, now=None, sku=None, was=""):
    name = f"<p class=promo><em>{NAMES[number]}</em></p>" if number in SPECIAL else f"<h1>{NAMES[number]}</h1>"
    return f"""<html lang=en><title>Shop</title><nav><a href="/">Home</a></nav><main><div class=top>{name}</div>
        <div class=buy><span class=amount>${now or price(number)}</span></div>{was and f"<p><s>${was}</s></p>"}
        <ul><li>Delivery <i class=fee>${shipping(number)}</i></li>
        <li>Code <u>{sku or f"KT-{number}0{number}"}</u></li></ul>
        </main></html>"""


def shop_routes():
    home = "".join(f'<a href="/p/{number}">{number}</a>' for number in range(len(NAMES)))
    return {"/": home} | {f"/p/{number}": product_page(number) for number in range(len(NAMES))}


def mistaken_wrapper():
    """It reads the delivery fee as the price, and misses the special pages' names."""
    labels = {n: {"name": NAMES[n], "price": shipping(n), "sku": f"KT-{n}0{n}"} for n in (0, 1, 2)}
    wrapper = learn([LabelledPage(Page.from_html(product_page(n)), own) for n, own in labels.items()], "dom")
    name = wrapper.fields["name"]
    only_heading = name.rules.model_copy(update={"rules": tuple(r for r in name.rules.rules if "h1" in r.select)})
    return wrapper.model_copy(
        update={"fields": wrapper.fields | {"name": name.model_copy(update={"rules": only_heading})}}
    )


class Shop:
    """The target `shop` in the working folder, on a running `MockServer`. Without a wrapper, it has the `extractor`."""

    def __init__(self, site, wrapper=None, extractor='page_type = "product"'):
        self.site = site
        if wrapper:
            wrapper.save("shop.json")
            extractor = 'wrapper = "shop.json"'
        Path("emodels.toml").write_text(f'[targets.shop]\nurl = "{site.url()}"\n{extractor}\noutput = "shop.csv"\n')

    def crawl(self):
        return read_target("shop", load_settings())

    def table(self):
        return TargetItems("shop", load_settings())

    def url(self, number):
        return self.site.url(f"/p/{number}")

    def column(self, name):
        items = {item.url: item.item for item in current_items("shop")}
        return [items[self.url(number)][name] for number in range(len(NAMES))]

    def correct(self, *rows, dry_run=False):
        """Apply a file with these rows, each a page's number, a field and its value."""
        fields = list(dict.fromkeys(field for _, field, _ in rows))
        current = {field: self.column(field) for field in fields}
        with Path("corrected.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, ["url", *fields])
            writer.writeheader()
            for number, field, value in rows:
                writer.writerow({"url": self.url(number), **{n: current[n][number] for n in fields}, field: value})
        table = self.table()
        return table.correct(table.edits_in(Path("corrected.csv")).edits, dry_run=dry_run)


def list_page(numbers, raise_by=0):
    rows = "".join(
        f"""<dt><a href="/p/{n}">{NAMES[n]}</a></dt>
        <dd><i class=fee>${shipping(n)}</i> delivery, <b class=amount>${price(n + raise_by)}</b></dd>"""
        for n in numbers
    )
    return f'<html lang=en><h1>All things</h1><dl>{rows}</dl><a href="/page/2" rel=next>Next</a></html>'


def mistaken_list_wrapper(url):
    records = [{"name": NAMES[n], "url": f"{url}p/{n}", "price": shipping(n)} for n in range(6)]
    return learn([LabelledPage(Page.from_html(list_page(range(6)), url), {"records": records})], "dom")


@contextmanager
def crawled_shop():
    with MockServer(shop_routes()) as site:
        shop = Shop(site, mistaken_wrapper())
        shop.crawl()
        yield shop


@contextmanager
def crawled_list():
    with MockServer({"/": list_page(range(6)), "/page/2": list_page(range(6, 12))}) as site:
        shop = Shop(site, mistaken_list_wrapper(site.url()))
        shop.crawl()
        yield shop
