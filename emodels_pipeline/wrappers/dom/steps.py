"""The steps of an XPath: to a child, to a sibling, or to an element that its attributes name."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from lxml.html import HtmlElement

from emodels_pipeline.metrics import words
from emodels_pipeline.wrappers.dom.places import PageIndex
from emodels_pipeline.wrappers.dom.rules import is_numeric
from emodels_pipeline.wrappers.dom.scope import DomScope
from emodels_pipeline.wrappers.dom.xpaths import literal, name_test
from emodels_pipeline.wrappers.nodes import Node, element_of, holder_of, is_tail

TEXT = "text()[normalize-space()]"
_NAMING_COSTS = {"itemprop": 0.0, "property": 0.0, "id": 0.2, "name": 0.3, "class": 0.4, "rel": 0.6, "itemtype": 0.6}
_DATA_ATTRIBUTES = frozenset({"alt", "content", "datetime", "href", "src", "srcset", "title", "value"})


class DomStep(NamedTuple):
    """One step of a path, to the `nth` of the `total` nodes that pass `test`. `named` tests its attributes too."""

    test: str
    nth: int = 1
    total: int = 1
    named: str = ""

    def __str__(self) -> str:
        if self.test == TEXT and self.nth == 1:
            return "text()"
        return self.test if self.total == 1 else f"{self.test}[{self.nth}]"

    @property
    def is_counted(self) -> bool:
        return self.total > 1 and (self.nth > 1 or not self.test.endswith(TEXT))

    @property
    def cost(self) -> float:
        return 0.1 + (0.3 if self.nth == 1 else 0.55 + 0.02 * min(self.nth, 10)) * self.is_counted

    def opened(self) -> Iterator[tuple[str, float]]:
        """Yield the forms of this step that take many nodes."""
        yield self.test.replace(TEXT, "text()"), 0.3
        if self.named:
            yield self.named, 0.1
        yield f"{self.test}[position()>1]", 0.8
        yield f"{self.test}[position()<last()]", 0.9


class Stepper:
    """Writes steps for one field in one scope. `labels` are the values on its page, which cannot name an element."""

    def __init__(self, scope: DomScope, field: str, labels: Sequence[str], *, many: bool) -> None:
        self._scope = scope
        self._index = scope.document.derived(PageIndex)
        self._labels = labels
        self._many = many
        self.hints = [word for word in words(field) if len(word) > 2]

    def is_hinted(self, text: str) -> bool:
        """Tell whether a short text has a word of the field's name."""
        return len(text) <= 40 and any(hint in text.casefold() for hint in self.hints)

    def tests(self, element: HtmlElement) -> list[tuple[str, float]]:
        """Return the tests that may single out an element, cheapest first."""
        tag = name_test(str(element.tag))
        tests = []
        is_distinct = self._scope.row is not None or self._many or self._index.tags[element.tag] == 1 or tag == "h1"
        if is_distinct and tag not in ("html", "body", "head"):
            tests.append((tag, 0.3 if tag in ("h1", "title") else 1.2))
        for name, value in element.items():
            if _may_name(name, value):
                tests += [(f"{tag}[{test}]", cost) for test, cost in self._attribute_tests(name, value)]
        return sorted(tests, key=lambda test: test[1])[:4]

    def _attribute_tests(self, name: str, value: str) -> Iterator[tuple[str, float]]:
        base = _NAMING_COSTS.get(name, 0.6 if name.startswith("data-") else 1.1)
        for index, part in enumerate(value.split()[:4] if name == "class" else [value]):
            if any(label in part for label in self._labels if len(label) > 3):
                continue
            cost = base + 0.5 * bool(re.search(r"\d\d", part)) - 0.4 * self.is_hinted(part)
            # One of many may come to have a class more, such as `job--featured`. Its first says what it is.
            if test := _attribute_test(name, part, is_whole=part == value and not self._many):
                yield test, cost + 0.01 * index * self._many

    def step(self, node: Node) -> DomStep:
        if isinstance(node, str):
            if node.is_attribute:
                return DomStep(f"@{name_test(node.attrname or '')}")
            if not self._many and len(element_of(node)) == 0 and is_numeric(node):
                return DomStep("/text()")  # At any depth, so that a new tag around a number does not hide it.
            texts = [text for text in _children(element_of(node)) if isinstance(text, str)]
            return DomStep(TEXT, _index(texts, node) + 1, len(texts))
        if node not in self._index.positions:
            parent = node.getparent()
            alike = [node] if parent is None else [child for child in parent if child.tag == node.tag]
            self._index.positions.update((child, (index, len(alike))) for index, child in enumerate(alike, 1))
        return DomStep(name_test(str(node.tag)), *self._index.positions[node], self._named(node))

    def sibling_step(self, start: Node, goal: Node) -> DomStep:
        siblings = _children(cast(HtmlElement, element_of(start) if isinstance(start, str) else start.getparent()))
        here, there = _index(siblings, start), _index(siblings, goal)
        axis, beyond = ("following", siblings[here + 1 :]) if here < there else ("preceding", siblings[:here][::-1])
        alike = [node for node in beyond if _test_of(node) == _test_of(goal)]
        named = "" if isinstance(goal, str) else self._named(goal)
        axis += "-sibling::"
        # The total is never 1, so that the step is always written with its index.
        return DomStep(axis + _test_of(goal), _index(alike, goal) + 1, len(alike) + 1, named and axis + named)

    def _named(self, element: HtmlElement) -> str:
        if not self._many:
            return ""
        child = next((child for child in element if isinstance(child.tag, str)), None)
        holding = "" if child is None else f"{_test_of(element)}[{_test_of(child)}]"
        return next((test for test, _ in self.tests(element) if "[" in test), holding)


def _may_name(attribute: str, value: str) -> bool:
    """Tell whether an attribute may say what its element is, rather than hold data or code."""
    is_data = attribute in _DATA_ATTRIBUTES or attribute.startswith("on") or not 0 < len(value) <= 80
    return not is_data and name_test(attribute) == attribute


def _attribute_test(name: str, part: str, *, is_whole: bool) -> str | None:
    if name == "class" and not is_whole:
        token = literal(f" {part} ")
        return token and f"contains(concat(' ', normalize-space(@class), ' '), {token})"
    quoted = literal(part)
    return quoted and f"@{name}={quoted}"


def _test_of(node: Node) -> str:
    return TEXT if isinstance(node, str) else name_test(str(node.tag))


def _children(element: HtmlElement) -> list[Node]:
    return cast("list[Node]", element.xpath(f"*|{TEXT}"))


def _index(nodes: Sequence[Node], node: Node) -> int:
    """Find a node among its siblings. lxml makes a new string each time that a text is selected."""
    identity = (holder_of(node), isinstance(node, str), is_tail(node))
    return next(
        at for at, other in enumerate(nodes) if (holder_of(other), isinstance(other, str), is_tail(other)) == identity
    )
