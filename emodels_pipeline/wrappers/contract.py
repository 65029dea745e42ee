"""What every kind of wrapper is given, and what it answers."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias, TypeVar

from lxml.html import HtmlElement

from emodels_pipeline.document import Document, Span, Value
from emodels_pipeline.document.nested import Address, addressed
from emodels_pipeline.document.nodes import Node, element_of
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.wrappers.shapes import Shape, WrapperPart

T = TypeVar("T")


def source_of(document: Document) -> str:
    """Return a page's HTML. The tree is built first, since that is what refuses an unreadable page."""
    document.tree  # noqa: B018
    return document.page.decode()


class Hit(NamedTuple):
    """One value, and the page's spelling of it: at `start` in a node's text or in the source, or at a `path`."""

    value: str
    text: str
    start: int
    node: Node | None = None
    path: str | None = None

    @property
    def place(self) -> HtmlElement | str | None:
        return self.path if self.node is None else element_of(self.node)


Found: TypeAlias = "Hit | list[Found] | dict[str, Found] | None"


def first_element(found: Found) -> HtmlElement | None:
    """Return the element that the first value is in, if it was read from the tree."""
    return next((element_of(hit.node) for _, hit in addressed(found) if hit.node is not None), None)


def value_of(found: Found, shape: Shape) -> Value:
    """Return the plain value, in which a record has all its keys."""
    if isinstance(found, Hit):
        return found.value
    if isinstance(found, dict):
        return {name: value_of(found.get(name), part) for name, part in shape.parts.items()}
    return [value_of(part, shape.each) for part in found or ()] if shape.is_list else None


class Rules(WrapperPart):
    """How one field is read. Each kind of wrapper has a subclass, and a function that learns it.

    That takes a field's name, its shape, and examples of which one at least has a value. It may raise `FitError`.
    """

    @abstractmethod
    def read(self, document: Document, shape: Shape) -> Found: ...

    def answers(self, document: Document, shape: Shape, found: Found) -> list[Found]:
        """Return what each independent rule says, given what `read` has `found`."""
        return [found]

    @abstractmethod
    def describe(self, name: str) -> Iterator[str]:
        """Yield the rules of the field of this name, a line each."""

    @abstractmethod
    def check(self, shape: Shape) -> None:
        """Raise ValueError unless these rules can read a value of this shape."""


@dataclass(frozen=True, eq=False)
class FieldExample:
    """One field's label on one page, which messages call `name`. The label has the field's shape and no blanks.

    If it is `partial`, a list has only some of the page's rows.
    """

    document: Document
    name: str
    label: Value
    spans: Mapping[Address, Span]
    partial: bool

    @property
    def source(self) -> str:
        return self.document.derived(source_of)


class FitError(EmodelsError):
    """No rules of one kind reproduce a field's labels, for a reason that shows on this example."""

    def __init__(self, example: FieldExample, reason: str) -> None:
        super().__init__(reason)
        self.example = example


def spread(items: Sequence[T], count: int) -> list[T]:
    """Return at most `count` items, evenly spaced from the first to the last."""
    if len(items) <= count:
        return list(items)
    return [items[index * (len(items) - 1) // (count - 1)] for index in range(count)]
