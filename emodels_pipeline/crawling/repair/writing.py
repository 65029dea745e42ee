"""Writing a plain Scrapy spider that gives what a target's crawl gave, from the pages that the crawl stored.

Each column is given by an expression: a selector inside a cleaner, which is tried on the crawl's own items.
"""

import inspect
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import islice
from types import SimpleNamespace
from typing import Any
from urllib.parse import parse_qsl, urljoin, urlsplit

from jinja2 import Environment, PackageLoader
from parsel import Selector
from w3lib.url import url_query_parameter

from emodels_pipeline.config.settings import Settings
from emodels_pipeline.crawling.reading import SiteReader
from emodels_pipeline.crawling.repair import cleaners
from emodels_pipeline.crawling.repair.literals import quoted
from emodels_pipeline.crawling.repair.selectors import SelectorWriter, cheapest
from emodels_pipeline.crawling.repair.snapshot import Snapshot
from emodels_pipeline.crawling.urls import shape_of
from emodels_pipeline.document.align import fold
from emodels_pipeline.document.result import evidence_in
from emodels_pipeline.document.vocabulary import name_words
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.tables import Table
from emodels_pipeline.metrics import elements
from emodels_pipeline.scrapyutils.opinion import value_key
from emodels_pipeline.scrapyutils.tracing import twin_of
from emodels_pipeline.store.extracted import current_items
from emodels_pipeline.store.labelling.values import page_key
from emodels_pipeline.store.spider_history import SampledPage
from emodels_pipeline.store.target_pages import page_store, result_of
from emodels_pipeline.store.targets import find_target, target_name

