"""CPU time of the commands and the Python calls, on an input and one ten times as large.

`python -m benchmarks.commands [--pages N]`. A command's time includes its start and its children, and a call's includes
neither. `benchmarks.web` has `serve` and `review`. `ui` and `worker` only run the same steps as the commands here.
"""

import argparse
import asyncio
import csv
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

from mcp import Client
from scrapy.http import HtmlResponse

from benchmarks.harness import ROOT, emodels, measure, print_table
from emodels_pipeline import Extractor
from emodels_pipeline.apps.mcp import create_server
from emodels_pipeline.document import Document, LabelledPage, Page
from emodels_pipeline.extraction import write_results
from emodels_pipeline.html2text import html2text
from emodels_pipeline.scrapyutils import ExtractItemLoader
from emodels_pipeline.sources import read_labelled, read_pages
from emodels_pipeline.spiders.demo import NEW_SHOP, SHOPS
from emodels_pipeline.wrappers import learn, load
from tests.archives import Capture, CommonCrawl, packed, record
from tests.corrections.shops import mistaken_wrapper, product_page
from tests.mockserver import MockServer
from tests.repair import shop as acme
from tests.server.serving import answering
from tests.topics.texts import CRICKET, ENCODER, html

GROWTH = 10
ROWS_A_LIST = 20
PLUGIN = """from emodels_pipeline.plugins import PageExtractor, get_text_transform
extractor = PageExtractor(content_css_dict={"name": "h1"}, content_extract_dict={"name": get_text_transform})
"""

Timings = Iterator[tuple[str, float]]


def command(line: str, *more: object) -> float:
    return emodels(*line.split(), *more).cpu_seconds


def call(function: Callable[[], object]) -> float:
    started = time.process_time()
    function()
    return time.process_time() - started


