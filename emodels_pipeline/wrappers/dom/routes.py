"""The XPaths that lead to a place: from a caption, from an element that its attributes name, or from the top."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple, cast

from lxml.html import HtmlElement

from emodels_pipeline.metrics import words
from emodels_pipeline.wrappers.dom.json_routes import json_routes
from emodels_pipeline.wrappers.dom.places import PageIndex, Place
from emodels_pipeline.wrappers.dom.rules import Basis, is_numeric
from emodels_pipeline.wrappers.dom.scope import Scope
from emodels_pipeline.wrappers.dom.xpaths import literal, name_test, normalize_space
from emodels_pipeline.wrappers.nodes import Node, String, element_of, holder_of, is_tail, visible_nodes

_TEXT = "text()[normalize-space()]"
_MAX_ANCHORS = 5
_MAX_STEPS = 40
_MAX_CAPTION = 60
_CAPTION_REACH = 4
_MAX_CAPTION_STEPS = 7
_CAPTION_TAGS = frozenset({"th", "dt", "label", "b", "strong", "h2", "h3", "h4", "h5", "h6", "legend", "caption"})
_NAMING_COSTS = {"itemprop": 0.0, "property": 0.0, "id": 0.2, "name": 0.3, "class": 0.4, "rel": 0.6, "itemtype": 0.6}
_DATA_ATTRIBUTES = frozenset({"alt", "content", "datetime", "href", "src", "srcset", "title", "value"})
_INLINE_CAPTION = re.compile(r"[^\W\d_][^\d:：|,;.()]{0,30}?\s?[:：#]$|[^\W\d_]{2,}$")


class Route(NamedTuple):
    select: str
    basis: Basis
    cost: float

    @property
    def is_visible(self) -> bool:
        """Whether it leads to text that a page may show, and not to an attribute or to data."""
        return self.basis not in ("json-ld", "script") and not self.select.rpartition("/")[2].startswith("@")


class Step(NamedTuple):
    """One step of a path, to the `nth` of the `total` nodes that pass `test`. `named` tests its attributes too."""

    test: str
    nth: int = 1
    total: int = 1
    named: str = ""

    def __str__(self) -> str:
        if self.test == _TEXT and self.nth == 1:
            return "text()"
        return self.test if self.total == 1 else f"{self.test}[{self.nth}]"

    @property
    def is_counted(self) -> bool:
        return self.total > 1 and (self.nth > 1 or not self.test.endswith(_TEXT))

    @property
    def cost(self) -> float:
        return 0.1 + (0.3 if self.nth == 1 else 0.55 + 0.02 * min(self.nth, 10)) * self.is_counted

    def opened(self) -> Iterator[tuple[str, float]]:
        """Yield the forms of this step that take many nodes."""
        yield self.test.replace(_TEXT, "text()"), 0.3
        if self.named:
            yield self.named, 0.1
        if self.total > 1:
            yield f"{self.test}[position()>1]", 0.8
            yield f"{self.test}[position()<last()]", 0.9


class Router:
    """Finds routes within one scope. `labels` are the values on its page, which cannot serve as captions."""

    def __init__(self, scope: Scope, field: str, labels: Sequence[str], *, many: bool, repeated: bool) -> None:
        self.scope = scope
        self.index = scope.view.derive(PageIndex)
        self.document = scope.view.document
        self.hints = [word for word in words(field) if len(word) > 2]
        self.labels = labels
        self.many = many
        self.repeated = repeated  # Other examples will tell captions from data, so any text may be tried.
        self.search = "//" if scope.row is None else ".//"

    def routes(self, place: Place) -> Iterator[Route]:
        if place.part:
            paths = json_routes(place.part, self.scope.data, self.hints, many=self.many)
            yield from (Route(path, "script", place.cost + cost) for path, cost in paths)
            return
        if place.node is None:
            yield Route(place.key, "json-ld", place.cost + 0.3)
            return
        line = self._line(place.node)
        if len(line) > _MAX_STEPS:
            line = line[-_MAX_STEPS:]
        else:
            yield from self._from_top(line, place.cost)
        if self._is_inside(place.node):
            yield from self._from_anchors(line, place.cost)
        yield from self._from_captions(place, line)

    def _line(self, node: Node) -> list[Node]:
        """Return the nodes on the way down to a node, from the root or from the row or one of its siblings."""
        element = element_of(node)
        line: list[Node] = [*reversed([*element.iterancestors()]), element, *([node] if isinstance(node, str) else [])]
        if self.scope.row is not None:
            return line[sum(1 for _ in self.scope.row.iterancestors()) :]
        return line

    def _is_inside(self, node: Node) -> bool:
        return self.scope.row is None or self._line(node)[0] is self.scope.row

    def _from_top(self, line: list[Node], cost: float) -> Iterator[Route]:
        steps = [self._step(node) for node in line[1:]]
        row = self.scope.row
        if row is None:
            yield from self._along("/html", steps, "position", cost + 0.6)
        elif line[0] is row:
            yield from self._along(".", steps, "tag", cost + 0.3)
        elif not isinstance(line[0], str) or not line[0].is_attribute:
            yield from self._along("", [self._sibling_step(row, line[0]), *steps], "tag", cost + 0.8)

    def _from_anchors(self, line: list[Node], cost: float) -> Iterator[Route]:
        steps = [self._step(node) for node in line]
        anchors = [
            (depth, tests)
            for depth, node in enumerate(line)
            if not isinstance(node, str) and node is not self.scope.row and (tests := self._tests(node))
        ][-_MAX_ANCHORS:]
        leaf = len(line) - 1 - isinstance(line[-1], str)
        for depth, tests in anchors:
            for test, price in tests:
                basis: Basis = "attribute" if "[" in test else "tag"
                yield from self._along(self.search + test, steps[depth + 1 :], basis, cost + price)
            outer, price = tests[0]
            inner = [(at, *tests[0]) for at, tests in anchors[-2:] if at > depth]
            for at, test, extra in [*inner, *([(leaf, steps[leaf].test, 0.7)] if leaf > depth + 1 else [])]:
                head = f"{self.search}{outer}//{test}"
                yield from self._along(head, steps[at + 1 :], "attribute", cost + max(price, extra) + 0.35)

    def _along(self, head: str, steps: list[Step], basis: Basis, cost: float) -> Iterator[Route]:
        """Yield the routes that take some steps from a start."""

        def route(changed: dict[int, tuple[str, float]], counted: bool = False) -> Route:
            kept = [step for at, step in enumerate(steps) if at not in changed]
            parts = [changed[at][0] if at in changed else str(step) for at, step in enumerate(steps)]
            price = sum(step.cost for step in kept) + sum(price for _, price in changed.values())
            counted = counted or any(step.is_counted for step in kept)
            select = "/".join([head, *parts] if head else parts)
            return Route(select, "position" if counted and basis != "caption" else basis, cost + price)

        yield route({})
        forks = [at for at, step in enumerate(steps) if step.total > 1]
        if self.many:
            for at in forks[-4:]:
                yield from (route({at: form}) for form in steps[at].opened())
            for pair in combinations(forks[-3:], 2):
                yield route({at: next(steps[at].opened()) for at in pair})
        else:
            for at in forks[-2:]:
                if steps[at].nth == steps[at].total and "::" not in steps[at].test:
                    yield route({at: (f"{steps[at].test}[last()]", 0.7)}, counted=True)

    def _from_captions(self, place: Place, line: list[Node]) -> Iterator[Route]:
        node, nodes = line[-1], self.document.nodes
        if place.shown:
            yield from self._from_inline_caption(node, place.shown[0], place.cost)
        own = visible_nodes(self.document, node) or self.document.nodes_in(element_of(node))
        within = range(len(nodes)) if self.scope.row is None else self.document.nodes_in(self.scope.row)
        if element_of(node).tag in ("meta", "script", "title", "link"):
            return
        for distance in (*range(1, _CAPTION_REACH + 1), -1):
            index = own.start - distance if distance > 0 else own.stop
            if index not in within or index not in self.index.strings:
                continue
            string = self.index.strings[index]
            if (price := self._caption_cost(nodes[index].text, element_of(string))) is not None:
                cost = place.cost + price + (0.35 * (distance - 1) if distance > 0 else 0.9)
                yield from self._from_caption(string, line, distance, cost)

    def _from_caption(self, caption: String, line: list[Node], distance: int, cost: float) -> Iterator[Route]:
        if (quoted := literal(normalize_space(caption))) is None:
            return
        element = element_of(caption)
        way = self._line(caption)[-_MAX_STEPS:]
        fork = next((at for at, pair in enumerate(zip(way, line, strict=False)) if pair[0] is not pair[1]), None)
        if not fork:
            return
        head = f"{self.search}{name_test(str(element.tag))}"
        climb = len(way) - 1 - fork
        if caption.is_text and climb:
            head, climb = f"{head}[normalize-space(text())={quoted}]", climb - 1
        else:
            head += f"/text()[normalize-space()={quoted}]"
        if isinstance(line[fork], str) and cast(String, line[fork]).is_attribute:
            return
        steps = [self._sibling_step(way[fork], line[fork]), *map(self._step, line[fork + 1 :])]
        if climb + len(steps) > _MAX_CAPTION_STEPS:
            return
        # Stepping to the nearest sibling is what makes it a caption, not a count that could be off.
        yield from self._along(head + "/.." * climb, steps, "caption", cost + 0.15 * climb - 0.3)
        next_text = distance == 1 and not self.many and len(visible_nodes(self.document, line[-1])) == 1
        if next_text and self.scope.row is None and isinstance(line[-1], str):
            yield Route(f"{head}/following::{_TEXT}[1]", "caption", cost + 0.5)

    def _from_inline_caption(self, node: Node, start: int, cost: float) -> Iterator[Route]:
        """Yield the routes to a node whose own text has a caption, as in `Price: 4`."""
        first = self.index.node_at(start)
        own = visible_nodes(self.document, node)
        if first > own.start and start == self.document.nodes[first].offset:
            first -= 1
        before = self.document.text[self.document.nodes[first].offset : start].rstrip(" \n$€£¥")
        match = _INLINE_CAPTION.search(before[-_MAX_CAPTION:])
        element = element_of(node)
        if match and (price := self._caption_cost(match[0], None)) is not None and (quoted := literal(match[0])):
            head = self.search + name_test(str(element.tag))
            if isinstance(node, str):
                yield Route(f"{head}/text()[contains(., {quoted})]", "caption", cost + price)
            elif self.document.text.startswith(match[0], self.document.nodes[own.start].offset):
                yield Route(f"{head}[starts-with(normalize-space(), {quoted})]", "caption", cost + price + 0.2)

    def _caption_cost(self, text: str, element: HtmlElement | None) -> float | None:
        """Price a text as a caption, or return None if it cannot be one."""
        if len(text) > _MAX_CAPTION or not any(map(str.isalpha, text)):
            return None
        if any(label == text or (len(label) > 3 and label in text) for label in self.labels):
            return None
        if self._is_hinted(text):
            return -0.1
        if text.endswith((":", "：")):
            return 0.1
        if element is not None and element.tag in _CAPTION_TAGS:
            return 0.4 if self.repeated else 0.9
        return 0.9 if self.repeated else None

    def _is_hinted(self, text: str) -> bool:
        """Tell whether a short text has a word of the field's name."""
        return len(text) <= 40 and any(hint in text.casefold() for hint in self.hints)

    def _tests(self, element: HtmlElement) -> list[tuple[str, float]]:
        """Return the tests that may single out an element, cheapest first."""
        tag = name_test(str(element.tag))
        tests = []
        if self.scope.row is not None or self.many or self.index.tags[element.tag] == 1 or tag == "h1":
            tests += [] if tag in ("html", "body", "head") else [(tag, 0.3 if tag in ("h1", "title") else 1.2)]
        for name, value in element.items():
            if name in _DATA_ATTRIBUTES or name.startswith("on") or len(value) > 80 or name_test(name) != name:
                continue
            cost = _NAMING_COSTS.get(name, 0.6 if name.startswith("data-") else 1.1)
            for index, part in enumerate(value.split()[:4] if name == "class" else [value]):
                if part and not any(label in part for label in self.labels if len(label) > 3):
                    price = cost + 0.5 * bool(re.search(r"\d\d", part)) - 0.4 * self._is_hinted(part)
                    # One of many may come to have a class more, such as `job--featured`. Its first says what it is.
                    test = _attribute_test(name, part, is_whole=part == value and not self.many)
                    tests += [(f"{tag}[{test}]", price + 0.01 * index * self.many)] if test else []
        return sorted(tests, key=lambda test: test[1])[:4]

    def _step(self, node: Node) -> Step:
        if isinstance(node, str):
            if node.is_attribute:
                return Step(f"@{name_test(node.attrname or '')}")
            if not self.many and len(element_of(node)) == 0 and is_numeric(node):
                return Step("/text()")  # At any depth, so that a new tag around a number does not hide it.
            texts = [text for text in _children(element_of(node)) if isinstance(text, str)]
            return Step(_TEXT, _index(texts, node) + 1, len(texts))
        if node not in self.index.positions:
            parent = node.getparent()
            alike = [node] if parent is None else [child for child in parent if child.tag == node.tag]
            self.index.positions.update((child, (index, len(alike))) for index, child in enumerate(alike, 1))
        return Step(name_test(str(node.tag)), *self.index.positions[node], self._named(node))

    def _sibling_step(self, start: Node, goal: Node) -> Step:
        siblings = _children(cast(HtmlElement, element_of(start) if isinstance(start, str) else start.getparent()))
        here, there = _index(siblings, start), _index(siblings, goal)
        axis, beyond = ("following", siblings[here + 1 :]) if here < there else ("preceding", siblings[:here][::-1])
        alike = [node for node in beyond if _test_of(node) == _test_of(goal)]
        named = "" if isinstance(goal, str) else self._named(goal)
        axis += "-sibling::"
        # The total is never 1, so that the step is always written with its index.
        return Step(axis + _test_of(goal), _index(alike, goal) + 1, len(alike) + 1, named and axis + named)

    def _named(self, element: HtmlElement) -> str:
        if not self.many:
            return ""
        child = next((child for child in element if isinstance(child.tag, str)), None)
        holding = "" if child is None else f"{_test_of(element)}[{_test_of(child)}]"
        return next((test for test, _ in self._tests(element) if "[" in test), holding)


def _attribute_test(name: str, part: str, *, is_whole: bool) -> str | None:
    if name == "class" and not is_whole:
        token = literal(f" {part} ")
        return token and f"contains(concat(' ', normalize-space(@class), ' '), {token})"
    quoted = literal(part)
    return quoted and f"@{name}={quoted}"


def _test_of(node: Node) -> str:
    return _TEXT if isinstance(node, str) else name_test(str(node.tag))


def _children(element: HtmlElement) -> list[Node]:
    return cast("list[Node]", element.xpath(f"*|{_TEXT}"))


def _index(nodes: Sequence[Node], node: Node) -> int:
    """Find a node among its siblings. lxml makes a new string each time that a text is selected."""
    identity = (holder_of(node), isinstance(node, str), is_tail(node))
    return next(
        at for at, other in enumerate(nodes) if (holder_of(other), isinstance(other, str), is_tail(other)) == identity
    )
