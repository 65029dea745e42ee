"""Crawling whole sites, and what changed on them: `python -m benchmarks.sites [BUILD...] [--wrapper] [--once]`.

Each site of `site_builds.py` is crawled by `emodels crawl URL --page-type product`, or with a wrapper that is learned
from five of its pages. Breadth-first follows every link on the host, as release 0.1.0 did, until it has met every
product that links lead to. Then the site is changed three times and crawled after each.
"""

import argparse
import csv
import os
import re
import tempfile
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import urldefrag, urljoin

from lxml import html

from benchmarks.harness import emodels, print_table
from benchmarks.redesigns import redesign
from benchmarks.site_builds import BUILDS, CATEGORIES, Build
from emodels_pipeline.document import LabelledPage, Page
from emodels_pipeline.store.extracted import changes_of, last_extraction, target_folder
from emodels_pipeline.terminal import say
from emodels_pipeline.wrappers import learn
from tests.mockserver import MockServer, Reply, Request

MOST_BREADTH_FIRST = 4000

Truth = set[tuple[int | None, str]]


class Site(MockServer):
    def __init__(self, build: Build) -> None:
        super().__init__({"*": self._answer})
        self.build = build
        self.is_down = False

    def _answer(self, request: Request) -> Reply:
        number = self.build.number_in(request.target)
        if self.is_down and (CATEGORIES[0] in request.target if number is None else number % 6 == 0):
            return Reply(status=503)
        if self.is_down and number is not None and number % 6 == 1:
            return Reply("<html><body><p>Wir prüfen Ihre Verbindung.</p></body></html>")
        body = self.build.answer(request.target)
        return Reply("<h1>Not found</h1>", 404) if body is None else Reply(body)


def breadth_first(build: Build) -> tuple[int, int]:
    """Return the requests that it makes, and the products that it finds."""
    waiting, seen, found, requests = deque([f"{build.origin}/"]), set(), set(), 0
    while waiting and requests < MOST_BREADTH_FIRST and len(found) < len(build.bodies) - len(build.unlisted):
        url, requests = waiting.popleft(), requests + 1
        if isinstance(body := build.answer(url), str) and body.strip():
            found |= {build.number_in(url)} - {None}
            for href in html.fromstring(body.encode()).xpath("//a/@href"):
                if not href.startswith("http") and (link := urldefrag(urljoin(url, href)).url) not in seen:
                    seen.add(link)
                    waiting.extend([link] * link.startswith(build.origin))
    return requests, len(found)


def edit(build: Build, numbers: range) -> Truth:
    """Change the price of some products or, where none is labelled, the title."""
    edited: Truth = set()
    for number in numbers:
        labels = build.labelled[number].labels
        price = re.search(r"\d[\d,]*\.\d\d", str(labels.get("price")))
        old = price[0] if price else build.title(number)
        new = f"{float(old.replace(',', '')) - 1.37:,.2f}" if price else f"{old}, Second Edition"
        # The title changes wherever it stands alone, but not in a sentence of the description.
        pattern = r"\s+".join(map(re.escape, old.split())) + ("" if price else r"(?! \w)")
        body, count = re.subn(rf"(?<![\w.]){pattern}(?!\w)", new, build.bodies[number])
        if count:
            build.bodies[number] = body
            now = {name: str(label).replace(old, new) for name, label in labels.items() if label}
            build.labelled[number] = replace(build.labelled[number], labels=now) if price else build.labelled[number]
            edited.add((number, "price" if price else "name"))
    return edited


def events(site: Site) -> Iterator[tuple[str, Truth]]:
    """Change the site, and yield what happened with the changes that should be reported."""
    build = site.build
    gone = {number: build.bodies.pop(number) for number in range(20, 25)}
    build.unlisted |= {30, 31, 32}
    removed: Truth = {(number, "removed") for number in (*gone, 30, 31, 32)}
    yield "edits and removals", edit(build, range(40, 50)) | removed
    site.is_down = True
    yield "an outage", set()
    site.is_down = False
    build.bodies |= gone
    truth = edit(build, range(60, 65)) | {(number, "added") for number in gone}
    pages = [LabelledPage(Page.from_html(body), _labels(build, number)) for number, body in build.bodies.items()]
    redesigned = redesign(pages, "all but the swap")
    build.bodies = {number: page.decode() for number, page in zip(build.bodies, redesigned, strict=True)}
    yield "a redesign, with edits and returns", truth


def _labels(build: Build, number: int) -> dict[str, str]:
    labels = build.labelled[number].labels
    return {
        "name": build.title(number),
        **{name: str(labels[name]) for name in ("price", "isbn_13") if labels.get(name)},
    }


def measure(build: Build, folder: Path, by_wrapper: bool, once: bool) -> tuple[list[object], list[list[object]]]:
    os.environ["EMODELS_REPOSITORY"] = str(folder / "repository")
    options: list[object] = ["--page-type", "product"]
    if by_wrapper:
        learn([LabelledPage(build.labelled[n].page, _labels(build, n)) for n in range(5)]).save(folder / "site.json")
        options = ["--wrapper", folder / "site.json"]
    with Site(build) as site:
        build.origin = site.url("")
        command = ("crawl", site.url(), *options, "-o", folder / "items.csv")
        emodels(*command)
        with (folder / "items.csv").open(encoding="utf-8") as file:
            numbers = [build.number_in(row["url"]) for row in csv.DictReader(file)]
        found, junk = len(set(numbers) - {None}), numbers.count(None)
        requests, reached = breadth_first(build)
        first = [build.name, f"{found} of {len(build.bodies)}", len(numbers) - junk - found, junk]
        first += [f"{len(site.requests) / max(found, 1):.2f}", f"{requests / reached:.2f}, for {reached} items"]
        (target,) = target_folder("").iterdir()
        later = []
        for event, truth in () if once else events(site):
            emodels(*command)
            extraction = last_extraction(target.name)
            assert extraction
            changes = {(build.number_in(each.url), each.field or each.change): each for each in changes_of(extraction)}
            for key in changes.keys() ^ truth:
                say(f"{build.name}, {event}: {'missed' if key in truth else 'also'} {changes.get(key, key)}"[:500])
            later.append([build.name, event, len(truth), len(truth & changes.keys()), len(changes.keys() - truth)])
    return first, later


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="*", default=list(BUILDS))
    parser.add_argument("--wrapper", action="store_true", help="read the pages with a wrapper, and no model")
    parser.add_argument("--once", action="store_true", help="leave out the changes")
    arguments = parser.parse_args()
    results = []
    for name in arguments.builds:
        with tempfile.TemporaryDirectory() as folder:
            results.append(measure(BUILDS[name](), Path(folder), arguments.wrapper, arguments.once))
    header = ["Site", "Items found", "Duplicates", "Junk rows", "Requests for each item", "Breadth-first"]
    print_table(header, [first for first, _ in results])
    print()
    print_table(["Site", "After", "True changes", "Reported", "Others"], [row for _, rows in results for row in rows])


if __name__ == "__main__":
    main()
