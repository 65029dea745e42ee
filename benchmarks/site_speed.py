"""What a crawl of a large real page costs: `python -m benchmarks.site_speed [--items 500] [-- EXTRACTOR OPTIONS]`.

Each item is the same real shop page of 400 kB or more, with its own name, price and token. The time is CPU time, the
spider's included, less that of a crawl of a dozen items, which starts everything and teaches the wrapper.
"""

import argparse
import json
import secrets
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from lxml import html

from benchmarks.harness import corpus_rows, emodels, is_test_site, print_table
from tests.mockserver import MockServer, Reply, Request

FEWEST_BYTES = 400_000
FIRST_ITEMS = 12


def large_page() -> tuple[str, str, str]:
    """Return the smallest page that is large enough and shows its name and price as labelled, with those."""
    for row in sorted(corpus_rows("stores"), key=lambda row: len(row["body"])):
        labels, body = json.loads(row["labels"]), row["body"].decode(errors="replace")
        is_plain = all(labels.get(field) and body.count(labels[field]) > 1 for field in ("name", "price"))
        if len(row["body"]) >= FEWEST_BYTES and is_plain and not is_test_site(row["site"]):
            return body, labels["name"], labels["price"]
    raise LookupError("No page of the corpus is large enough.")


class LargeShop(MockServer):
    def __init__(self, items: int) -> None:
        super().__init__({"*": self.answer_for})
        self.items = items
        self.page, self.name, self.price = large_page()

    def answer_for(self, request: Request) -> str | Reply:
        if request.path == "/":
            return "".join(f'<h2><a href="/item/{n}">{self.name} {n}</a></h2>' for n in range(self.items))
        if not (number := request.path.removeprefix("/item/")).isdigit():
            return Reply(status=404)
        body = self.page.replace(self.name, f"{self.name} {number}").replace(self.price, f"{int(number) + 10}.50")
        return body.replace("</body>", f'<input type="hidden" value="{secrets.token_hex(16)}"></body>')


def crawl_seconds(items: int, options: list[str]) -> tuple[float, float]:
    """Return the CPU time of a first crawl and of a second."""
    with TemporaryDirectory() as folder, LargeShop(items) as shop:
        command = ("crawl", shop.url(), *options, "--include", "/item/", "-o", Path(folder) / "items.csv")
        first, second = (emodels(*command, repository=Path(folder)).cpu_seconds for _ in range(2))
    return first, second


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=500)
    parser.add_argument("options", nargs="*", default=["--page-type", "product"])
    arguments = parser.parse_args()
    body, started = large_page()[0].encode(), time.process_time()
    for _ in range(50):
        html.fromstring(body)
    parse = (time.process_time() - started) / 50
    few, many = (crawl_seconds(items, arguments.options) for items in (FIRST_ITEMS, arguments.items))
    first, second = ((whole - start) / (arguments.items - FIRST_ITEMS) for start, whole in zip(few, many, strict=True))
    header = ["Page, kB", "Bare parse, ms", "Each item, ms", "In parses (target 3)", "Recrawl (target under 0.5)"]
    print_table(header, [[len(body) // 1000, 1000 * parse, 1000 * first, first / parse, second / first]])


if __name__ == "__main__":
    main()
