"""Which of a list's columns are returned, and under what names: all that the rows show, or a schema's fields."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import NamedTuple, cast

from emodels_pipeline.document.mention import Mention
from emodels_pipeline.fields.date import PUBLISHED
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.names import TITLE
from emodels_pipeline.fields.person import AUTHOR
from emodels_pipeline.fields.price import FORMER_PRICE, PRICE
from emodels_pipeline.models.lists.listing import ColumnValues, FoundList, ListColumn, RowRole, field_value, name_parts

# The names that ask for each role, as words.
_ROLE_NAMES: dict[RowRole, str] = {
    "name": TITLE.names,
    "url": r"(?:(?:product|item|article|detail|page|job) )?(?:url|link|href)",
    "price": PRICE.names,
    "old_price": FORMER_PRICE.names,
    "image": r"(?:main )?(?:image|img|picture|photo|thumbnail)(?: url)?",
    "date": PUBLISHED.names,
    "date_text": r"date (?:text|raw)",
    "author": rf"{AUTHOR.names}|user(?: ?name)?|poster|reviewer",
    "text": r"text|body|content|message|post|comment|review(?: body| text)?",
    "summary": r"summary|description|excerpt|snippet|teaser",
    "rating": r"(?:review |star )?rating(?: value)?|stars",
}
_LINK, _PRICE, _DAY = (Field(kind, normalised=True) for kind in ("url", "price", "date"))
_ROLE_FIELDS = {"url": _LINK, "image": _LINK, "price": _PRICE, "old_price": _PRICE, "date": _DAY}
_ROLES_OF_POSTS: tuple[RowRole, ...] = ("author", "date", "text")
_ROLES_OF_ITEMS: tuple[RowRole, ...] = ("name", "url", "price", "old_price", "image", "date", "author")


class FieldColumn(NamedTuple):
    field: Field
    by_row: ColumnValues


def role_of(name: str, field: Field) -> RowRole | None:
    said = " ".join(name_parts(name)), field.description.lower()
    return next((role for text in said for role, names in _ROLE_NAMES.items() if re.fullmatch(names, text)), None)


def every_column(listing: FoundList) -> dict[str, FieldColumn]:
    """Return the roles that the rows have, and then the rest of what they show."""
    if listing.has_headers:
        return _table_columns(listing)
    picked = _role_columns(listing, _ROLES_OF_POSTS if listing.are_posts else _ROLES_OF_ITEMS)
    given = [column.by_row for column in picked.values()]
    if "date" in picked:
        given.append(listing.role("date_text"))
        if _valid_share(listing, _DAY, picked["date"].by_row) < 1:
            picked["date"] = FieldColumn(Field(), given[-1])
    rest = (column._replace(by_row=not_given(column.by_row, given)) for column in listing.columns)
    return picked | _distinctly_named((column for column in rest if column.by_row), picked)


def _role_columns(listing: FoundList, roles: Iterable[RowRole]) -> dict[str, FieldColumn]:
    """Any row may have been reduced or priced. Other roles are real only if many of the rows have them."""
    least = {role: 1 if role in ("price", "old_price") else listing.size / 3 for role in roles}
    usual = (role for role in least if len(listing.role(role)) >= least[role])
    return {role: FieldColumn(_ROLE_FIELDS.get(role, Field()), listing.role(role)) for role in usual}


def _table_columns(listing: FoundList) -> dict[str, FieldColumn]:
    """Keep a table's own columns. One that lists other pages also has each row's `name`, `url` and `price`."""
    picked = _role_columns(listing, ("name", "url", "price")) if _role_columns(listing, ("url",)) else {}
    namesakes = {name: [column.by_row] for name, column in picked.items()}
    own = (column for column in listing.columns if not_given(column.by_row, namesakes.get(column.name.casefold(), [])))
    return picked | _distinctly_named(own, picked)


def _distinctly_named(columns: Iterable[ListColumn], taken: Iterable[str]) -> dict[str, FieldColumn]:
    """Number the columns that share a name, in any letter case: `text`, `text_2`."""
    used, counts, named = {name.casefold() for name in taken}, Counter[str](), {}
    for column in columns:
        name = column.name
        while name.casefold() in used:
            counts[column.name] += 1
            name = f"{column.name}_{counts[column.name] + 1}"
        used.add(name.casefold())
        named[name] = FieldColumn(Field(), column.by_row)
    return named


def _valid_share(listing: FoundList, field: Field, column: ColumnValues) -> float:
    valid = sum(bool(field_value(listing.document, field, value.mentions[0])) for value in column.values())
    return valid / (len(column) or 1)


def not_given(by_row: ColumnValues, given: list[ColumnValues]) -> ColumnValues:
    """Return the values that no column among the `given` has in the same row."""
    left = {}
    for row, value in by_row.items():
        others = [other[row].mentions[0] for other in given if row in other]
        mentions = [own for own in value.mentions if not any(_is_said_by(own, other) for other in others)]
        if mentions:
            left[row] = value._replace(mentions=mentions)
    return left


def _is_said_by(mention: Mention, other: Mention) -> bool:
    if not (mention.place and other.place):
        return bool(mention.value == other.value if mention.place else mention.path == other.path)
    shared = min(mention.place[1], other.place[1]) - max(mention.place[0], other.place[0])
    return 2 * shared >= len(mention.value) or mention.value == other.value


def asked_columns(listing: FoundList, fields: Mapping[str, Field]) -> dict[str, FieldColumn]:
    """Return the fields for which a header, a role, a class or a type points at one column. Others are left out."""
    picked = {}
    for name, field in fields.items():
        if role_of(name, field) in ("url", "image") and not field.normalised:
            field = _LINK
        if by_row := _by_name(listing, name, field):
            picked[name] = FieldColumn(field, by_row)
    for name, field in fields.items():
        if name not in picked and not role_of(name, field):
            given = [other.by_row for other in picked.values()]
            if by_row := _by_type(listing, field, given):
                picked[name] = FieldColumn(field, by_row)
    return picked


def _by_name(listing: FoundList, name: str, field: Field) -> ColumnValues:
    role = role_of(name, field)
    by_row = under_header(listing, name, field)
    # This role is only a guess by length, so what the page itself calls by the name comes first.
    if not by_row and role == "summary":
        by_row = _by_words(listing, name, field)
    if not by_row and role:
        by_row = listing.role(role)
    return by_row or _by_caption(listing, name, field) or _by_words(listing, name, field)


def under_header(listing: FoundList, name: str, field: Field) -> ColumnValues:
    """Return a table's column of this name, which outranks any guess."""
    return _by_caption(listing, name, field) if listing.has_headers else {}