_ITEMS = 60
_LIST_PAGES = 200
_TRIED = 60
_WORTH_WRITING = 0.8
_MAX_CHOICES = 6
_DAY_FORMS = ("%B %d, %Y", "%b %d, %Y", "%d %B %Y", "%d %b %Y", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y")
_TEMPLATES = Environment(loader=PackageLoader(__package__, "."), trim_blocks=True, keep_trailing_newline=True)


@dataclass(eq=False)
class SampleItem:
    """An item's `values`, in the `scope` of its page or its row. `shown` has the texts that the crawl read."""

    page: Snapshot
    scope: Selector
    values: Mapping[str, Any] = field(default_factory=dict)
    shown: Mapping[str, list[str]] = field(default_factory=dict)

    @cached_property
    def _names(self) -> dict[str, Any]:
        scope = SimpleNamespace(css=cache(self.scope.css), url=self.page.url, urljoin=partial(urljoin, self.page.url))
        return vars(cleaners) | {"response": scope, "row": scope}

    def read(self, code: str) -> Any:
        """Run an expression as the spider will. Only this module writes one, and it quotes every text of a page."""
        return eval(f"({code})", self._names)

    def fits(self, code: str, column: str) -> bool:
        with suppress(ValueError):
            return _comparable(self.read(code)) == _comparable(self.values.get(column))
        return False


def write_spider(text: str, settings: Settings) -> str:
    """Return the source of a spider for a target, given by its name or its URL."""
    name = target_name(text, settings)
    target = find_target(name, settings)
    table = SiteReader(name, target).extractor.table(flat=True)
    items, others, item_urls = _stored(name, table)
    if not (items and target.url):
        raise UsageError(f"{name} has no start URL or no items. Run `emodels crawl URL` first.")
    rows, items = _rows_of(items) if table.is_list else (None, items)
    fields, remarks = _expressions_for(items, "row" if rows else "response")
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
            page, html = SampledPage(url=visits[url].final_url), store.page(visits[url]).decode()
            page.pack(html)
            return Snapshot(page), Selector(text=html)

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


def _rows_of(items: Sequence[SampleItem]) -> tuple[str, list[SampleItem]]:
    """Find the selector of a list's rows, and give each item the row that shows it as its scope."""

    def marks(item: SampleItem) -> list[str]:
        return [value for value in item.values.values() if isinstance(value, str) and item.page.shown(value)][:3]

    def placed(selector: str) -> list[SampleItem]:
        found: dict[object, SampleItem] = {}
        for item in items:
            texts = {row: fold(row.root.text_content()) for row in item.read(f"response.css({selector!r})")}
            own = [row for row in texts if all(fold(mark) in texts[row] for mark in marks(item))]
            found |= {row.root: replace(item, scope=row) for row in own[:1]}
        return list(found.values())

    page, values = items[0].page, marks(items[0])
    options = SelectorWriter("css", (), values).selectors(
        page, values[:2], [page.document.tree], lambda _, depth: {"{}": -0.1 * depth} if 0 < depth <= 6 else {}
    )
    on_page = sum(item.page is page for item in items)
    fitting = [text for text, _ in cheapest(options, _TRIED) if on_page <= len(items[0].scope.css(text))]
    best = max(fitting[:20], key=lambda text: (len(placed(text)), -len(items[0].scope.css(text))), default="")
    return (best, placed(best)) if best else ("body", [])


def _expressions_for(items: Sequence[SampleItem], scope: str) -> tuple[dict[str, str], list[str]]:
    """Return an expression for each column that selectors can give, and remarks on the rest."""
    fields = {"url": "response.url"} if scope == "response" else {}
    counts = Counter(name for item in items for name, value in item.values.items() if value and name != "probability")
    remarks = []
    for column in [name for name in counts if name not in fields]:
        code, wrong = _best(items, column, scope)
        if len(wrong) <= (1 - _WORTH_WRITING) * counts[column]:
            fields[column] = code
            remarks += [f"{column!r} differs from the crawl's in {len(wrong)} of {len(items)} items."] if wrong else []
    lists = {
        "No selector gives": [column for column in counts if column not in fields],
        "These never varied, so they are constants:": [name for name in fields if re.match("r?['\"]", fields[name])],
    }
    return fields, [*remarks, *(f"{what} {', '.join(map(repr, names))}." for what, names in lists.items() if names)]


def _best(items: Sequence[SampleItem], column: str, scope: str) -> tuple[str, list[SampleItem]]:
    """Take the cheapest expression with the fewest mistakes, and then up to two fallbacks that mend some."""
    best, wrong = "", [item for item in items if item.values.get(column)]
    for _ in range(3):
        # A fallback for a single page would only learn that page by heart.
        known, most = best, len(wrong) - bool(best)
        order, sources = dict.fromkeys([*wrong, *items]), [item for item in wrong if item.values.get(column)][:3]
        for new in _expressions(sources, items, column, scope) if most > 0 else ():
            options = [f"{known}\n            or {new}", f"{new}\n            or {known}"] if known else [new]
            for code in options if any(item.fits(new, column) for item in sources) else ():
                if len(mistakes := [*islice((item for item in order if not item.fits(code, column)), most)]) < most:
                    best, wrong, most = code, mistakes, len(mistakes)
            if not wrong:
                break
        if best == known:
            break
    return best, wrong


def _comparable(value: object) -> list[object]:
    """`$12.50` is the amount `12.50`, but not as the crawl writes it."""
    return [(value_key(str(part)), str(part)[:1].isalnum()) for part in elements(value)]


def _expressions(sources: Sequence[SampleItem], items: Sequence[SampleItem], column: str, scope: str) -> Iterator[str]:
    def endings(attribute: str, depth: int) -> dict[str, float]:
        if attribute:
            return {} if depth else {f"{{}}::attr({attribute})": 0.3}
        return {0: {"{}": 0, "{}::text": 0.3}, 1: {"{}": 0.2}, 2: {"{}": 0.4}}.get(depth, {})

    options: list[tuple[str, float]] = []
    for item in sources:
        texts = [*map(str, elements(item.values[column])[:2]), *item.shown.get(column, [])[:1]]
        scopes = [twin_of(item.scope.root, item.page.document)]
        options += SelectorWriter("css", name_words(column), texts).selectors(item.page, texts, scopes, endings)
    distinct = {str(item.values.get(column)) for item in items}
    for selector, _ in cheapest(options, _TRIED):
        nodes = f"{scope}.css({quoted(selector)})"
        yield from _cleanings(nodes, sources[0].values[column])
        if 1 < len(distinct) <= min(_MAX_CHOICES, len(items) / 3):
            yield from _choices(nodes, items, column)
    if len(distinct) == 1 and len(items) > 1:
        yield quoted(min(distinct))


def _cleanings(nodes: str, example: object) -> list[str]:
    """Return the ways to make a value that is like an example from some selected nodes."""
    if isinstance(example, list):
        return [f"texts({nodes})"]
    if re.fullmatch(r"\d{4}-\d\d-\d\d\S*", str(example)):
        return [rf'text({nodes}, r"\d{{4}}-\d\d-\d\d[\w:.+-]*")', *(f'day({nodes}, "{form}")' for form in _DAY_FORMS)]
    if re.fullmatch(r"\d+\.\d+", str(example)):
        return [f"amount({nodes})", f'amount({nodes}, ",")']
    if re.match(r"https?://", str(example)):
        return [f"(link := text({nodes})) and response.urljoin(link)"]
    return [f"text({nodes})", f'text({nodes}, ": *(.+)")', rf'text({nodes}, r"\S+$")', f'text({nodes}, "[$€£¥]")']


def _choices(nodes: str, items: Sequence[SampleItem], column: str) -> Iterator[str]:
    """A page may say "Ships in 2 days" where the crawl says `InStock`."""
    words = rf'text({nodes}, r"(?:.*: *)?([^\d(]*[^\d(\s])")'
    pairs = Counter((item.read(words), str(item.values.get(column) or "")) for item in items)
    table = dict(pair for pair, _ in reversed(pairs.most_common()))
    # Words that always mean the same are those of a menu, and tell nothing.
    if len(table) <= _MAX_CHOICES and len(set(table.values())) > 1:
        entries = [f"{phrase and quoted(phrase)}: {quoted(value)}," for phrase, value in table.items() if value]
        yield "\n                ".join(["{", *entries]) + f"\n            }}.get({words})"
