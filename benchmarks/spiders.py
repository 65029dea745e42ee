"""What dict spiders teach, against an import of the same labels, and what the add-on costs a crawl.

The spiders fetch `swde`'s pages through a proxy on loopback, and yield its labels with the bookkeeping that real items
have. They parse each page but run no selector, so the add-on's share of the time is as large as it can be.
"""

import argparse
import json
import os
import runpy
import statistics
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

import lxml.html

from benchmarks.harness import SHARED, VERTICALS, corpus_rows, measure, print_table
from benchmarks.pretrain import weights_without
from benchmarks.trials import Rows, documents, write_rows
from emodels_pipeline.config.settings import DatasetSettings, Settings, SourceSettings
from emodels_pipeline.crawling.sources import SpiderRun, crawl_log, fetch_source
from emodels_pipeline.document import Page
from emodels_pipeline.models.model import Model
from emodels_pipeline.models.training import train_model
from emodels_pipeline.store.datasets import build_dataset
from emodels_pipeline.store.ingest import ingest
from emodels_pipeline.store.query import query
from emodels_pipeline.store.scrape_files import landed_scrape_files
from tests.mockserver import MockServer

SPIDER = """
import json, re, uuid
from datetime import datetime
import scrapy

def cleaned(text):
    if re.fullmatch(r"\\$[\\d,]+(\\.\\d+)?", text):
        return float(text[1:].replace(",", ""))
    for form in ("%B %d, %Y", "%m/%d/%Y", "%m-%d-%Y"):
        try:
            return datetime.strptime(text, form)
        except ValueError:
            pass
    return text

class Swde(scrapy.Spider):
    name = "swde"
    clean = ""

    async def start(self):
        for page in json.load(open(self.pages)):
            meta = {"emodels_site": page["site"], "proxy": self.proxy}
            yield scrapy.Request(page["url"], meta=meta, cb_kwargs={"labels": page["labels"]}, dont_filter=True)

    def parse(self, response, labels):
        response.selector
        values = {key: cleaned(text) if self.clean and isinstance(text, str) else text for key, text in labels.items()}
        yield values | {"url": response.url, "spider": self.name, "time": datetime.now(), "id": uuid.uuid4().hex}
"""
ADDON = 'ADDONS={"emodels_pipeline.scrapyutils.Addon": 500}'


@contextmanager
def project(rows: Rows) -> Iterator[dict[str, str]]:
    """Work in a Scrapy project and a repository of their own, and give the spider's arguments."""
    pages = [{"url": f"http://{row['site']}.example/{number}", **_facts(row)} for number, row in enumerate(rows)]
    routes = {page["url"]: row["body"] for page, row in zip(pages, rows, strict=True)}
    with tempfile.TemporaryDirectory() as folder, chdir(folder), MockServer(routes) as proxy:
        os.environ["EMODELS_REPOSITORY"] = str(Path("repository").absolute())
        Path("scrapy.cfg").write_text("[settings]\ndefault = swde_settings\n")
        Path("swde_settings.py").write_text("SPIDER_MODULES = ['swde_spider']\nLOG_LEVEL = 'WARNING'\n")
        Path("swde_spider.py").write_text(SPIDER)
        Path("pages.json").write_text(json.dumps(pages))
        yield {"pages": "pages.json", "proxy": proxy.url("")}


def _facts(row: dict[str, Any]) -> dict[str, Any]:
    return {"site": row["site"], "labels": json.loads(row["labels"])}


def crawl(arguments: dict[str, str]) -> None:
    source = SourceSettings(spider="swde", arguments=arguments, item_class="crawled")
    fetch_source("swde", source, Settings(), Path(), SpiderRun(crawl_log("swde", "run"), {}, None))
    ingest("swde", source, Settings(), None)


def values_on_pages(rows: Rows) -> set[tuple[int, str]]:
    """Return the rows and fields whose label is in the page's text, as lxml alone reads it."""
    found = set()
    for number, row in enumerate(rows):
        tree = lxml.html.fromstring(
            Page("", row["body"]).decode().encode(), parser=lxml.html.HTMLParser(encoding="utf-8")
        )
        text = "".join("".join(tree.xpath("//body//text()[not(ancestor::script or ancestor::style)]")).split())
        labels = _facts(row)["labels"].items()
        found |= {(number, name) for name, label in labels if isinstance(label, str) and "".join(label.split()) in text}
    return found


