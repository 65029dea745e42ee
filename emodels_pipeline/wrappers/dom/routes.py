"""The XPaths that lead to a place: from a caption, from an element that its attributes name, or from the top."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple, TypeAlias, cast

from lxml.html import HtmlElement

from emodels_pipeline.wrappers.dom.json_routes import json_routes
from emodels_pipeline.wrappers.dom.places import DomPlace, PageIndex
from emodels_pipeline.wrappers.dom.rules import Basis
from emodels_pipeline.wrappers.dom.scope import DomScope
from emodels_pipeline.wrappers.dom.steps import TEXT, DomStep, Stepper
from emodels_pipeline.wrappers.dom.xpaths import literal, name_test, normalize_space
from emodels_pipeline.wrappers.nodes import Node, String, element_of, lineage, visible_nodes

_MAX_ANCHORS = 5
_MAX_STEPS = 40
_MAX_CAPTION = 60
_CAPTION_REACH = 4
_MAX_CAPTION_STEPS = 7
_CAPTION_TAGS = frozenset({"th", "dt", "label", "b", "strong", "h2", "h3", "h4", "h5", "h6", "legend", "caption"})
_INLINE_CAPTION = re.compile(r"[^\W\d_][^\d:：|,;.()]{0,30}?\s?[:：#]$|[^\W\d_]{2,}$")

_Changes: TypeAlias = dict[int, tuple[str, float]]
"""Other forms for some of a path's steps, by index, with their costs."""


class DomRoute(NamedTuple):
    select: str
    basis: Basis
    cost: float

    @property
    def is_visible(self) -> bool:
        """Whether it leads to text that a page may show, and not to an attribute or to data."""
        return self.basis not in ("json-ld", "script") and not self.select.rpartition("/")[2].startswith("@")


