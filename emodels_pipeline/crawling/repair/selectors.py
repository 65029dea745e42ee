"""Selectors as a person would write them: a few steps over stable attributes or captions, in CSS or in XPath."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import product
from operator import itemgetter
from typing import TypeAlias

from lxml.html import HtmlElement

from emodels_pipeline.crawling.repair.snapshot import Snapshot
from emodels_pipeline.document.nodes import lineage
from emodels_pipeline.document.vocabulary import name_words

Option: TypeAlias = tuple[str, float]
"""A selector or a part of one, and its cost. The lower that is, the likelier it is to last."""
Endings: TypeAlias = Callable[[str, int], Mapping[str, float]]
"""Formats for a whole selector, with their costs, given a value's attribute and how far below the element that is."""

_ANCHOR_DEPTH = 8
_CAPTION_DEPTH = 3
_NAME = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)
_VALUE = re.compile(r"[\w./:+-][\w./:+ -]{0,49}", re.ASCII)
_CAPTION = re.compile(r"[^\W\d_][^\d'\"\\\n]{0,29}")
_LINK_TEXT = re.compile(r"[^\d'\"\\]{1,15}")
_NAMING_COSTS = {"itemprop": 0.2, "id": 0.4, "rel": 0.4, "class": 0.5, "property": 0.5, "name": 0.6, "aria-label": 1.2}
# Names that a build tool made up, or that only lay a page out, are the first to change.
_GENERATED = re.compile(r"\d.*\d|\d[A-Za-z]|^(css|sc|jsx|svelte)-|[_-][A-Za-z]*[A-Z]{2}[a-z]|^_|^[A-Z\d]{5,}$")
_LAYOUT = re.compile(
    r"(col|row|d|[mp][tblrsexy]?|[wh]|fw|fs|g|gap|is|has|text|font|bg|flex|grid|float|pull|align|justify|items|list"
    r"|container|wrapper|clearfix|hidden|visible|active|first|last|odd|even)(-|$)"
)
_CAPTION_TAGS = ("th", "dt", "label", "b", "strong")
# How CSS and XPath write each kind of step.
_SYNTAX = {
    "descendant": (" {}", "//{}"),
    "child": (" > {}", "/{}"),
    "next": (" + {}", "/following-sibling::{}[1]"),
    "nth": ("{}:nth-of-type({})", "{}[{}]"),
    "text": ("{}:contains('{}')", "{}[contains(., '{}')]"),
    "href": ("{}[href*='{}']", "{}[contains(@href, '{}')]"),
    "id": ("#{1}", "{}[@id='{}']"),
    "class": (".{1}", "{}[@class='{}']"),
    "tag and class": ("{}.{}", "{}[contains(@class, '{}')]"),
    "attribute": ("{0}[{2}='{1}']", "{0}[@{2}='{1}']"),
}


def cheapest(options: Iterable[Option], most: int) -> list[Option]:
    costs = dict(sorted(options, key=itemgetter(1), reverse=True))
    return sorted(costs.items(), key=lambda option: (option[1], len(option[0]), option[0]))[:most]


