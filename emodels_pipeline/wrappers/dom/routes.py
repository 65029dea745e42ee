"""The XPaths that lead to a place: from a caption, from an element that its attributes name, or from the top."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, cast

from lxml.html import HtmlElement

from emodels_pipeline.document import Document
from emodels_pipeline.document.nodes import JsonPart, Node, element_of, is_attribute, lineage, visible_nodes
from emodels_pipeline.document.structured import Datum
from emodels_pipeline.fields.locator import PageTexts
from emodels_pipeline.metrics import words
from emodels_pipeline.wrappers.dom.json_paths import json_routes
from emodels_pipeline.wrappers.dom.places import DomPlace, DomSample
from emodels_pipeline.wrappers.dom.rules import Basis, is_numeric

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")
_UNWRITABLE = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_XPATH_SPACE = re.compile(r"[ \t\r\n]+")  # To XPath, a no-break space is no space.
_TEXT = "text()[normalize-space()]"
_MAX_ROUTES = 40  # For each basis.
_MAX_ANCHORS = 5
_MAX_STEPS = 40
_MAX_CAPTION = 60
_CAPTION_REACH = 4
_MAX_CAPTION_STEPS = 7
_INLINE_CAPTION = re.compile(r"[^\W\d_][^\d:：|,;.()]{0,30}?\s?[:：#]$|[^\W\d_]{2,}$")
_NAMING_COSTS = {"itemprop": 0.0, "property": 0.0, "id": 0.2, "name": 0.3, "class": 0.4, "rel": 0.6, "itemtype": 0.6}
# The attributes that may say what their element is, rather than hold data or code.
_NAMING = re.compile(r"(?!on|(?:alt|content|datetime|href|src|srcset|title|value)$)[a-z_][\w.-]*", re.ASCII)


class DomRoute(NamedTuple):
    cost: float
    select: str
    basis: Basis


class _Step(NamedTuple):
    """One step of a path. Its `others` are forms of it that count from the end or, for a list, take many nodes."""

    text: str
    cost: float = 0.1
    is_counted: bool = False
    others: Sequence["_Step"] = ()


def most_proposed(proposals: Iterable[Iterable[DomRoute]]) -> list[DomRoute]:
    """Given each sample's routes, return for each basis those that most samples propose, then the cheapest."""
    by_sample = [{route.select: route for route in sorted(routes, reverse=True)} for routes in proposals]
    votes = Counter(select for own in by_sample for select in own)
    # A step that needs no index on one page may have rivals on another, so the dearer view is the truer.
    dearest = {route.select: route for route in sorted(route for own in by_sample for route in own.values())}
    taken: Counter[str] = Counter()
    kept = []
    for route in sorted(dearest.values(), key=lambda route: (-votes[route.select], route)):
        taken[route.basis] += 1
        kept += [route] if taken[route.basis] <= _MAX_ROUTES else []
    return kept


