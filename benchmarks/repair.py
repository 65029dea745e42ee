"""Spiders that break: `python -m benchmarks.repair [PART...]`, where a part is one of the functions in `PARTS`.

`ONLY` in the environment is a regular expression for the spiders or the sites to try. No model is trained, so the
shipped weights give the second opinion.
"""

import json
import logging
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from cProfile import Profile
from functools import cache
from importlib import import_module
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from scrapy.extensions.closespider import CloseSpider

from benchmarks.harness import (
    SHARED,
    VERTICALS,
    corpus_rows,
    emodels,
    is_test_site,
    measure,
    peer_python,
    print_table,
    score_module,
)
from benchmarks.repair_spiders import OPENCART, SHOPS, is_label, plain, selector_for, source, spider_of
from emodels_pipeline.config.settings import Settings
from emodels_pipeline.crawling.reading import SiteReader
from emodels_pipeline.crawling.repair.writing import write_spider
from emodels_pipeline.document import Document, Page, Result
from emodels_pipeline.document.align import find, fold
from emodels_pipeline.metrics import elements
from emodels_pipeline.scrapyutils.opinion import value_key
from emodels_pipeline.store.extracted import current_items
from emodels_pipeline.store.targets import find_target, target_name
from emodels_pipeline.terminal import say
from tests.repair.crawls import FILE, breaks_of, crawl, judge, repair

ORIGIN = "http://shop.test"
RECORDINGS = ("opencart3", "opencart4", "oscar", "zencart", "bakery-breads", "pretalx", "wordpress")
_SWDE_PAGES = 8

Site = Callable[[str], Any]


@contextmanager
def project(spider: str) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["EMODELS_REPOSITORY"] = str(Path("repository").absolute())
        FILE.write_text(spider)
        yield


def replay_module() -> Any:
    score_module()
    return import_module("replay")


@cache
def recording(name: str, day: int = 1) -> Site:
    """Answer as `replay.py` does, with no server."""
    replay = replay_module()
    server = replay.Replay.__new__(replay.Replay)
    server.switch(name, day)
    forms = {"JSON_": ORIGIN.replace("/", "\\/"), "QUOTED_": quote(ORIGIN, ""), "BARE_": "shop.test", "": ORIGIN}

    def answer(url: str) -> Any:
        path = url.removeprefix(ORIGIN)
        page = server.pages.get(path) or next(
            (server.pages[at] for at in replay.addresses(path) if at in server.pages), None
        )
        if not page or urlsplit(url).hostname != "shop.test":
            return None
        headers, body = page["headers"], page["body"].decode(errors="replace")
        for form, text in forms.items():
            headers, body = (part.replace(f"__{form}ORIGIN__", text) for part in (headers, body))
        return page["status"], json.loads(headers), body

    return answer


def right_values(name: str, items: list[dict[str, Any]], fields: list[str]) -> tuple[int, int]:
    """Count the values of a recording's database that each product's first item has right, and all those values."""
    truth, replay = json.loads((SHARED / "sites" / f"{name}.json").read_bytes())["days"]["1"], replay_module()
    marks = []
    for product in truth:
        own = next(
            (item for item in items if re.search(product["match"], (item.get("url") or "").removeprefix(ORIGIN))), {}
        )
        marks += [replay.is_right(product, field, own.get(field)) for field in fields if field in product["values"]]
    return sum(marks), len(marks)


def opencart() -> None:
    """Crawl version 3, then 4 with the rescue on. Mend until all works: a dead link hides what is behind it."""
    rows = []
    for style, spider in chosen(OPENCART):
        with project(source(spider)):
            sound = crawl(recording("opencart3")).items
            fields, _ = sorted({field for item in sound for field in item}), judge()
            first, _ = crawl(recording("opencart4"), EMODELS_RESCUE=True).items, judge()
            crawls = [crawl(recording("opencart4"), EMODELS_RESCUE=True).items]
            noticed: set[str] = set()
            while len(crawls) < 4 and (breaks := judge()):
                noticed |= {f"{found.kind} {found.field}".strip() for found in breaks}
                say("\n".join([(proposed := repair()).proof, *re.findall(r"(?m)^[-+][ A-Z].*", proposed.diff)]))
                crawls.append(crawl(recording("opencart4")).items)
        runs = [("opencart3", sound), *(("opencart4", items) for items in (first, crawls[0], crawls[-1]))]
        scores = ["{} of {}".format(*right_values(name, items, fields)) for name, items in runs]
        rows.append([style, ", ".join(sorted(noticed)), len(crawls) - 1, *scores])
        say(str(rows[-1]))
    print_table(
        [
            "Spider",
            "Noticed",
            "Repairs",
            "Right on version 3",
            "Rescued at once",
            "Once noticed (0.95)",
            "Mended (0.98)",
        ],
        rows,
    )