class SelectorWriter:
    """`hints` are words that a good selector may have, and `values` texts that it must not: they differ by page."""

    def __init__(self, language: str, hints: Collection[str], values: Collection[str]) -> None:
        self._is_xpath, self._hints, self._values = language == "xpath", hints, [value.casefold() for value in values]

    def selectors(
        self, page: Snapshot, values: Iterable[str], scopes: Collection[HtmlElement | None], endings: Endings
    ) -> Iterator[Option]:
        """Yield selectors that lead from one of the scopes to a value's place, though perhaps to other places too."""
        for holder in {holder for value in values for holder in page.holders(value)}:
            line = lineage(holder.element)
            scope = next((depth for depth, element in enumerate(line) if element in scopes), -1)
            is_relative = scope < len(line) - 1
            for depth in range(scope + is_relative):
                forms = endings(holder.attribute, depth)
                for (path, cost), form in product(self._paths(line[depth:scope]) if forms else (), forms):
                    path = f".{path}" if self._is_xpath and is_relative else path.strip()
                    if selector := form.format(path):
                        yield selector, holder.cost + 0.1 * depth + cost + forms[form]

    def _step(self, kind: str, *parts: object) -> str:
        return _SYNTAX[kind][self._is_xpath].format(*parts)

    def _paths(self, line: list[HtmlElement]) -> Iterator[Option]:
        """Yield paths to the first element of a line, whose others are its ancestors within the scope."""
        if not line:
            yield "", 0.8
        if not line or not all(_NAME.fullmatch(str(above.tag)) for above in line[:_ANCHOR_DEPTH]):
            return
        own, tag = cheapest(self._names(line[0]), 5), str(line[0].tag)
        # Outside a row, a tag alone, such as `li`, is right only until the page has another.
        risk = 0.7 * (line[-1].tag in ("head", "body") and tag != "h1")
        yield from ((self._step("descendant", name), cost + risk * (name == tag)) for name, cost in own)
        leaves = [*own[:2], (tag, 0.7 if tag in ("div", "span") else 0.3)]
        for depth, above in enumerate(line[1:_ANCHOR_DEPTH], 1):
            ways = [(self._step("descendant", name), cost) for name, cost in leaves]
            ways += self._through_children(line[:depth]) if depth <= 3 else ()
            for (anchor, cost), (way, extra) in product(cheapest(self._names(above), 3), ways):
                yield self._step("descendant", anchor) + way, cost + 0.3 + 0.05 * depth + extra
        yield from self._by_caption(line)

    def _through_children(self, line: list[HtmlElement]) -> Iterator[Option]:
        """Yield the ways down a line of children, each by its tag alone or counted among those of its tag."""
        choices = []
        for child in reversed(line):
            alike = [sibling for sibling in child.xpath("../*") if sibling.tag == child.tag]
            counted = [(self._step("nth", child.tag, alike.index(child) + 1), 1.5)] if len(alike) > 1 else []
            choices.append([(str(child.tag), 0.4), *counted])
        for steps in product(*choices):
            yield "".join(self._step("child", name) for name, _ in steps), sum(cost for _, cost in steps)

    def _by_caption(self, line: list[HtmlElement]) -> Iterator[Option]:
        """Yield the paths by a text that opens the element or one around it, or that stands before that one."""
        for depth, holder in enumerate(line[:_CAPTION_DEPTH]):
            descendant, child = (self._step(kind, line[0].tag) if depth else "" for kind in ("descendant", "child"))
            caption, colon, _ = next(filter(None, map(str.strip, holder.itertext())), "").partition(":")
            for path, cost in self._captioned(holder.tag, caption + colon, holder[0] if len(holder) else holder):
                yield path + descendant, cost + 0.3 * depth + (holder.tag == "div")
                yield path + child, cost + 0.4 * depth + 0.5
            for before in holder.xpath("preceding-sibling::*[1]"):
                for path, cost in self._captioned(before.tag, before.text_content().strip(), before):
                    yield path + self._step("next", holder.tag) + descendant, cost + 0.1 + 0.3 * depth

    def _captioned(self, tag: object, text: str, element: HtmlElement) -> Iterator[Option]:
        """Yield the path to a tag that has a text, if the text of that element can be a caption."""
        if _NAME.fullmatch(str(tag)) and _CAPTION.fullmatch(text) and not self._is_data(text):
            cost = 0.8 if text.endswith(":") or element.tag in _CAPTION_TAGS else 1.8
            yield self._step("descendant", self._step("text", tag, text)), cost - 0.3 * self._is_hinted(text)

    def _names(self, element: HtmlElement) -> Iterator[Option]:
        """Yield the tests that an element passes."""
        tag = str(element.tag)
        if tag not in ("html", "body", "head"):
            yield tag, {"h1": 0.3, "div": 1.6, "span": 1.6}.get(tag, 1.0)
        for name, whole in element.items():
            if (name in _NAMING_COSTS or name.startswith("data-")) and _NAME.fullmatch(name):
                for value in whole.split()[:8] if name == "class" else [whole]:
                    yield from self._by_attribute(tag, name, value, is_whole=value == whole)
        for part in _address_parts(element.get("href", "")):
            yield self._step("href", tag, part), 1.1 - 0.3 * self._is_hinted(part)
        text = element.text_content().strip() if tag == "a" else ""
        if _LINK_TEXT.fullmatch(text) and not self._is_data(text):
            yield self._step("text", tag, text), 1.5

    def _by_attribute(self, tag: str, name: str, value: str, *, is_whole: bool) -> Iterator[Option]:
        is_name = name in ("class", "id")
        if not (_NAME if is_name else _VALUE).fullmatch(value) or self._is_data(value):
            return
        cost = _NAMING_COSTS.get(name, 0.7) + 0.004 * len(value) - 0.3 * self._is_hinted(value)
        cost += 2 * bool(_GENERATED.search(value)) + bool(is_name and _LAYOUT.match(value))
        cost += 0.5 * any(map(str.isdigit, value))
        if is_whole or not self._is_xpath:
            yield self._step(name if is_name else "attribute", tag, value, name), cost + 0.05 * (not is_name)
        if name == "class":
            yield self._step("tag and class", tag, value), cost + 0.1

    def _is_hinted(self, text: str) -> bool:
        return any(word in self._hints for word in name_words(text))

    def _is_data(self, text: str) -> bool:
        """Tell whether a text has one of the page's values in it, or is a long part of one."""
        text = " ".join(re.split(r"[\s_-]+", text.casefold()))
        return any(
            value == text or (len(value) > 3 and value in text) or (len(text) > 20 and text in value)
            for value in self._values
        )


def _address_parts(href: str) -> list[str]:
    """Return the parts of an address that links of one kind share: its folders, and its parameters' names."""
    path, _, query = re.sub(r"^\w*:?//[^/]*", "", href).partition("?")
    folders = re.findall(r"(?=(/[A-Za-z][a-z_-]*/)[^/])", path)
    return [*folders[-2:], *re.findall(r"(?:^|&)([A-Za-z_]{2,}=)", query)[:4]]
