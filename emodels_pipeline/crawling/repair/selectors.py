"""Selectors as a person would write them: a few steps over stable attributes or captions, in CSS or in XPath."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from lxml.html import HtmlElement

from emodels_pipeline.document.vocabulary import name_words

_ANCHOR_DEPTH = 8
_CAPTION_DEPTH = 3
_NAME = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)
_VALUE = re.compile(r"[\w./:+-][\w./:+ -]{0,49}", re.ASCII)
_CAPTION = re.compile(r"[^\W\d_][^\d'\"\\\n]{0,29}")
_LINK_TEXT = re.compile(r"[^\d'\"\\]{1,15}")
_NAMING_COSTS = {
    "itemprop": 0.2,
    "property": 0.5,
    "id": 0.4,
    "class": 0.5,
    "name": 0.6,
    "rel": 0.4,
    "aria-label": 1.2,
    "type": 1.2,
}
# Names that a build tool made up, or that only lay a page out, are the first to change.
_GENERATED = re.compile(r"\d.*\d|\d[A-Za-z]|^(css|sc|jsx|svelte)-|[_-][A-Za-z]*[A-Z]{2}[a-z]|^_|^[A-Z\d]{5,}$")
_LAYOUT = re.compile(
    r"(col|row|d|[mp][tblrsexy]?|[wh]|fw|fs|g|gap|is|has|text|font|bg|flex|grid|float|pull|align|justify|items|list"
    r"|container|wrapper|clearfix|hidden|visible|active|first|last|odd|even)(-|$)"
)
_CAPTION_TAGS = ("th", "dt", "label", "b", "strong")


class SelectorStep(NamedTuple):
    """A step to a descendant (` `), a child (`>`) or the next sibling (`+`), which has a tag and passes a test.

    `test` is an attribute's name, or `href*`, `caption` or `nth`.
    """

    tag: str = ""
    test: str = ""
    value: str = ""
    way: str = " "

    @property
    def css(self) -> str:
        tests = {"": "", "class": ".{}", "id": "#{}", "nth": ":nth-of-type({})", "caption": ":contains('{}')"}
        value = self.value if _NAME.fullmatch(self.value) else f"'{self.value}'"
        test = tests[self.test].format(self.value) if self.test in tests else f"[{self.test}={value}]"
        return f"{'' if self.way == ' ' else f' {self.way}'} {self.tag}{test}"

    @property
    def xpath(self) -> str:
        tests = {
            "": "",
            "class": "[contains(@class, '{}')]",
            "href*": "[contains(@href, '{}')]",
            "nth": "[{}]",
            "caption": "[contains(., '{}')]",
        }
        test = tests.get(self.test, f"[@{self.test.removesuffix('=')}='{{}}']").format(self.value)
        way = {" ": "//", ">": "/", "+": "/following-sibling::"}[self.way]
        return f"{way}{self.tag or '*'}{test}{'[1]' if self.way == '+' else ''}"


class SelectorPath(NamedTuple):
    """The steps to an element. The lower the `cost`, the likelier a person would write them, and they would last."""

    steps: tuple[SelectorStep, ...]
    cost: float

    def write(self, language: str, ending: str, *, is_relative: bool = False) -> str:
        """`ending` is nothing for the element, `text`, `all text` for its descendants' too, or `@` and an attribute."""
        if language == "css":
            endings = {"": "", "text": "::text", "all text": " ::text"}
            return "".join(step.css for step in self.steps).strip() + endings.get(ending, f"::attr({ending[1:]})")
        endings = {"": "", "text": "/text()", "all text": "//text()"}
        path = "".join(step.xpath for step in self.steps)
        return ("." if is_relative else "") + path + endings.get(ending, f"/{ending}")