def false_alarms() -> None:
    rows = []
    for name, (fields, links, _) in chosen(SHOPS):
        with project(plain(fields, **links)):
            counts, found = [], []
            for day in (1, 2):
                counts.append(len(crawl(recording(name, day)).items))
                found += [found.with_example for found in judge()]
        rows.append([name, *counts, "; ".join(found) or "none"])
    print_table(["Shop", "Items on day 1", "On day 2", "Breaks (none)"], rows)


def seeded() -> None:
    """Crawl with a sound spider, and then with one that has another field's text or one text in each field's place."""
    noticed: dict[str, list[bool]] = defaultdict(list)
    for name, (fields, links, seeds) in chosen(SHOPS):
        with project(plain(fields, **links)):
            site, limit = recording(name), {"CLOSESPIDER_ITEMCOUNT": 60, "EXTENSIONS": {CloseSpider: 0}}
            breaks_of(site, **limit)
            for kind, wrong in seeds.items():
                FILE.write_text(plain(fields | wrong, **links))
                found = breaks_of(site, **limit)
                noticed[f"`sites/`, {kind}"] += [("wrong", field) in found for field in wrong]
                say(f"{name}, {kind}: {sorted(wrong)} gave {sorted(found)}")
    rows = (row for vertical in VERTICALS for row in corpus_rows(f"swde/{vertical}"))
    for site_name, group in chosen({site: [*group][:_SWDE_PAGES] for site, group in groupby(rows, itemgetter("site"))}):
        pages = {f"{ORIGIN}/{number}": row for number, row in enumerate(group)}
        site = {url: Page("", row["body"]).decode() for url, row in pages.items()}.get
        with project(_lookup_spider({url: json.loads(row["labels"]) for url, row in pages.items()})):
            breaks_of(site)
            for kind, seed in (
                ("a neighbour's text", _next_text),
                ("one text", lambda document, _: document.nodes[0].text),
            ):
                values = {url: _seeded(row, seed) for url, row in pages.items()}
                FILE.write_text(_lookup_spider(values))
                found, fields = (
                    breaks_of(site),
                    [
                        name
                        for name in next(iter(values.values()))
                        if sum(bool(own.get(name)) for own in values.values()) > _SWDE_PAGES / 2
                    ],
                )
                marks = [("wrong", field) in found for field in fields]
                noticed[f"`swde`{', test sites' if is_test_site(site_name) else ''}, {kind}"] += marks
                if not (all(marks) or is_test_site(site_name)):
                    say(f"{site_name}, {kind}: {fields} gave {sorted(found)}")
    rows_out = ([kind, len(marks), sum(marks) / len(marks)] for kind, marks in sorted(noticed.items()))
    print_table(["Seeded", "Fields", "Noticed (0.90)"], rows_out)


def _lookup_spider(values: dict[str, Any]) -> str:
    lines = [f"VALUES = {values!r}", "class Shop(scrapy.Spider):", "    name, start_urls = 'shop', [*VALUES]"]
    return source("\n".join([*lines, "    def parse(self, response):", "        yield VALUES[response.url]"]))


def _seeded(row: dict[str, Any], seed: Callable[[Document, str], str | None]) -> dict[str, Any]:
    document, labels = Document(Page("", row["body"])), json.loads(row["labels"])
    return {name: seed(document, label) if isinstance(label, str) else label for name, label in labels.items()}


def _next_text(document: Document, label: str) -> str | None:
    after = (node.text for _, end in find(document, label)[:1] for node in document.nodes if node.offset >= end)
    return next((text for text in after if len(text) > 3 and fold(text) != fold(label)), None)


def redesigns() -> None:
    """Write a spider for each old page. Of the selectors that are wrong on the new page, count those mended."""
    rows = corpus_rows("redesigns")
    pairs = {old["site"]: (old, new) for old, new in zip(rows[::2], rows[1::2], strict=True)}
    outcomes: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    cases = []
    for site, (old, new) in chosen(pairs):
        pages = [Page("", row["body"]).decode() for row in (old, new)]
        before, after = (json.loads(row["labels"]) for row in (old, new))
        written = {
            name: way for name in before.keys() & after.keys() if (way := selector_for(pages[0], name, before[name]))
        }
        broken = [name for name, way in written.items() if not is_label(name, after[name], way.read(pages[1]))]
        if not broken:
            continue
        group = outcomes["Test sites" if is_test_site(site) else "Others", "Same" if old["same_item"] else "Another"]
        cases += [(group, name, after[name], [*written[name], *pages]) for name in broken]
        urls = [f"{ORIGIN}/page", f"{ORIGIN}/{'page' if old['same_item'] else 'other'}"]
        with project(spider_of(written, urls[0])):
            breaks_of({urls[0]: pages[0]}.get)
            FILE.write_text(spider_of(written, urls[1]))
            proposed = repair() if breaks_of({urls[1]: pages[1]}.get) else None
            (item,) = crawl({urls[1]: pages[1]}.get, ADDONS={}).items
            patched = {name for name, way in written.items() if way.code not in FILE.read_text()}
        for name in {*broken, *patched}:
            is_right = is_label(name, after[name], item[name])
            group.update(
                {
                    "broken": name in broken,
                    "mended": is_right and name in broken,
                    "wrong": name in patched and not is_right,
                }
            )
            if not (is_right or is_test_site(site)):
                changes = re.findall(
                    rf"(?m)^\+ *'{name}'.*|^  {name}.*", f"{proposed.diff}{proposed.proof}" if proposed else ""
                )
                say(f"{site} {name}: {before[name]!r:.50} became {after[name]!r:.50}, not {item[name]!r:.50} {changes}")
    python = peer_python("scrapling", "scrapling")
    command = [python, Path(__file__).with_name("repair_scrapling.py")]
    given = subprocess.run(
        command, input=json.dumps([case[3] for case in cases]), stdout=subprocess.PIPE, text=True, check=True
    )
    for (group, name, label, _), answer in zip(cases, json.loads(given.stdout), strict=True):
        group["Scrapling"] += is_label(name, label, answer)
    header = ["Sites", "Item", "Selectors that broke", "Mended (0.90)", "Wrong patches (0.02)", "Mended by Scrapling"]
    print_table(
        header,
        (
            [*key, *(group[count] for count in ("broken", "mended", "wrong", "Scrapling"))]
            for key, group in sorted(outcomes.items())
        ),
    )


