"""A page's main list, wherever it was found, as columns of values."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple, Protocol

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


class FoundList(Protocol):
    document: Document
    size: int
    confidence: float
    # Whether the columns are a table's own, and so complete without the roles.
    has_headers: bool
    are_posts: bool

    def role(self, role: RowRole) -> ColumnValues: ...

    def content(self, row: int) -> str:
        """Return all that a row says, to tell it from the others."""
        ...

    @property
    def columns(self) -> list[ListColumn]:
        """All that the rows show, in order. Some of it has a role too."""
        ...


def distinctly_named(columns: Iterable[ListColumn], taken: Iterable[str] = ()) -> list[ListColumn]:
    """Number the columns that share a name, in any letter case: `text`, `text_2`."""
    used, counts = {name.casefold() for name in taken}, Counter[str]()
    named = []
    for column in columns:
        name = column.name
        while name.casefold() in used:
            counts[column.name] += 1
            name = f"{column.name}_{counts[column.name] + 1}"
        used.add(name.casefold())
        named.append(column._replace(name=name))
    return named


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


def valid_share(document: Document, field: Field, column: ColumnValues) -> float:
    return sum(bool(field_value(document, field, value.mentions[0])) for value in column.values()) / (len(column) or 1)