def _by_caption(listing: FoundList, name: str, field: Field) -> ColumnValues:
    wanted = "".join(name_parts(name))
    captioned = (column for column in listing.columns if column.caption)
    by_row = _fullest(column for column in captioned if "".join(name_parts(column.caption)) == wanted)
    # The text under "Link" is no address.
    is_shown = any(value.mentions[0].place for value in by_row.values())
    return {} if is_shown and field.kind in ("url", "image") else by_row


def _by_words(listing: FoundList, name: str, field: Field) -> ColumnValues:
    """Find the column whose caption has the name's words, else whose own classes do, else whose parent's."""
    wanted = _singular_words(name)
    if field.kind in ("url", "image") or not wanted:
        return {}
    for names_of in (attrgetter("caption"), attrgetter("hints"), attrgetter("wider_hints")):
        named = (column for column in listing.columns if wanted <= _singular_words(names_of(column)))
        if by_row := _fullest(column for column in named if _valid_share(listing, field, column.by_row) > 0.5):
            return by_row
    return {}


def _singular_words(name: str) -> set[str]:
    return {word.removesuffix("s") for word in name_parts(name)}


def _by_type(listing: FoundList, field: Field, given: list[ColumnValues]) -> ColumnValues:
    """Find a field of a telling type among the values that no other field has taken."""
    if field.kind in ("price", "date", "url", "image", "person"):
        by_row = listing.role("author" if field.kind == "person" else cast(RowRole, field.kind))
        return by_row if not_given(by_row, given) == by_row else {}
    if field.kind in ("text", "number", "boolean", "category") and not field.pattern:
        return {}
    return _fullest(column for column in listing.columns if _valid_share(listing, field, column.by_row) > 0.5)


def _fullest(columns: Iterable[ListColumn]) -> ColumnValues:
    """Return the column that most rows have, with its gaps filled from the others: a sold-out row may differ."""
    by_row: ColumnValues = {}
    for column in sorted(columns, key=lambda column: -len(column.by_row)):
        by_row = column.by_row | by_row
    return by_row
