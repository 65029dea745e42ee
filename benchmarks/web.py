"""CPU time of the review page's requests and the server's, on an input and one ten times as large.

`python -m benchmarks.web`. A ratio near 1 means that the size does not matter, and one near 10 that time grows with it.
"""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
import requests

from benchmarks.harness import print_table
from emodels_pipeline.apps.web.review import create_app
from emodels_pipeline.config.settings import load_settings
from emodels_pipeline.crawling.targets import read_target
from tests.corrections.shops import mistaken_wrapper, product_page
from tests.mockserver import MockServer
from tests.server.serving import KEY, MUG, serving
from tests.web.browsing import served

ITEMS = 300
ACCEPTED = 20
QUERIES = 10
LINES = 500

Steps = Iterator[tuple[str, Callable[[], Any]]]


def cpu_seconds() -> float:
    """This process's, which has the server and its client, and those of the server's workers."""
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


def call(url: str, body: object = None, **query: object) -> Any:
    response = requests.request("GET" if body is None else "POST", url, json=body, params=query, auth=(KEY, ""))
    response.raise_for_status()
    return response.json() if "json" in response.headers["Content-Type"] else response.content


def review_steps(scale: int) -> Steps:
    pages = {f"/p/{n}": product_page(n % 3, now=f"{n}.50", sku=f"KT-{n}") for n in range(ITEMS * scale)}
    with MockServer(pages) as site:
        Path("urls.txt").write_text("".join(f"{site.url(path)}\n" for path in pages))
        Path("emodels.toml").write_text('[targets.shop]\nurls = "urls.txt"\nwrapper = "shop.json"\n')
        mistaken_wrapper().save("shop.json")
        read_target("shop", load_settings())
    # The lineage is recorded after the reply.
    with served(create_app(Path())) as address, patch("emodels_pipeline.apps.workspace.Workspace.record_lineage"):
        at = f"{address}/api/targets/shop"

        def save(number: int, dry_run: bool = False, **changes: str | None) -> None:
            key = site.url(f"/p/{number}")
            seen = {name: cell["value"] for name, cell in call(f"{at}/page", key=key)["items"][0]["cells"].items()}
            edits = [{"key": key, "field": name, "seen": seen[name], "value": (seen | changes)[name]} for name in seen]
            call(f"{at}/corrections", edits, dry_run=dry_run)

        for number in range(3, 3 + ACCEPTED * scale):
            save(number)
        yield "The table", partial(call, f"{at}/items")
        yield "Search and sort", partial(call, f"{at}/items", search="kt 1", sort="price")
        yield "Download", partial(call, f"{at}/items.csv")
        yield "The queue", partial(call, f"{at}/queue")
        yield "Open a page", partial(call, f"{at}/page", key=site.url("/p/1"))
        yield "An item's history", partial(call, f"{at}/history", key=site.url("/p/1"))
        yield "Accept, and open the next", lambda: [save(1), call(f"{at}/queue"), call(f"{at}/queue")]
        yield "Preview a change to every item", partial(save, 2, dry_run=True, price="2.50")
        yield "Apply it", partial(save, 2, price="2.50")


def server_steps(scale: int) -> Steps:
    query = {"url": "https://shop.example/mug", "pageType": "product", "customHtml": MUG}
    long = MUG + "".join(f"<p>Line {n} of <a href=/{n}>the story</a> of this mug.</p>" for n in range(LINES * scale))
    with serving() as api:
        call(api.endpoint, [query])
        yield "Server: a batch", partial(call, api.endpoint, [query] * QUERIES * scale)
        yield "Server: a long page", partial(call, api.endpoint, [query | {"customHtml": long}])
        yield (
            "Server's page: a long page",
            partial(call, f"{api.url}/page/extract", {"pageType": "product", "html": long}),
        )


def timings(scale: int) -> Iterator[tuple[str, float]]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["EMODELS_REPOSITORY"] = str(Path(folder, "repository"))
        for steps in (review_steps, server_steps):
            for name, step in steps(scale):
                start = cpu_seconds()
                step()
                yield name, 1000 * (cpu_seconds() - start)


def main() -> None:
    small, large = dict(timings(1)), dict(timings(10))
    rows = ([name, round(small[name]), round(large[name]), large[name] / small[name]] for name in small)
    print_table(["Request", "Small, ms", "Ten times as large, ms", "Ratio"], rows)


if __name__ == "__main__":
    main()