class DomRouter:
    """Finds routes to one value or to `many`, in a sample's scope. Its labels cannot be captions or name elements.

    If the sample is not `alone`, the others will tell captions from data, so any text may be tried as one.
    """

    def __init__(self, sample: DomSample, field: str, *, many: bool, alone: bool) -> None:
        self.document, self.row, self.data = sample.scope.document, sample.scope.row, sample.scope.data
        self.labels, self.many, self.alone = sample.labels[:50], many, alone
        self.hints = [word for word in words(field) if len(word) > 2]
        self.search = "//" if self.row is None else ".//"

    def routes(self, place: DomPlace) -> Iterator[DomRoute]:
        holder, cost, shown = place
        if isinstance(holder, JsonPart):
            paths = json_routes(holder, self.data, self._is_hinted, many=self.many)
            yield from (DomRoute(cost + price, path, "script") for path, price in paths)
        elif isinstance(holder, Datum):
            yield DomRoute(cost + 0.3, holder.key, "json-ld")
        else:
            whole = self._line(holder)
            line = whole[-_MAX_STEPS:]
            steps = [*map(self._step_to, line)]
            yield from self._from_top(line[0], steps[1:], cost) if len(whole) <= _MAX_STEPS else ()
            yield from self._from_anchors(line, steps, cost) if self.row in (None, whole[0]) else ()
            yield from self._from_inline_caption(holder, shown[0], cost) if shown else ()
            yield from self._from_captions(line, steps, cost)

    def _line(self, node: Node) -> list[Node]:
        """Return the nodes on the way down to a node, from the root or from the row or one of its siblings."""
        line: list[Node] = [*reversed(lineage(element_of(node))), *([node] if isinstance(node, str) else [])]
        return line if self.row is None else line[len(lineage(self.row)) - 1 :]

    def _from_top(self, top: Node, steps: list[_Step], cost: float) -> Iterator[DomRoute]:
        if self.row is None:
            yield from self._along("/html", steps, "position", cost + 0.6)
        elif top is self.row:
            yield from self._along(".", steps, "tag", cost + 0.3)
        elif not is_attribute(top):
            yield from self._along("", [self._step_between(self.row, top), *steps], "tag", cost + 0.8)

    def _from_anchors(self, line: list[Node], steps: list[_Step], cost: float) -> Iterator[DomRoute]:
        elements = {depth: node for depth, node in enumerate(line) if not isinstance(node, str)}
        named = ((depth, self._tests(element)) for depth, element in elements.items() if element is not self.row)
        anchors, leaf = [(depth, tests) for depth, tests in named if tests][-_MAX_ANCHORS:], max(elements)
        for depth, tests in anchors:
            for price, test in tests:
                basis: Basis = "attribute" if "[" in test else "tag"
                yield from self._along(self.search + test, steps[depth + 1 :], basis, cost + price)
            price, outer = tests[0]
            inner = [(at, *tests[0]) for at, tests in anchors[-2:] if at > depth]
            for at, extra, test in [*inner, *([(leaf, 0.7, _test_of(line[leaf]))] if leaf > depth + 1 else [])]:
                head = f"{self.search}{outer}//{test}"
                yield from self._along(head, steps[at + 1 :], "attribute", cost + max(price, extra) + 0.35)

    def _along(self, head: str, steps: list[_Step], basis: Basis, cost: float) -> Iterator[DomRoute]:
        """Yield the routes that take some steps from a start, with one of the last few in another form."""
        forks = [at for at, step in enumerate(steps) if step.others][-4 if self.many else -2 :]
        ways = [steps, *([*steps[:at], other, *steps[at + 1 :]] for at in forks for other in steps[at].others)]
        for way in ways:
            select = "/".join(filter(None, [head, *(step.text for step in way)]))
            is_counted = basis != "caption" and any(step.is_counted for step in way)
            yield DomRoute(cost + sum(step.cost for step in way), select, "position" if is_counted else basis)

    def _from_captions(self, line: list[Node], steps: list[_Step], cost: float) -> Iterator[DomRoute]:
        """Yield the routes from each of the few texts before a node."""
        node, strings = line[-1], self.document.derived(PageTexts).strings
        if element_of(node).tag in ("meta", "script", "title", "link"):
            return
        own = visible_nodes(self.document, node) or self.document.nodes_in(element_of(node))
        within = strings if self.row is None else self.document.nodes_in(self.row)
        for skipped, index in enumerate(range(own.start - 1, own.start - 1 - _CAPTION_REACH, -1)):
            if index not in within or (caption := strings.get(index)) is None:
                continue
            price = self._caption_cost(self.document.nodes[index].text)
            text = _literal(_XPATH_SPACE.sub(" ", caption).strip(" "))
            way = self._line(caption)[-_MAX_STEPS:]
            fork = next((at for at, pair in enumerate(zip(way, line, strict=False)) if pair[0] is not pair[1]), 0)
            if price is None or not text or not fork or is_attribute(line[fork]):
                continue
            head, climb, price = self.search + _test_of(element_of(caption)), len(way) - 1 - fork, cost + price
            if caption.is_text and climb:
                head, climb = f"{head}[normalize-space(text())={text}]", climb - 1
            else:
                head += f"/text()[normalize-space()={text}]"
            onward = [self._step_between(way[fork], line[fork]), *steps[fork + 1 :]]
            if climb + len(onward) <= _MAX_CAPTION_STEPS:
                # Stepping to the nearest sibling is what makes it a caption, not a count that could be off.
                detour = 0.35 * skipped + 0.15 * climb - 0.3
                yield from self._along(head + "/.." * climb, onward, "caption", price + detour)
                if not (skipped or self.many or is_attribute(node)) and self.row is None and isinstance(node, str):
                    yield DomRoute(price + 0.5, f"{head}/following::{_TEXT}[1]", "caption")

    def _from_inline_caption(self, node: Node, start: int, cost: float) -> Iterator[DomRoute]:
        """Yield the routes to a node whose own text has a caption, as in `Price: 4`."""
        opening = self.document.text_slice(visible_nodes(self.document, node))[0]
        before = self.document.text[opening:start].rstrip(" \n$€£¥")
        match = _INLINE_CAPTION.search(before, max(len(before) - _MAX_CAPTION, 0))
        if match and (price := self._caption_cost(match[0])) is not None and (text := _literal(match[0])):
            head = self.search + _test_of(element_of(node))
            if isinstance(node, str):
                yield DomRoute(cost + price, f"{head}/text()[contains(., {text})]", "caption")
            elif match.start() == 0:
                yield DomRoute(cost + price + 0.2, f"{head}[starts-with(normalize-space(), {text})]", "caption")

    def _caption_cost(self, text: str) -> float | None:
        """Price a text as a caption, or return None if it cannot be one."""
        if len(text) > _MAX_CAPTION or not any(map(str.isalpha, text)) or text in self.labels or self._has_label(text):
            return None
        if self._is_hinted(text):
            return -0.1
        if text.endswith((":", "：")):
            return 0.1
        return None if self.alone else 0.9

    def _has_label(self, text: str) -> bool:
        return any(label in text for label in self.labels if len(label) > 3)

    def _is_hinted(self, text: str) -> bool:
        """Tell whether a short text has a word of the field's name."""
        return len(text) <= 40 and any(hint in text.casefold() for hint in self.hints)

    def _tests(self, element: HtmlElement) -> list[tuple[float, str]]:
        """Return the tests that may single out an element after their costs, cheapest first."""
        tag, tests = _test_of(element), []
        if tag not in ("html", "body", "head"):
            tests.append((0.3 if tag in ("h1", "title") else 1.2, tag))
        for name, value in element.items():
            if _NAMING.fullmatch(name) and 0 < len(value) <= 80:
                tests += ((cost, f"{tag}[{test}]") for cost, test in self._attribute_tests(name, value))
        return sorted(tests, key=lambda test: test[0])[:4]

    def _attribute_tests(self, name: str, value: str) -> Iterator[tuple[float, str]]:
        base = _NAMING_COSTS.get(name, 0.6 if name.startswith("data-") else 1.1)
        for index, part in enumerate(value.split()[:4] if name == "class" else [value]):
            if self._has_label(part) or not _literal(part):
                continue
            cost = base + 0.5 * bool(re.search(r"\d\d", part)) - 0.4 * self._is_hinted(part) + 0.01 * index * self.many
            # One of many may come to have a class more, such as `job--featured`. Its first says what it is.
            if name == "class" and (self.many or part != value):
                yield cost, f"contains(concat(' ', normalize-space(@class), ' '), {_literal(f' {part} ')})"
            else:
                yield cost, f"@{name}={_literal(part)}"

    def _step_to(self, node: Node) -> _Step:
        if isinstance(node, str) and node.is_attribute:
            return _Step(f"@{_name_test(node.attrname or '')}")
        if isinstance(node, str) and not self.many and len(element_of(node)) == 0 and is_numeric(node):
            return _Step("/text()")  # At any depth, so that a new tag around a number does not hide it.
        alike = self._siblings(node, _test_of(node))
        return self._nth("", node, alike[_identity(node)] + 1, len(alike))

    def _step_between(self, start: Node, goal: Node) -> _Step:
        places = self._siblings(goal, f"*|{_TEXT}")
        here, there = places[_identity(start)], places[_identity(goal)]
        passed = range(min(here, there) + 1, max(here, there))
        nth = 1 + sum(places[other] in passed for other in self._siblings(goal, _test_of(goal)))
        # The total is never 1, so that the step is always written with its index.
        return self._nth("following-sibling::" if here < there else "preceding-sibling::", goal, nth, nth + 1)

    def _siblings(self, node: Node, test: str) -> dict[object, int]:
        parent = element_of(node) if isinstance(node, str) else node.getparent()
        return {_identity(node): 0} if parent is None else self.document.derived(_indexes, parent, test)

    def _nth(self, axis: str, node: Node, nth: int, total: int) -> _Step:
        """Return the step to a node, which is the `nth` of `total` like it along an axis."""
        test, others = axis + _test_of(node), list[_Step]()
        if self.many and total > 1:
            others += _Step(test.replace(_TEXT, "text()"), 0.3), *(_Step(axis + own) for own in self._named(node)[:1])
            others += _Step(f"{test}[position()>1]", 0.8), _Step(f"{test}[position()<last()]", 0.9)
        elif nth == total > 1:
            others.append(_Step(f"{test}[last()]", 0.7, True))
        if nth == 1 and isinstance(node, str):
            return _Step(f"{test}[1]" if axis else "text()", others=others)
        cost = 0.4 if nth == 1 else 0.65 + 0.02 * min(nth, 10)
        return _Step(f"{test}[{nth}]", cost, True, others) if total > 1 else _Step(test)

    def _named(self, node: Node) -> list[str]:
        """Return the tests of an element's attributes, and then of its first child."""
        if isinstance(node, str):
            return []
        holding = (f"{_test_of(node)}[{_test_of(child)}]" for child in islice(node.iterchildren("*"), 1))
        return [*(test for _, test in self._tests(node) if "[" in test), *holding]


def _name_test(name: str) -> str:
    """Return the test for a tag or an attribute. XPath cannot name one such as `fb:like` directly."""
    if _NAME.fullmatch(name):
        return name
    return f"*[name()={quoted}]" if (quoted := _literal(name)) else "*"


def _literal(text: str) -> str | None:
    """Return a text in quotes, or None if XPath has no way to write it."""
    if _UNWRITABLE.search(text) or ('"' in text and "'" in text):
        return None
    return f"'{text}'" if "'" not in text else f'"{text}"'


def _test_of(node: Node) -> str:
    return _TEXT if isinstance(node, str) else _name_test(str(node.tag))


def _indexes(_: Document, parent: HtmlElement, test: str) -> dict[object, int]:
    return {_identity(node): index for index, node in enumerate(cast("list[Node]", parent.xpath(test)))}


def _identity(node: Node) -> object:
    """lxml makes a new string each time that a text is selected."""
    return (node.getparent(), node.is_tail) if isinstance(node, str) else node
