"""Writing a plain Scrapy spider that gives what a target's crawl gave, from the pages that the crawl stored."""

import inspect
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, urljoin, urlsplit

from jinja2 import Environment, PackageLoader
from parsel import Selector
from w3lib.url import url_query_parameter

from emodels_pipeline.config.settings import Settings
from emodels_pipeline.crawling.reading import SiteReader
from emodels_pipeline.crawling.repair import cleaners
from emodels_pipeline.crawling.repair.expressions import SampleItem, expressions_for, rows_of
from emodels_pipeline.crawling.repair.literals import quoted
from emodels_pipeline.crawling.repair.snapshot import Snapshot
from emodels_pipeline.crawling.urls import shape_of
from emodels_pipeline.document.result import evidence_in
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.tables import Table
from emodels_pipeline.store.extracted import current_items
from emodels_pipeline.store.labelling.values import page_key
from emodels_pipeline.store.scrape_files import pack
from emodels_pipeline.store.spider_history import SampledPage
from emodels_pipeline.store.target_pages import page_store, result_of
from emodels_pipeline.store.targets import find_target, target_name

_ITEMS = 60
_LIST_PAGES = 200
_TEMPLATES = Environment(loader=PackageLoader(__package__, "."), trim_blocks=True, keep_trailing_newline=True)


def write_spider(text: str, settings: Settings) -> str:
    """Return the source of a spider for a target, given by its name or its URL."""
    name = target_name(text, settings)
    target = find_target(name, settings)
    table = SiteReader(name, target).extractor.table(flat=True)
    items, others, item_urls = _stored(name, table)
    if not (items and target.url):
        raise UsageError(f"{name} has no start URL or no items. Run `emodels crawl URL` first.")
    rows, items = rows_of(items) if table.is_list else (None, items)
    fields, remarks = expressions_for(items, "row" if rows else "response")
    access = {"login": target.login, "cookies": target.cookies, "headers": target.headers}
    remarks += [f"The target's `{setting}` is not carried over." for setting, is_set in access.items() if is_set]
    remarks += ["The crawl ran pages' scripts, and this does not."] if target.render != "never" else []
    used = [name for name in ("amount", "day") if any(f"{name}(" in code for code in fields.values())]
    return _TEMPLATES.get_template("spider.py.txt").render(
        _links(items, others, item_urls, fields),
        name=name,
        class_name="".join(word.capitalize() for word in re.findall(r"[A-Za-z]+", name)[:3] or ["site"]) + "Spider",
        start=target.url,
        root=urljoin(target.url, "/"),
        host=urlsplit(target.url).hostname,
        rows=rows,
        fields=fields,
        remarks=remarks,
        cleaners={name: inspect.getsource(getattr(cleaners, name)) for name in ("texts", "text", *used)},
        quoted=quoted,
    )


def _stored(name: str, table: Table) -> tuple[list[SampleItem], list[SampleItem], list[str]]:
    """Return a sample of a crawl's items, the other pages that led to items, and all the items' own URLs."""
    # Corrected items come first, so that they are among those that the selectors must fit.
    rows = sorted(current_items(name), key=lambda row: ('"person"' not in json.dumps(row.evidence), row.digest))
    with page_store(name) as store:
        visits = {visit.url: visit for visit in store.visits()}
        rows = [row for row in rows if row.visit in visits]

        @cache
        def parsed(url: str) -> tuple[Snapshot, Selector]:
            html = store.page(visits[url]).decode()
            return Snapshot(SampledPage(url=visits[url].final_url, packed=pack(html))), Selector(text=html)

        items = []
        for row in rows[: _ITEMS * (2 if table.is_list else 1)]:
            result = result_of(row.url, row.item, row.evidence)
            values = row.item if table.is_list else table.rows(result)[0]
            items.append(SampleItem(*parsed(row.visit), values, dict(_shown(result.evidence))))
        useful = [url for url, visit in visits.items() if visit.is_useful and (table.is_list or not visit.item_url)]
        others = [SampleItem(*parsed(url)) for url in useful[:_LIST_PAGES]]
    return items, others, [] if table.is_list else [visits[row.visit].final_url for row in rows]


def _shown(proof: Any) -> Iterator[tuple[str, list[str]]]:
    """Yield the texts in an item's evidence by the last key on the way to them, which is their column."""
    for key, part in proof.items() if isinstance(proof, dict) else ():
        yield from _shown(part[0] if isinstance(part, list) and part else part)
        yield key, [found.text for found in evidence_in(part)]


def _links(
    items: list[SampleItem], others: list[SampleItem], urls: list[str], fields: Mapping[str, str]
) -> dict[str, Any]:
    """Describe the way to the items' URLs. If other pages have such URLs, a `required` field tells them apart."""
    # One parameter may tell the items apart. Then the others lead to the same item again.
    counts = Counter(name for name, _ in {pair for url in urls for pair in parse_qsl(urlsplit(url).query)})
    key = min((name for name, count in counts.items() if count == len(urls) > 1), default=None)

    def identity(address: str) -> str:
        return url_query_parameter(address, key or "") or address

    patterns = _patterns(urls, "(&|$)" if key else "$")
    alike = [other for other in others if any(re.search(pattern, other.page.url) for pattern in patterns)]
    always = [column for column in fields if all(item.values.get(column) for item in items)]
    gaps = Counter(column for column in always for other in alike if other.fits(fields[column], column))
    linked = {identity(address) for item in (*items, *others) for address in item.page.anchors}
    return {
        "key": key,
        "item_links": patterns,
        "list_links": _patterns([other.page.url for other in others if other not in alike], r"(\W?page\W\d+/?)?$"),
        "required": max(gaps, key=gaps.__getitem__, default=None),
        "needs_sitemap": any(identity(page_key(url)) not in linked for url in urls),
    }


def _patterns(urls: Iterable[str], ending: str) -> list[str]:
    """Return a regular expression for each form of URL. An `ending` of `&` stands for any more parameters."""
    forms: dict[object, list[list[str]]] = defaultdict(list)
    routes = set()
    for url in urls:
        address = re.sub(r"^\w+://[^/]+|[?&]page=\d+|page/\d+/?$", "", url)
        parts = re.split(r"([/?&=])", address.partition("&")[0] if "&" in ending else address)
        forms[shape_of(url).partition("=")[0], len(parts), *re.findall(r"[?&](\w+)=", "".join(parts))].append(parts)
        routes.add(shape_of(url).partition("=")[2])
    patterns = {
        "".join(_part_pattern({*texts}, routes) for texts in zip(*group, strict=True)) for group in forms.values()
    }
    return sorted(f"//[^/]+{pattern}{ending}" for pattern in patterns)


def _part_pattern(texts: set[str], routes: set[str]) -> str:
    """A part that has a number in it varies, even if the crawl met only one. One that names a kind of page does not."""
    if texts <= routes or (len(texts) == 1 and not re.search(r"\d", min(texts).replace("%2F", ""))):
        escaped = [re.sub(r"[.?*+()\[\]{}|^$\\]", r"\\\g<0>", text).replace('"', "%22") for text in sorted(texts)]
        return f"({'|'.join(escaped)})" if len(texts) > 1 else escaped[0]
    if all(map(str.isdigit, texts)):
        return r"\d+"
    return r"[^/?&]+" + (r"\d" if all(text[-1:].isdigit() for text in texts) else "")
