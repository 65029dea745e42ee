"""A page's main list, wherever it was found, as columns of values."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple, Protocol

from emodels_pipeline.document.mention import Mention
from emodels_pipeline.fields.field import name_as_words
from emodels_pipeline.metrics import words

# The values that rows of many lists have. `date_text` is the date as it is shown, which may be "2 days ago".
RowRole = Literal[
    "name", "url", "price", "old_price", "image", "date", "date_text", "author", "text", "summary", "rating"
]


class Reading(NamedTuple):
    """What one row has in one column: a value, or several of one kind, such as its tags."""

    mentions: list[Mention]
    confidence: float


# By the number of the row. A row may have none.
Readings = dict[int, Reading]


class Column(NamedTuple):
    """`caption` is the name that the page gives it, if any.

    `hints` has the words of its elements' classes, and `wider_hints` those of their parent too.
    """

    name: str
    readings: Readings
    caption: str = ""
    hints: str = ""
    wider_hints: str = ""

    def texts(self) -> list[str]:
        return [str(reading.mentions[0].value) for reading in self.readings.values()]


class Listing(Protocol):
    size: int
    confidence: float
    # Whether the columns are a table's own, and so complete without the roles.
    has_headers: bool
    are_posts: bool

    def role(self, role: RowRole) -> Readings: ...

    @property
    def columns(self) -> list[Column]:
        """All that the rows show, in order. Some of it has a role too."""
        ...


def distinctly_named(columns: Iterable[Column], taken: Iterable[str] = ()) -> list[Column]:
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