class DomRouter:
    """Finds routes within one scope. `labels` are the values on its page, which cannot serve as captions."""

    def __init__(self, scope: DomScope, field: str, labels: Sequence[str], *, many: bool, repeated: bool) -> None:
        self.scope = scope
        self.index = scope.document.derived(PageIndex)
        self.document = scope.document
        self.steps = Stepper(scope, field, labels, many=many)
        self.labels = labels
        self.many = many
        self.repeated = repeated  # Other examples will tell captions from data, so any text may be tried.
        self.search = "//" if scope.row is None else ".//"

    def routes(self, place: DomPlace) -> Iterator[DomRoute]:
        if place.part:
            paths = json_routes(place.part, self.scope.data, self.steps.hints, many=self.many)
            yield from (DomRoute(path, "script", place.cost + cost) for path, cost in paths)
            return
        if place.node is None:
            yield DomRoute(place.key, "json-ld", place.cost + 0.3)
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
        line: list[Node] = [*reversed(lineage(element)), *([node] if isinstance(node, str) else [])]
        if self.scope.row is not None:
            return line[sum(1 for _ in self.scope.row.iterancestors()) :]
        return line

    def _is_inside(self, node: Node) -> bool:
        return self.scope.row is None or self._line(node)[0] is self.scope.row

    def _from_top(self, line: list[Node], cost: float) -> Iterator[DomRoute]:
        steps = [self.steps.step(node) for node in line[1:]]
        row = self.scope.row
        if row is None:
            yield from self._along("/html", steps, "position", cost + 0.6)
        elif line[0] is row:
            yield from self._along(".", steps, "tag", cost + 0.3)
        elif not isinstance(line[0], str) or not line[0].is_attribute:
            yield from self._along("", [self.steps.sibling_step(row, line[0]), *steps], "tag", cost + 0.8)

    def _from_anchors(self, line: list[Node], cost: float) -> Iterator[DomRoute]:
        steps = [self.steps.step(node) for node in line]
        anchors = [
            (depth, tests)
            for depth, node in enumerate(line)
            if not isinstance(node, str) and node is not self.scope.row and (tests := self.steps.tests(node))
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

    def _along(self, head: str, steps: list[DomStep], basis: Basis, cost: float) -> Iterator[DomRoute]:
        """Yield the routes that take some steps from a start."""
        for changes in ({}, *(_openings(steps) if self.many else _from_the_end(steps))):
            kept = [step for at, step in enumerate(steps) if at not in changes]
            parts = [changes[at][0] if at in changes else str(step) for at, step in enumerate(steps)]
            price = sum(step.cost for step in kept) + sum(price for _, price in changes.values())
            is_counted = (changes and not self.many) or any(step.is_counted for step in kept)
            select = "/".join([head, *parts] if head else parts)
            yield DomRoute(select, "position" if is_counted and basis != "caption" else basis, cost + price)

    def _from_captions(self, place: DomPlace, line: list[Node]) -> Iterator[DomRoute]:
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

    def _from_caption(self, caption: String, line: list[Node], distance: int, cost: float) -> Iterator[DomRoute]:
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
        steps = [self.steps.sibling_step(way[fork], line[fork]), *map(self.steps.step, line[fork + 1 :])]
        if climb + len(steps) > _MAX_CAPTION_STEPS:
            return
        # Stepping to the nearest sibling is what makes it a caption, not a count that could be off.
        yield from self._along(head + "/.." * climb, steps, "caption", cost + 0.15 * climb - 0.3)
        next_text = distance == 1 and not self.many and len(visible_nodes(self.document, line[-1])) == 1
        if next_text and self.scope.row is None and isinstance(line[-1], str):
            yield DomRoute(f"{head}/following::{TEXT}[1]", "caption", cost + 0.5)

    def _from_inline_caption(self, node: Node, start: int, cost: float) -> Iterator[DomRoute]:
        """Yield the routes to a node whose own text has a caption, as in `Price: 4`."""
        first = self.document.node_at(start)
        own = visible_nodes(self.document, node)
        if first > own.start and start == self.document.nodes[first].offset:
            first -= 1
        before = self.document.text[self.document.nodes[first].offset : start].rstrip(" \n$€£¥")
        match = _INLINE_CAPTION.search(before[-_MAX_CAPTION:])
        element = element_of(node)
        if match and (price := self._caption_cost(match[0], None)) is not None and (quoted := literal(match[0])):
            head = self.search + name_test(str(element.tag))
            if isinstance(node, str):
                yield DomRoute(f"{head}/text()[contains(., {quoted})]", "caption", cost + price)
            elif self.document.text.startswith(match[0], self.document.nodes[own.start].offset):
                yield DomRoute(f"{head}[starts-with(normalize-space(), {quoted})]", "caption", cost + price + 0.2)

    def _caption_cost(self, text: str, element: HtmlElement | None) -> float | None:
        """Price a text as a caption, or return None if it cannot be one."""
        if len(text) > _MAX_CAPTION or not any(map(str.isalpha, text)):
            return None
        if any(label == text or (len(label) > 3 and label in text) for label in self.labels):
            return None
        if self.steps.is_hinted(text):
            return -0.1
        if text.endswith((":", "：")):
            return 0.1
        if element is not None and element.tag in _CAPTION_TAGS:
            return 0.4 if self.repeated else 0.9
        return 0.9 if self.repeated else None


def _forks(steps: list[DomStep]) -> list[int]:
    return [at for at, step in enumerate(steps) if step.total > 1]


def _openings(steps: list[DomStep]) -> Iterator[_Changes]:
    """Yield the ways to let one or two steps take many nodes."""
    for at in _forks(steps)[-4:]:
        yield from ({at: form} for form in steps[at].opened())
    for pair in combinations(_forks(steps)[-3:], 2):
        yield {at: next(steps[at].opened()) for at in pair}


def _from_the_end(steps: list[DomStep]) -> Iterator[_Changes]:
    for at in _forks(steps)[-2:]:
        if steps[at].nth == steps[at].total and "::" not in steps[at].test:
            yield {at: (f"{steps[at].test}[last()]", 0.7)}
