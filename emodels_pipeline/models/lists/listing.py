"""A page's main list, wherever it was found, as columns of values."""

import re
from abc import ABC, abstractmethod
from typing import Literal, NamedTuple

from emodels_pipeline.document import Document
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.urls import NOT_A_LOCATION, base_url
from emodels_pipeline.fields.field import Field, name_as_words
from emodels_pipeline.fields.registry import TYPES
from emodels_pipeline.metrics import words

# The values that rows of many lists have. `date_text` is the date as it is shown, which may be "2 days ago".
RowRole = Literal[
    "name", "url", "price", "old_price", "image", "date", "date_text", "author", "text", "summary", "rating"
]


class RowValue(NamedTuple):
    """What one row has in one column: a value, or several of one kind, such as its tags."""

    mentions: list[Mention]
    confidence: float


# By the number of the row. A row may have none.
ColumnValues = dict[int, RowValue]


class ListColumn(NamedTuple):
    """`caption` is the name that the page gives it, if any.

    `hints` has the words of its elements' classes, and `wider_hints` those of their parent too.
    """

    name: str
    by_row: ColumnValues
    caption: str = ""
    hints: str = ""
    wider_hints: str = ""


class FoundList(ABC):
    # Whether the columns are a table's own, and so complete without the roles.
    has_headers = False
    # Posts have a text and an author, and no name, link or price of their own.
    are_posts = False

    def __init__(self, document: Document, size: int, confidence: float) -> None:
        self.document, self.size, self.confidence = document, size, confidence
        self._by_role: dict[RowRole, ColumnValues] = {}

    def role(self, role: RowRole) -> ColumnValues:
        if role not in self._by_role:
            self._by_role[role] = self._values_of(role)
        return self._by_role[role]

    @abstractmethod
    def _values_of(self, role: RowRole) -> ColumnValues: ...

    @abstractmethod
    def content(self, row: int) -> str:
        """Return all that a row says, to tell it from the others."""

    @property
    @abstractmethod
    def columns(self) -> list[ListColumn]:
        """All that the rows show, in order. Some of it has a role too."""


def name_parts(name: str) -> list[str]:
    """Return the words of a field's name or a header: `oldPrice` and `Old price` give the same."""
    return words(name_as_words(name))


def field_value(document: Document, field: Field, mention: Mention) -> str | None:
    """Return a mention as a field formats it, or None if it is no valid value."""
    text, base, locale = str(mention.text or mention.value), document.derived(base_url), document.locale
    if not field.normalised and not field.pattern and not field.categories:
        return text
    # An amount's value was read from all its pieces, which its text alone may not tell apart.
    if field.kind in ("price", "number") and (mention.value != text or not mention.place):
        return field.normalise_stated(mention.value, base, locale)
    if value := field.normalise(text, base, locale):
        return None if field.kind == "url" and NOT_A_LOCATION.match(value) else value
    inner = field.pattern or (field.kind in TYPES and TYPES[field.kind].pattern)
    match = re.search(inner, text) if inner else None
    return match and field.normalise(match[0], base, locale)