class RouteFinder:
    """`hints` are words that a good selector may have, and `values` texts that it must not: they differ by page."""

    def __init__(self, language: str, hints: Collection[str], values: Collection[str]) -> None:
        self._language, self._hints, self._values = language, hints, [value.casefold() for value in values]

    def routes(self, element: HtmlElement, scope: HtmlElement) -> Iterator[SelectorPath]:
        """Yield routes from the scope that lead to an element, though perhaps to others too."""
        line = [element, *element.iterancestors()]
        line = line[: line.index(scope)] if scope in line else []
        if element is scope and scope.getparent() is not None:
            yield SelectorPath((), 0.5)
        if not line or not all(_NAME.fullmatch(str(above.tag)) for above in line[:_ANCHOR_DEPTH]):
            return
        own = sorted(self._steps(element), key=lambda option: option[1])[:5]
        # A tag alone, such as `li`, is right only until the page has another.
        yield from (SelectorPath((step,), cost + 0.7 * (not step.test and step.tag != "h1")) for step, cost in own)
        leaves = {*own[:2], (SelectorStep(str(element.tag)), 0.3)}
        for depth, above in enumerate(line[1:_ANCHOR_DEPTH], 1):
            for anchor, cost in sorted(self._steps(above), key=lambda option: option[1])[:3]:
                start = cost + 0.3 + 0.05 * depth
                yield from (SelectorPath((anchor, leaf), start + price) for leaf, price in leaves)
                yield from self._paths((anchor,), line[:depth], start) if depth <= 3 else ()
        yield from self._by_caption(line)

    def _paths(self, start: tuple[SelectorStep, ...], line: list[HtmlElement], cost: float) -> Iterator[SelectorPath]:
        """Yield the ways down a line of children: by their tags alone, and with one or all counted."""
        plain = [SelectorStep(str(child.tag), way=">") for child in reversed(line)]
        counted = [_counted(child) for child in reversed(line)]
        forms = {tuple(plain), tuple(counted)}
        forms |= {(*plain[:at], counted[at], *plain[at + 1 :]) for at in range(len(line))}
        for steps in forms:
            yield SelectorPath((*start, *steps), cost + sum(1.5 if step.test else 0.4 for step in steps))

    def _by_caption(self, line: list[HtmlElement]) -> Iterator[SelectorPath]:
        """Yield the routes by a text that opens the element or one around it, or that stands before that one."""
        for depth, holder in enumerate(line[:_CAPTION_DEPTH]):
            leaf = (SelectorStep(str(line[0].tag)),) if depth else ()
            opening = next(filter(None, map(str.strip, holder.itertext())), "")
            caption, colon, _ = opening.partition(":")
            if (cost := self._caption_cost(caption + colon, holder[0] if len(holder) else holder)) is not None:
                step = SelectorStep(str(holder.tag), "caption", caption + colon)
                yield SelectorPath((step, *leaf), cost + 0.3 * depth + (holder.tag == "div"))
                yield SelectorPath((step, *(child._replace(way=">") for child in leaf)), cost + 0.4 * depth + 0.5)
            if (before := next(holder.itersiblings("*", preceding=True), None)) is not None:
                caption = before.text_content().strip()
                if _NAME.fullmatch(str(before.tag)) and (cost := self._caption_cost(caption, before)) is not None:
                    steps = (
                        SelectorStep(str(before.tag), "caption", caption),
                        SelectorStep(str(holder.tag), way="+"),
                        *leaf,
                    )
                    yield SelectorPath(steps, cost + 0.1 + 0.3 * depth)

    def _caption_cost(self, text: str, element: HtmlElement) -> float | None:
        if not _CAPTION.fullmatch(text) or self._is_data(text):
            return None
        is_marked = text.endswith(":") or element.tag in _CAPTION_TAGS
        return (0.8 if is_marked else 1.8) - 0.3 * self._is_hinted(text)

    def _steps(self, element: HtmlElement) -> Iterator[tuple[SelectorStep, float]]:
        """Yield the steps that name an element, with their costs."""
        tag = str(element.tag)
        if tag not in ("html", "body", "head"):
            yield SelectorStep(tag), 0.3 if tag == "h1" else 1.6 if tag in ("div", "span") else 1.0
        for name, whole in element.items():
            if (name in _NAMING_COSTS or name.startswith("data-")) and _NAME.fullmatch(name):
                for value in whole.split()[:8] if name == "class" else [whole]:
                    yield from self._attribute_steps(tag, name, value, is_whole=value == whole)
        for part in _address_parts(element.get("href", "")):
            yield SelectorStep(tag, "href*", part), 1.1 - 0.3 * self._is_hinted(part)
        text = element.text_content().strip() if tag == "a" else ""
        if _LINK_TEXT.fullmatch(text) and not self._is_data(text):
            yield SelectorStep(tag, "caption", text), 1.5

    def _attribute_steps(
        self, tag: str, name: str, value: str, *, is_whole: bool
    ) -> Iterator[tuple[SelectorStep, float]]:
        is_name = name in ("class", "id")
        if not (_NAME if is_name else _VALUE).fullmatch(value) or self._is_data(value):
            return
        cost = (
            _NAMING_COSTS.get(name, 0.7) + 2 * bool(_GENERATED.search(value)) + bool(is_name and _LAYOUT.match(value))
        )
        cost += 0.004 * len(value) + 0.5 * any(map(str.isdigit, value)) - 0.3 * self._is_hinted(value)
        shown = tag if self._language == "xpath" or not is_name else ""
        yield SelectorStep(shown, name, value), cost + 0.05 * (shown != "")
        # In XPath a part of a class name matches too, and in CSS a tag may tell two of one class apart.
        if name == "class" and (is_whole or not shown):
            yield SelectorStep(tag, "class=" if shown else name, value), cost + (-0.01 if shown else 0.1)

    def _is_hinted(self, text: str) -> bool:
        return any(word in self._hints for word in name_words(text))

    def _is_data(self, text: str) -> bool:
        """Tell whether a text has one of the page's values in it, or is a long part of one."""
        text = " ".join(re.split(r"[\s_-]+", text.casefold()))
        return any(
            value == text or (len(value) > 3 and value in text) or (len(text) > 20 and text in value)
            for value in self._values
        )


def _counted(element: HtmlElement) -> SelectorStep:
    before = len(list(element.itersiblings(str(element.tag), preceding=True)))
    is_alone = not before and next(element.itersiblings(str(element.tag)), None) is None
    return (
        SelectorStep(str(element.tag), way=">")
        if is_alone
        else SelectorStep(str(element.tag), "nth", str(before + 1), ">")
    )


def _address_parts(href: str) -> list[str]:
    """Return the parts of an address that links of one kind share: its folders, and its parameters' names."""
    path, _, query = re.sub(r"^\w*:?//[^/]*", "", href).partition("?")
    folders = re.findall(r"(?=(/[A-Za-z][a-z_-]*/)[^/])", path)
    return [*folders[-2:], *re.findall(r"(?:^|&)([A-Za-z_]{2,}=)", query)[:4]]
