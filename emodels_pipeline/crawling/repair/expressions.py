"""The code that a written spider gives each column by: a selector inside a cleaner, tried on a crawl's own items."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import islice
from types import SimpleNamespace
from typing import Any
from urllib.parse import urljoin

from parsel import Selector

from emodels_pipeline.crawling.repair import cleaners
from emodels_pipeline.crawling.repair.literals import quoted
from emodels_pipeline.crawling.repair.selectors import SelectorWriter, cheapest
from emodels_pipeline.crawling.repair.snapshot import Snapshot
from emodels_pipeline.document.align import fold
from emodels_pipeline.document.vocabulary import name_words
from emodels_pipeline.metrics import elements
from emodels_pipeline.scrapyutils.opinion import value_key
from emodels_pipeline.scrapyutils.tracing import twin_of

_TRIED = 60
_WORTH_WRITING = 0.8
_MAX_CHOICES = 6
_DAY_FORMS = ("%B %d, %Y", "%b %d, %Y", "%d %B %Y", "%d %b %Y", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y")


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


def rows_of(items: Sequence[SampleItem]) -> tuple[str, list[SampleItem]]:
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


def expressions_for(items: Sequence[SampleItem], scope: str) -> tuple[dict[str, str], list[str]]:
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