def write_pages(name: str, pages: list[LabelledPage]) -> None:
    rows = ({"url": one.page.url, "html": one.page.decode(), "labels": one.labels} for one in pages)
    Path(name).write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def reading(count: int) -> Timings:
    write_pages("site.jsonl", NEW_SHOP.pages(count))
    write_pages("examples.jsonl", NEW_SHOP.pages(count // 40))
    Path("long.html").write_bytes(NEW_SHOP.results(count).body)
    yield "wrapper learn", command("wrapper learn examples.jsonl -o wrapper.json")
    yield "wrapper show", command("wrapper show wrapper.json")
    for options in ("--wrapper wrapper.json", "--page-type product", "--fields name,price,sku"):
        yield f"extract {options.split()[0]}", command(f"extract site.jsonl {options} -o items.xlsx")
    yield "extract --records", command("extract long.html --records -o rows.csv")
    yield "markdown", command("markdown long.html --re nothing")


def calling(count: int) -> Timings:
    long, pages = NEW_SHOP.results(count), list(read_pages(["site.jsonl"]))
    yield "Document, with its markdown", call(lambda: Document(long).markdown)
    yield "html2text", call(lambda: html2text(long.decode()))
    loader = ExtractItemLoader({}, response=HtmlResponse(long.url, body=long.body, encoding="utf-8"))
    yield "ExtractItemLoader", call(lambda: loader.add_css("name", "a::text").load_item())
    yield "read_labelled", call(lambda: list(read_labelled(["site.jsonl"])))
    yield "learn", call(lambda: learn(NEW_SHOP.pages(count // 40)))
    wrapper, results = load("wrapper.json"), []
    yield "Wrapper.apply", call(lambda: results.extend(wrapper.apply(Document(page)) for page in pages))
    yield "write_results", call(lambda: write_results(results, Path("items.csv"), list(wrapper.fields)))
    for kind in ("product", "article"):
        extractor = Extractor.for_page_type(kind)
        extractor.extract(Page.from_html(html(CRICKET)))
        yield f"Extractor.extract: a long {kind}", call(lambda: extractor.extract(long))  # noqa: B023
    yield "Extractor.extract_many", call(lambda: list(Extractor.for_page_type("product").extract_many(pages)))


def training(count: int) -> Timings:
    """Each site has 20 pages. The ranker is trained without a tagger."""
    shops = [replace(shop, name=f"{shop.name}-{n}", template=shop.name) for n in range(count) for shop in SHOPS]
    write_pages("labelled.jsonl", [page for shop in shops[: count // 20] for page in shop.pages(20)])
    Path("emodels.toml").write_text("[datasets.shops]\nreader_steps = 0\n")
    yield "import", command("import labelled.jsonl --dataset shops")
    yield "query", command("query", "SELECT field, count(*) FROM fields GROUP BY ALL")
    yield "train", command("train shops")
    yield "evaluate", command("evaluate shops")
    yield "promote", command("promote shops 1")
    yield "export", command("export shops -o exported")
    yield "extract --model", command("extract site.jsonl --model shops -o items.jsonl")


def crawling(count: int) -> Timings:
    pages = {f"/p/{n}": product_page(n % 3, now=f"{n}.50", sku=f"KT-{n}") for n in range(count)}
    mistaken_wrapper().save("shop.json")
    with MockServer(pages | {"/": "".join(f'<a href="{path}">A product</a>' for path in pages)}) as site:
        Path("emodels.toml").write_text(f'[targets.shop]\nurl = "{site.url()}"\nwrapper = "shop.json"\n')
        yield "crawl TARGET", command("crawl shop")
        site.routes |= {path: page.replace("KT-", "KU-") for path, page in pages.items()}
        yield "crawl --targets, with every item changed", command("crawl --targets")
        yield "changes", command("changes shop --format csv")
        with Path("corrected.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["url", "price"], [site.url("/p/1"), "1.50"]])
        yield "correct", command("correct shop corrected.csv")
        yield "spider", command("spider shop -o written.py")
        yield "correct --undo", command("correct shop --undo")
    with MockServer(NEW_SHOP.files(count)) as site:
        yield "crawl URL", command(f"crawl {site.url()} -o site.csv")
    yield "mcp: query", call(lambda: asyncio.run(ask_agent_tool("query", sql="SELECT * FROM items")))


async def ask_agent_tool(tool: str, **arguments: object) -> None:
    async with Client(create_server(Path(), allow_private=False)) as client:
        assert not (await client.call_tool(tool, arguments)).is_error


def spiders_site(shop: acme.Shop, count: int) -> dict[str, str]:
    routes = {f"/p/{n}": shop(f"http://shop/p/{n}") for n in range(count)}
    for first in range(0, count, ROWS_A_LIST):
        cards = "".join(shop.design["card"].format(**shop.values(n)) for n in range(first, first + ROWS_A_LIST))
        onward = f'<a class="next" href="/{first + ROWS_A_LIST}">Next</a>' if first + ROWS_A_LIST < count else ""
        routes[f"/{first or ''}"] = acme.PAGE.format(title="All", main=f"<ul>{cards}</ul>{onward}")
    return routes


def repairing(count: int) -> Timings:
    Path("scrapy.cfg").write_text("[settings]\ndefault = shop_settings\n")
    Path("shop_settings.py").write_text("SPIDER_MODULES = ['shop_spider']\n")
    Path("emodels.toml").write_text('[sources.acme]\nspider = "shop"\n')
    with MockServer(spiders_site(acme.Shop(), count)) as site:
        acme.write_spider(origin=site.url(""))
        yield "crawl SPIDER", command("crawl acme")
        site.routes = spiders_site(acme.redesigned("item"), count)
        yield "crawl SPIDER, broken", command("crawl acme")
        yield "repair", command("repair acme --apply")


def archives(count: int) -> Timings:
    captures = [Capture(one.page.url, one.page.decode()) for one in NEW_SHOP.pages(count)]
    with CommonCrawl(captures, page_size=count) as server:
        flags = [f"--{name}={value}" for name, value in server.settings.items()]
        download = f"archive download found {NEW_SHOP.site} html --match_type=prefix --limit={count}"
        yield "archive download", command(download, *flags)
    Path("site.warc.gz").write_bytes(packed(record(one.url, one.body) for one in captures))
    Path("plugins").mkdir()
    Path("plugins/shop.py").write_text(PLUGIN)
    routes = [{"regexes": [".*"], "extractors": [{"name": "shop"}]}]
    Path("routes.json").write_text(json.dumps({"extractors_path": "plugins", "routes": routes}))
    yield "archive extract", command("archive extract routes.json out site.warc.gz warc")
    Path("urls.txt").write_text("".join(f"{one.url}\n" for one in captures))
    with MockServer({"/": answering()}) as server:
        client = [sys.executable, "-m", "emodels_pipeline.autoextract", "urls.txt", "-o", "answers.jsonl"]
        yield "autoextract's client", measure([*client, "--api-endpoint", server.url()]).cpu_seconds


def topics(count: int) -> Timings:
    """A tenth as many pages."""
    pages = {f"/{n or ''}": html(f"{CRICKET} Day {n}.", links={f"/{n + 1}": "Cricket"}) for n in range(count // 10)}
    write_pages("texts.jsonl", [LabelledPage(Page.from_html(page), {}) for page in pages.values()])
    yield "topic score", command(f"topic score cricket texts.jsonl --encoder {ENCODER}")
    with MockServer(pages) as site:
        yield (
            "topic collect",
            command(f"topic collect cricket {site.url()} --max-pages {len(pages)} --encoder {ENCODER}"),
        )


def tidying(_: int) -> Timings:
    yield "status", command("status")
    yield "forget", command("forget acme")
    yield "prune", command("prune --older-than 0")
    yield "forget --erase", command(f"forget --site {SHOPS[0].name}-0.example --erase")


def without_input(_: int) -> Timings:
    for line in ("--help", "init project", "demo"):
        yield line, command(line)


def timings(parts: list[Callable[[int], Timings]], count: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory(prefix="emodels-") as folder, chdir(folder):
        os.environ["EMODELS_REPOSITORY"] = str(Path(folder, "repository"))
        return {name: seconds for part in parts for name, seconds in part(count)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=200, help="the small input, and the rows of its long page")
    count = parser.parse_args().pages
    # As after `pip install`, commands start from compiled modules.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    measure([sys.executable, "-m", "compileall", "-q", *(ROOT / name for name in ("emodels_pipeline", "assets"))])
    parts = [reading, calling, training, crawling, repairing, archives, topics, tidying]
    small, large = timings(parts, count), timings(parts, GROWTH * count)
    rows = [[name, small[name], large[name], large[name] / small[name]] for name in small]
    rows += [[name, seconds, "", ""] for name, seconds in timings([without_input], count).items()]
    print_table(["Command or call", "Small, CPU-seconds", "Large", "Ratio"], rows)


if __name__ == "__main__":
    main()
