"""Writing a plain Scrapy spider that gives what a target's crawl gave, from the pages that the crawl stored."""

import inspect
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import islice, product
from typing import Any, NamedTuple
from urllib.parse import urljoin, urlsplit

from jinja2 import Environment, PackageLoader
from parsel import Selector, SelectorList

from emodels_pipeline.config.settings import Settings
from emodels_pipeline.crawling.reading import SiteReader
from emodels_pipeline.crawling.repair import cleaners
from emodels_pipeline.crawling.repair.comparison import Snapshot
from emodels_pipeline.crawling.repair.places import holders
from emodels_pipeline.crawling.repair.selectors import RouteFinder
from emodels_pipeline.crawling.urls import shape_of
from emodels_pipeline.document.result import evidence_in
from emodels_pipeline.document.vocabulary import name_words
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.tables import Table
from emodels_pipeline.metrics import elements
from emodels_pipeline.scrapyutils.opinion import value_key
from emodels_pipeline.store.extracted import current_items
from emodels_pipeline.store.labelling.values import page_key
from emodels_pipeline.store.spider_history import SampledPage
from emodels_pipeline.store.target_pages import page_store
from emodels_pipeline.store.targets import find_target, target_name
from emodels_pipeline.store.visit import result_of

_ITEMS = 60
_LIST_PAGES = 200
_TRIED = 60
_WORTH_WRITING = 0.8
_MAX_CHOICES = 6
_DAY_FORMS = ("%B %d, %Y", "%b %d, %Y", "%d %B %Y", "%d %b %Y", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y")
_TEMPLATES = Environment(loader=PackageLoader(__package__, "."), trim_blocks=True, keep_trailing_newline=True)


class _Item(NamedTuple):
    """An item's `values`, in the `scope` of its page or its row. `shown` has the texts that the crawl read."""

    page: Snapshot
    scope: Selector
    values: dict[str, Any]
    shown: dict[str, list[str]]


class _Expression(NamedTuple):
    """Some `code` with `{}` for the scope, and a function that does the same."""

    code: str
    read: Callable[[_Item], Any]


class _Stored(NamedTuple):
    """What a crawl left: a sample of its `items`, the other `pages` that led to items, and all the items' URLs."""

    items: list[_Item]
    pages: list[Snapshot]
    item_urls: list[str]


def write_spider(text: str, settings: Settings) -> str:
    """Return the source of a spider for a target, given by its name or its URL."""
    name = target_name(text, settings)
    target = find_target(name, settings)
    table = SiteReader(name, target).extractor.table(flat=True)
    stored = _stored(name, table)
    if not (stored.items and target.url):
        raise UsageError(f"{name} has no start URL or no items. Run `emodels crawl URL` first.")
    rows, items = _rows(stored.items) if table.is_list else (None, stored.items)
    fields, remarks = _fields(items, is_list=table.is_list)
    access = {"login": target.login, "cookies": target.cookies, "headers": target.headers}
    remarks += [f"The target's `{setting}` is not carried over." for setting, is_set in access.items() if is_set]
    remarks += ["The crawl ran pages' scripts, and this does not."] if target.render != "never" else []
    code = {column: field.code.replace("{}", "row" if rows else "response") for column, field in fields.items()}
    used = [name for name in ("amount", "day") if any(f"{name}(" in line for line in code.values())]
    return _TEMPLATES.get_template("spider.py.txt").render(
        _links(stored, fields),
        name=name,
        class_name="".join(word.capitalize() for word in re.findall(r"[A-Za-z]+", name)[:3] or ["site"]) + "Spider",
        start=target.url,
        root=urljoin(target.url, "/"),
        host=urlsplit(target.url).hostname,
        rows=rows,
        fields=code,
        remarks=remarks,
        cleaners={name: inspect.getsource(getattr(cleaners, name)) for name in ("texts", "text", *used)},
        quoted=_quoted,
    )


def _stored(name: str, table: Table) -> _Stored:
    # Corrected items come first, so that they are among those that the selectors must fit.
    rows = sorted(current_items(name), key=lambda row: ('"person"' not in json.dumps(row.evidence), row.digest))
    with page_store(name) as store:
        visits = {visit.url: visit for visit in store.visits()}
        rows = [row for row in rows if row.visit in visits]

        @cache
        def parsed(url: str) -> tuple[Snapshot, Selector]:
            html = store.page(visits[url]).decode()
            return Snapshot(SampledPage(url=visits[url].final_url), html), Selector(text=html)

        items = []
        for row in rows[: _ITEMS * (3 if table.is_list else 1)]:
            result = result_of(row.url, row.item, row.evidence)
            values = row.item if table.is_list else table.rows(result)[0]
            items.append(_Item(*parsed(row.visit), values, dict(_shown(result.evidence))))
        useful = [url for url, visit in visits.items() if visit.is_useful and (table.is_list or not visit.item_url)]
        pages = [parsed(url)[0] for url in useful[:_LIST_PAGES]]
    return _Stored(items, pages, [] if table.is_list else [visits[row.visit].final_url for row in rows])


def _links(stored: _Stored, fields: Mapping[str, _Expression]) -> dict[str, Any]:
    """Describe the way to the items. If other pages have URLs like theirs, a `required` field tells them apart."""
    key = _key_parameter(stored.item_urls)
    patterns = _patterns(stored.item_urls, "(&|$)" if key else "$")
    alike = [page for page in stored.pages if any(re.search(pattern, page.url) for pattern in patterns)]
    others = [_Item(page, Selector(text=page.html), {}, {}) for page in alike]
    always = [column for column in fields if all(item.values.get(column) for item in stored.items)]
    gaps = Counter(column for column in always for item in others if _is_right(fields[column], item, column))
    pages = [*stored.pages, *(item.page for item in stored.items)]
    linked = {_identity(url, key) for page in pages for url in page.anchors}
    return {
        "key": key,
        "item_links": patterns,
        "list_links": _patterns([page.url for page in stored.pages if page not in alike], r"(\W?page\W\d+/?)?$"),
        "required": max(gaps, key=gaps.__getitem__, default=None),
        "needs_sitemap": any(_identity(page_key(url), key) not in linked for url in stored.item_urls),
    }


def _shown(proof: Any, name: str = "") -> Iterator[tuple[str, list[str]]]:
    """Yield the texts in an item's evidence by the last key on the way to them, which is their column."""
    for key, part in proof.items() if isinstance(proof, dict) else ():
        yield from _shown(part[0] if isinstance(part, list) and part else part)
        yield key, [found.text for found in evidence_in(part)]


def _rows(items: Sequence[_Item]) -> tuple[str, list[_Item]]:
    """Find the selector of a list's rows, and give each item the element that shows it as its scope."""

    def placed(selector: str) -> list[_Item]:
        found = []
        for item in items:
            marks = [value for value in item.values.values() if isinstance(value, str) and item.page.shows(value)][:3]
            own = [
                {
                    above
                    for at in holders(item.page, mark, item.scope.root)
                    for above in (at.element, *at.element.iterancestors())
                }
                for mark in marks
            ]
            rows = [row for row in item.scope.css(selector) if all(row.root in above for above in own)]
            found += [item._replace(scope=rows[0])] if rows else []
        return list({item.scope.root: item for item in found}.values())

    first = items[0]
    values = [value for value in first.values.values() if isinstance(value, str)]
    finder, root = RouteFinder("css", (), values), first.scope.root
    around = {
        above
        for value in values[:2]
        for at in holders(first.page, value, root)
        for above in islice(at.element.iterancestors(), 6)
    }
    routes = sorted(
        (route for element in around for route in finder.routes(element, root)), key=lambda route: route.cost
    )
    selectors = list(dict.fromkeys(route.write("css", "") for route in routes))[:_TRIED]
    on_page, items = sum(item.page is first.page for item in items), items[:100]
    fitting = [selector for selector in selectors if on_page <= len(first.scope.css(selector)) <= 1.5 * on_page]
    best = max(fitting[:20], key=lambda selector: len(placed(selector)), default="")
    return (best, placed(best)) if best else ("body", [])


def _fields(items: Sequence[_Item], *, is_list: bool) -> tuple[dict[str, _Expression], list[str]]:
    """Return an expression for each column that selectors can give, and remarks on the rest."""
    fields = {} if is_list else {"url": _Expression("response.url", lambda item: item.page.url)}
    counts = Counter(name for item in items for name, value in item.values.items() if value and name != "probability")
    remarks = []
    for column in [name for name in counts if name not in fields]:
        expression, wrong = _best(items, column)
        if expression and len(wrong) <= (1 - _WORTH_WRITING) * counts[column]:
            fields[column] = expression
            remarks += [f"{column!r} differs from the crawl's in {len(wrong)} of {len(items)} items."] if wrong else []
    lists = {
        "No selector gives": [column for column in counts if column not in fields],
        "These never varied, so they are constants:": [name for name in fields if fields[name].code.startswith('"')],
    }
    return fields, [*remarks, *(f"{what} {', '.join(map(repr, names))}." for what, names in lists.items() if names)]


def _best(items: Sequence[_Item], column: str) -> tuple[_Expression | None, list[_Item]]:
    """Take the cheapest expression with the fewest mistakes, and then up to two fallbacks that mend some."""
    best: _Expression | None = None
    wrong = [item for item in items if item.values.get(column)]
    for _ in range(3):
        known, order = best, [*wrong, *(item for item in items if item not in wrong)]
        most = len(wrong) - (known is not None)
        sources = [item for item in wrong if item.values.get(column)][:3]
        for new in _expressions(sources, items, column):
            if not any(_is_right(new, item, column) for item in sources):
                continue
            for expression in [_either(known, new), _either(new, known)] if known else [new]:
                mistakes = list(islice((item for item in order if not _is_right(expression, item, column)), len(wrong)))
                # A fallback for a single page would only learn that page by heart.
                if len(mistakes) < min(len(wrong), most):
                    best, wrong = expression, mistakes
            if not wrong:
                return best, wrong
        if best is known:
            break
    return best, wrong


def _either(first: _Expression, second: _Expression) -> _Expression:
    return _Expression(
        f"{first.code}\n            or {second.code}", lambda item: first.read(item) or second.read(item)
    )


def _is_right(expression: _Expression, item: _Item, column: str) -> bool:
    with suppress(ValueError):
        given, value = expression.read(item), item.values.get(column)
        # `$12.50` is the amount `12.50`, but not as the crawl spells it.
        return _keys(given) == _keys(value) and str(given or "")[:1].isalnum() == str(value or "")[:1].isalnum()
    return False


def _keys(value: object) -> list[object]:
    return [value_key(str(part)) for part in elements(value)]


def _expressions(sources: Sequence[_Item], items: Sequence[_Item], column: str) -> Iterator[_Expression]:
    costs: dict[str, float] = {}
    for item in sources:
        value = item.values[column]
        texts = [*map(str, value[:2] if isinstance(value, list) else [value]), *item.shown.get(column, [])[:1]]
        finder = RouteFinder("css", name_words(column), texts)
        for at in {at for text in texts for at in holders(item.page, text, item.scope.root.getroottree().getroot())}:
            endings = [f"@{at.attribute}"] if at.attribute else ["", "text"]
            places = [at.element, *islice(at.element.iterancestors(), 0 if at.attribute else 2)]
            for depth, element in enumerate(places):
                for route, ending in product(finder.routes(element, item.scope.root), endings[: 1 if depth else 2]):
                    cost = route.cost + at.cost + 0.3 * bool(ending) + 0.3 * depth
                    selector = route.write("css", ending)
                    costs[selector] = min(cost, costs.get(selector, cost))
    for selector in sorted(filter(None, costs), key=lambda selector: (costs[selector], selector))[:_TRIED]:
        yield from _cleanings(selector, sources[0].values[column], items, column)
    if len(usual := {str(item.values.get(column)) for item in items}) == 1 and len(items) > 1:
        yield _Expression(_quoted(min(usual)), lambda _: min(usual))


def _cleanings(selector: str, example: Any, items: Sequence[_Item], column: str) -> Iterator[_Expression]:
    """Yield the ways to make a value that is like an example from what a selector finds."""

    def cleaned(cleaner: Callable[..., Any], *options: str) -> _Expression:
        code = f"{cleaner.__name__}({', '.join([f'{{}}.css({_quoted(selector)})', *map(_quoted, options)])})"
        return _Expression(code, lambda item: cleaner(_select(item.scope, selector), *options))

    plain = cleaned(cleaners.text)
    if isinstance(example, list):
        yield cleaned(cleaners.texts)
    elif re.fullmatch(r"\d{4}-\d\d-\d\d\S*", example := str(example)):
        yield from [
            cleaned(cleaners.text, r"\d{4}-\d\d-\d\d[\w:.+-]*"),
            *(cleaned(cleaners.day, form) for form in _DAY_FORMS),
        ]
    elif re.fullmatch(r"\d+\.\d+", example):
        yield from (cleaned(cleaners.amount), cleaned(cleaners.amount, ","))
    elif re.match(r"https?://", example):
        code = f"(link := {plain.code}) and response.urljoin(link)"
        yield _Expression(code, lambda item: (link := plain.read(item)) and urljoin(item.page.url, link))
    else:
        yield from (plain, cleaned(cleaners.text, r": *(.+)"), cleaned(cleaners.text, r"\S+$"))
        if 1 < len({str(item.values.get(column)) for item in items}) <= min(_MAX_CHOICES, len(items) / 3):
            yield from _choices(cleaned(cleaners.text, r"(?:.*: *)?([^\d(]*[^\d(\s])"), items, column)


@lru_cache(maxsize=1024)
def _select(scope: Selector, selector: str) -> SelectorList[Selector]:
    return scope.css(selector)


def _choices(words: _Expression, items: Sequence[_Item], column: str) -> Iterator[_Expression]:
    """A page may say "Ships in 2 days" where the crawl says `InStock`."""
    meanings: dict[str | None, Counter[Any]] = defaultdict(Counter)
    for item in items:
        meanings[words.read(item)][item.values.get(column)] += 1
    table = {phrase: counts.most_common(1)[0][0] for phrase, counts in meanings.items()}
    # Words that always mean the same are those of a menu, and tell nothing.
    if len(table) <= _MAX_CHOICES and len(set(table.values())) > 1:
        entries = [
            f"{_quoted(phrase) if phrase else None}: {_quoted(str(value))}," for phrase, value in table.items() if value
        ]
        code = "\n                ".join(["{", *entries]) + f"\n            }}.get({words.code})"
        yield _Expression(code, lambda item: table.get(words.read(item)))


def _key_parameter(urls: Sequence[str]) -> str | None:
    """Name the parameter that tells the items apart, if there is one. The others lead to the same item again."""
    values: dict[str, set[str]] = defaultdict(set)
    for name, _, value in (pair.partition("=") for url in urls for pair in urlsplit(url).query.split("&")):
        values[name].add(value)
    return next((name for name in values if name and len(values[name]) == len(urls) > 1), None)


def _identity(url: str, key: str | None) -> str:
    return found[1] if key and (found := re.search(rf"[?&]{re.escape(key)}=([^&]*)", url)) else url


def _patterns(urls: Iterable[str], ending: str) -> list[str]:
    """Return a regular expression for each form of URL. An `ending` of `&` stands for any more parameters."""
    forms: dict[object, list[list[str]]] = defaultdict(list)
    for url in urls:
        address = re.sub(r"^\w+://[^/]+|[?&]page=\d+|page/\d+/?$", "", url)
        parts = re.split(r"([/?&=])", address.partition("&")[0] if "&" in ending else address)
        forms[shape_of(url), len(parts), *re.findall(r"[?&](\w+)=", "".join(parts))].append(parts)
    patterns = {"".join(map(_part_pattern, zip(*group, strict=True))) for group in forms.values()}
    return sorted(f"//[^/]+{pattern}{ending}" for pattern in patterns)


def _part_pattern(texts: Sequence[str]) -> str:
    """A part that has a number in it varies, even if the crawl met only one."""
    if len(set(texts)) == 1 and not re.search(r"\d", texts[0].replace("%2F", "")):
        return re.sub(r"[.?*+()\[\]{}|^$\\]", r"\\\g<0>", texts[0]).replace('"', "%22")
    if all(map(str.isdigit, texts)):
        return r"\d+"
    return r"[^/?&]+" + (r"\d" if all(text[-1:].isdigit() for text in texts) else "")


def _quoted(text: str) -> str:
    """Write any text as a literal, in the quotes that formatters prefer."""
    is_raw = "\\" in text and text.isprintable() and '"' not in text and not text.endswith("\\")
    return f'r"{text}"' if is_raw else json.dumps(text, ensure_ascii=False)
