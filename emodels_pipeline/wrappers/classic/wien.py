"""WIEN's six classes of wrapper (Kushmerick, Weld and Doorenbos, 1997), whose delimiters are literal strings."""

from collections.abc import Iterator
from itertools import count, islice
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from emodels_pipeline.document import Document
from emodels_pipeline.errors import UsageError
from emodels_pipeline.wrappers.classic.assembly import NO_LIST, assemble, check_columns
from emodels_pipeline.wrappers.contract import Found, Rules, source_of
from emodels_pipeline.wrappers.shapes import Column, Shape, WrapperPart, column_name, quoted

WienClass: TypeAlias = Literal["lr", "hlrt", "oclr", "hoclrt", "n-lr", "n-hlrt"]


class Attribute(WrapperPart):
    column: Column
    left: Annotated[str, Field(min_length=1)]
    right: Annotated[str, Field(min_length=1)]


class _Finder:
    """`str.find` for a scan that only moves forwards, which never searches the same stretch twice."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.missing = len(source) + 1
        self._next: dict[str, int] = {}

    def __call__(self, text: str, start: int) -> int:
        if (found := self._next.get(text, -1)) < start:
            found = self.source.find(text, start)
            found = self._next[text] = self.missing if found < 0 else found
        return found


class WienRules(Rules):
    """Left and right delimiters for each attribute. The class says which of the other four there are."""

    kind: WienClass
    attributes: Annotated[tuple[Attribute, ...], Field(min_length=1)]
    head: str = ""
    tail: str = ""
    open: str = ""
    close: str = ""

    def scan(self, source: str, *, many: bool) -> Iterator[tuple[int, int, int]]:
        """Yield each value's attribute, start and end."""
        find = _Finder(source)
        values = (self._nested if self.kind.startswith("n-") else self._tuples)(find, find(self.head, 0))
        return values if many else islice(values, len(self.attributes))

    def _ends_before(self, find: _Finder, position: int, start: int) -> bool:
        return start == find.missing or (bool(self.tail) and find(self.tail, position) <= start)

    def _tuples(self, find: _Finder, position: int) -> Iterator[tuple[int, int, int]]:
        while not self._ends_before(find, position, opening := find(self.open or self.attributes[0].left, position)):
            position, values = opening, []
            for index, attribute in enumerate(self.attributes):
                start = find(attribute.left, position) + len(attribute.left)
                if (position := find(attribute.right, start)) >= find.missing:
                    return
                values.append((index, start, position))
            yield from values
            position = find(self.close, position)

    def _nested(self, find: _Finder, position: int) -> Iterator[tuple[int, int, int]]:
        index = -1
        while True:
            reachable = self.attributes[: index + 2]
            opening, _, index = min((find(one.left, position), -len(one.left), at) for at, one in enumerate(reachable))
            if self._ends_before(find, position, opening):
                return
            start = opening + len(reachable[index].left)
            if (position := find(reachable[index].right, start)) >= find.missing:
                return
            yield index, start, position

    def read(self, document: Document, shape: Shape) -> Found:
        columns = [attribute.column for attribute in self.attributes]
        opens = [_opened_list(columns, index, shape) for index in range(len(columns))]
        values = self.scan(document.derived(source_of), many=shape.has_list)
        return assemble(document, ((columns[index], opens[index], start, end) for index, start, end in values), shape)

    def describe(self, name: str) -> Iterator[str]:
        bounds = {"head": self.head, "tail": self.tail, "open": self.open, "close": self.close}
        yield from (f"  {role} {quoted(text)}" for role, text in bounds.items() if text)
        for one in self.attributes:
            yield f"  {column_name(name, one.column)} between {quoted(one.left)} and {quoted(one.right)}"

    def check(self, shape: Shape) -> None:
        check_columns((attribute.column for attribute in self.attributes), shape.columns())


def _opened_list(columns: list[Column], index: int, shape: Shape) -> int:
    """Return the depth of the outermost list whose elements begin with an attribute."""
    column = columns[index]
    for depth in range(len(column)):
        if shape.at(column[:depth]).is_list and all(other[:depth] != column[:depth] for other in columns[:index]):
            return depth
    return NO_LIST


def pages_needed(attributes: int, tuples_per_page: float, *, error: float = 0.1, risk: float = 0.1) -> int:
    """Return WIEN's PAC bound: with so many pages, an HLRT wrapper errs by over `error` with a chance under `risk`."""
    if not (0.0001 <= error < 1 and 1e-12 <= risk < 1 and attributes >= 1 and tuples_per_page >= 1):
        raise UsageError(
            "The bound needs an error from 0.0001 and a risk from 1e-12, both under 1, "
            "and at least one attribute and one tuple a page."
        )

    def all_seen(samples: float, delimiters: int) -> float:
        return float(max(1 - 2 * (1 - error / 2) ** samples, 0) ** delimiters)

    return next(n for n in count(1) if all_seen(n * tuples_per_page, 2 * attributes) * all_seen(n, 2) > 1 - risk)