def rescue_cost() -> None:
    """Profile a crawl by a spider that works, and add up the time in the add-on's own steps."""
    fields, links, _ = SHOPS["opencart3"]
    with project(plain(fields, **links)):
        breaks_of(recording("opencart3"))
        with Profile(builtins=False) as profile:
            crawl(recording("opencart3"), EMODELS_RESCUE=True)
    seconds = {entry.code.co_qualname: entry.totaltime for entry in profile.getstats()}  # type: ignore[attr-defined]
    rescue = sum(seconds[f"Rescuer.{name}"] for name in ("if_wanted", "fill", "items", "log_totals"))
    own = sum(seconds[f"Watcher.{name}"] for name in ("start", "note_request", "note_item", "end"))
    own += sum(seconds[f"ItemSaver.{name}"] for name in ("_item_left_pipelines", "_close"))
    print_table(["The add-on's seconds", "The rescue's", "Added (under 0.05)"], [[own, rescue, rescue / own]])


def written() -> None:
    """Crawl each recording with the command, write its spider, and run that with nothing but Scrapy."""
    rows = []
    for name, _ in chosen(dict.fromkeys(RECORDINGS)):
        facts = json.loads((SHARED / "sites" / f"{name}.json").read_bytes())
        with project(""), replay_module().Replay(name) as server:
            url = server.origin + facts["start"]
            emodels("crawl", url, *facts["args"], "-o", "crawl.jsonl")
            Path("written.py").write_text(text := write_spider(url, Settings()))
            measure([sys.executable, "-m", "scrapy", "runspider", "written.py", "-O", "spider.jsonl", "-L", "ERROR"])
            is_clean = not subprocess.run(
                [sys.executable, "-m", "ruff", "check", "--isolated", "-q", "written.py"], check=False
            ).returncode
            rows.append([name, *_against_crawl(url, facts), len(text.splitlines()), is_clean])
        say(f"{text}{rows[-1]}")
    header = [
        "Site",
        "Items (0.98)",
        "Others",
        "Values of its columns (0.98)",
        "Of all columns",
        "Lines (80)",
        "Passes ruff",
    ]
    print_table(header, rows)


def _against_crawl(url: str, facts: dict[str, Any]) -> list[str]:
    def product(address: str) -> str:
        path = re.sub(r"^.*?//[^/]*", "", address)
        return next((item["match"] for item in facts["days"]["1"] if re.search(item["match"], path)), path)

    name = target_name(url, Settings())
    table = SiteReader(name, find_target(name, Settings())).extractor.table(flat=True)
    crawled = {product(item.url): table.rows(Result(item.url, item.item))[0] for item in current_items(name)}
    items = [json.loads(line) for line in Path("spider.jsonl").read_text().splitlines()]
    given, marks = {product(item["url"]): item for item in items}, []
    for key in crawled.keys() & given.keys():
        for column in crawled[key].keys() - {"url", "probability"}:
            values = [[value_key(str(part)) for part in elements(row[key].get(column))] for row in (crawled, given)]
            marks += [(column in given[key], values[0] == values[1])] if any(values) else []
    own, found = [is_right for is_given, is_right in marks if is_given], len(crawled.keys() & given.keys())
    return [
        f"{found} of {len(crawled)}",
        str(len(items) - found),
        f"{sum(own)} of {len(own)}",
        f"{sum(own)} of {len(marks)}",
    ]


def chosen(cases: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    return ((name, case) for name, case in cases.items() if re.search(os.environ.get("ONLY", ""), name))


PARTS = {part.__name__: part for part in (opencart, false_alarms, seeded, redesigns, rescue_cost, written)}

if __name__ == "__main__":
    logging.disable()
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
