"""A large site's crawl beside a hand-written spider's: `python -m benchmarks.site_scale [ITEMS...] [--wrapper]`.

The site is generated, with the demo's product pages in paged lists and in sitemaps. The spider pages through the
lists, takes five fields with CSS selectors, and writes a CSV. Both make four requests at a time, and start-up counts.
"""

import argparse
import csv
import re
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.harness import Usage, emodels, measure, print_table
from emodels_pipeline.document import LabelledPage, Page
from emodels_pipeline.sources.fetch import REQUESTS_PER_HOST
from emodels_pipeline.spiders.demo import NEW_SHOP
from emodels_pipeline.wrappers import learn

LISTS = 10
PAGE_SIZE = 50
SITEMAP_SIZE = 10_000
_DESIGNS = 200

SPIDER = """
import scrapy

class Shop(scrapy.Spider):
    name = "shop"

    async def start(self):
        yield scrapy.Request(self.url)

    def parse(self, response):
        yield from response.follow_all(css="a.list, a[rel=next]")
        yield from response.follow_all(css=".card a", callback=self.product)

    def product(self, response):
        yield {
            "url": response.url,
            "name": response.css("h1.heading::text").get(),
            "price": response.css(".figure::text").get(),
            "sku": response.css(".code::text").get(),
            "brand": response.css(".make::text").get(),
            "features": response.css(".selling-points li::text").getall(),
        }
"""


class Shop(ThreadingHTTPServer):
    """Each product is one of a few hundred pages, with a name and a code of its own."""

    request_queue_size = 128

    def __init__(self, items: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.items, self.url = items, f"http://127.0.0.1:{self.server_port}"
        self._designs = NEW_SHOP.pages(_DESIGNS)

    def product(self, number: int) -> LabelledPage:
        labelled = self._designs[number % _DESIGNS]
        name, sku = labelled.labels["name"], labelled.labels["sku"]
        own = {"name": f"{name} {number}", "sku": f"CK-{number:05}"}
        html = labelled.page.decode().replace(f">{name}", f">{own['name']}").replace(str(sku), own["sku"])
        return LabelledPage(Page.from_html(html, f"{self.url}/p/item-{number}"), {**labelled.labels, **own})

    def body(self, path: str) -> bytes | None:
        if found := re.fullmatch(r"/p/item-(\d+)", path):
            return self.product(int(found[1])).page.body
        if found := re.fullmatch(r"/list/(\d+)(?:\?page=(\d+))?", path):
            numbers, page = range(int(found[1]), self.items, LISTS), int(found[2] or 1)
            shown = numbers[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
            cards = "".join(f'<li class="card"><a href="/p/item-{n}">Item {n}</a></li>' for n in shown)
            more = f'<a rel="next" href="?page={page + 1}">Next</a>' if page * PAGE_SIZE < len(numbers) else ""
            return f"<html><body><ul>{cards}</ul>{more}</body></html>".encode()
        if found := re.fullmatch(r"/sitemap-(\d+)\.xml", path):
            numbers = range(self.items)[int(found[1]) :][:SITEMAP_SIZE]
            return (
                f"<urlset>{''.join(f'<url><loc>{self.url}/p/item-{n}</loc></url>' for n in numbers)}</urlset>".encode()
            )
        if path == "/robots.txt":
            return "".join(
                f"Sitemap: {self.url}/sitemap-{n}.xml\n" for n in range(0, self.items, SITEMAP_SIZE)
            ).encode()
        lists = "".join(f'<a class="list" href="/list/{number}">List</a>' for number in range(LISTS))
        return f"<html><body>{lists}</body></html>".encode() if path == "/" else None


class _Handler(BaseHTTPRequestHandler):
    server: Shop
    protocol_version = "HTTP/1.1"
    wbufsize = 2**16
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        body = self.server.body(self.path)
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *_: object) -> None:
        pass


def _row(name: str, usage: Usage, table: Path, peer: Usage) -> list[object]:
    with table.open(encoding="utf-8") as file:
        rows = sum(1 for _ in csv.DictReader(file))
    speeds = (f"{rows / usage.seconds:.0f}", f"{rows / usage.cpu_seconds:.0f}")
    ratios = (f"{peer.seconds / usage.seconds:.2f}", f"{peer.cpu_seconds / usage.cpu_seconds:.2f}")
    return [name, f"{rows:,}", *speeds, *ratios, f"{usage.peak_megabytes:.0f}"]


def compare(items: int, folder: Path, by_wrapper: bool) -> list[list[object]]:
    with Shop(items) as shop:
        threading.Thread(target=shop.serve_forever, daemon=True).start()
        (folder / "spider.py").write_text(SPIDER)
        settings = [f"CONCURRENT_REQUESTS_PER_DOMAIN={REQUESTS_PER_HOST}", "LOG_LEVEL=ERROR", "DOWNLOAD_DELAY=0"]
        settings += ["TELNETCONSOLE_ENABLED=0", "REMOTE_CONTROL_ENABLED=0"]
        scrapy = [sys.executable, "-m", "scrapy", "runspider", folder / "spider.py", "-a", f"url={shop.url}/"]
        peer = measure([*scrapy, "-o", folder / "spider.csv", *(f"--set={setting}" for setting in settings)])
        options: list[object] = ["--page-type", "product"]
        if by_wrapper:
            learn([shop.product(number) for number in range(10)]).save(folder / "shop.json")
            options = ["--wrapper", folder / "shop.json"]
        ours = emodels("crawl", f"{shop.url}/", *options, "-o", folder / "ours.csv", repository=folder / "repository")
        shop.shutdown()
    return [_row("Scrapy spider", peer, folder / "spider.csv", peer), _row("emodels", ours, folder / "ours.csv", peer)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("items", nargs="*", type=int, default=[5_000, 50_000])
    parser.add_argument("--wrapper", action="store_true", help="read with a wrapper, and not as the page type product")
    arguments = parser.parse_args()
    rows = []
    for items in arguments.items:
        with tempfile.TemporaryDirectory() as folder:
            rows += compare(items, Path(folder), arguments.wrapper)
    print_table(["Crawler", "Items", "A second", "A CPU-second", "Ratio", "Ratio by CPU", "Peak MB"], rows)


if __name__ == "__main__":
    main()