def spans(rows: Rows) -> Counter[str]:
    """Crawl with prices as floats and dates as datetimes, and count the values that get a span."""
    with project(rows) as arguments:
        crawl(arguments | {"clean": "yes"})
        with query("SELECT url, field, start FROM fields WHERE value NOT NULL", Settings()) as (_, stored):
            kept = {(int(url.rpartition("/")[2]), name): start for url, name, start in stored}
    on_pages, names = values_on_pages(rows), {name for row in rows for name in _facts(row)["labels"]}
    return Counter(
        on_pages=len(on_pages),
        spanned=sum(kept.get(value) is not None for value in on_pages),
        bookkeeping=sum(name not in names for _, name in kept),
    )


def f1_both_ways(vertical: str, rows: Rows) -> list[dict[str, float]]:
    """Train the ranker on all sites but the last, from a crawl and from an import, and score it on that one."""
    # The shipped weights have seen these sites, and would score 1 whatever they were taught.
    os.environ["EMODELS_PRETRAINED"] = str(weights_without(vertical))
    unseen = max(row["site"] for row in rows)
    train, test = _first_pages(rows, lambda site: site != unseen), _first_pages(rows, lambda site: site == unseen)
    score, scores = runpy.run_path(str(SHARED / "score.py"))["score"], []
    with project(train) as arguments:
        crawl(arguments)
        same_urls = [row | {"url": f"http://{row['site']}.example/{number}"} for number, row in enumerate(train)]
        files = [str(write_rows(same_urls, Path("labelled.parquet").absolute()))]
        ingest("file", SourceSettings(files=files, item_class="imported"), Settings(), None)
        for name in ("crawled", "imported"):
            settings = DatasetSettings(item_classes=[name], split=(100, 0, 0), reader_steps=0)
            train_model(build_dataset(name, settings).pages("train"), [], settings, Path(name))
            items = {result.url: result.item for result in Model.load(Path(name)).read(documents(test))}
            scores.append({field: f1 for field, (_, _, f1) in score(test, items).items()})
    return scores


def _first_pages(rows: Rows, is_wanted: Callable[[str], bool]) -> Rows:
    """Training takes no more than 30 pages of a site."""
    sites = sorted(filter(is_wanted, {row["site"] for row in rows}))
    return [row for site in sites for row in [row for row in rows if row["site"] == site][:30]]


def addon_cost(rows: Rows, repeats: int) -> tuple[float, float]:
    """Return the CPU-seconds of `scrapy crawl` without the add-on and with it, the least of alternating runs."""
    with project(rows) as arguments:
        command = [sys.executable, "-m", "scrapy", "crawl", "swde", *(f"-a{k}={v}" for k, v in arguments.items())]
        runs = [[measure([*command, *more]).cpu_seconds for more in ([], ["-s", ADDON])] for _ in range(repeats)]
        assert len(landed_scrape_files()) == repeats
    return min(run[0] for run in runs), min(run[1] for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=["spans", "f1", "cost"], default=["spans", "f1", "cost"])
    parser.add_argument("--verticals", nargs="+", choices=VERTICALS, default=VERTICALS)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    corpora = {vertical: corpus_rows(f"swde/{vertical}") for vertical in options.verticals}
    everything = [row for rows in corpora.values() for row in rows]
    if "spans" in options.parts:
        counts = spans(everything)
        share = counts["spanned"] / counts["on_pages"]
        header = ["Pages", "Values on their pages", "With a span", "Share (0.97 or more)", "Bookkeeping values kept"]
        print_table(header, [[len(everything), counts["on_pages"], counts["spanned"], share, counts["bookkeeping"]]])
    if "f1" in options.parts:
        means = {
            name: [statistics.mean(s.values()) for s in f1_both_ways(name, rows)] for name, rows in corpora.items()
        }
        means["mean"] = [statistics.mean(column) for column in zip(*means.values(), strict=True)]
        header = ["Vertical", "F1 from the crawl", "F1 from the import", "Difference (within 0.01)"]
        print_table(header, ([name, ours, theirs, ours - theirs] for name, (ours, theirs) in means.items()))
    if "cost" in options.parts:
        plain, saving = addon_cost(everything, options.repeats)
        header = ["Pages", "CPU-seconds", "With the add-on", "Added (under 0.15)"]
        print_table(header, [[len(everything), plain, saving, saving / plain - 1]])


if __name__ == "__main__":
    main()
