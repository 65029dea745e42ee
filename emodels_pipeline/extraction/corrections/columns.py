"""The flat columns that people see, and where each one is in an extractor's item."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

from emodels_pipeline.document import Result
from emodels_pipeline.extraction import Extractor
from emodels_pipeline.extraction.tables import list_field
from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.page_types.page_type import Steps, value_at

Keys: TypeAlias = Callable[[Result], Sequence[str]]

# The columns of page types that their models do not read, or call otherwise.
_PROTOCOL_KINDS = {
    **dict.fromkeys(("datePublished", "dateModified", "datePosted", "validThrough"), "date"),
    **dict.fromkeys(("rating", "reviewCount", "votedHelpful", "votedUnhelpful"), "number"),
    **dict.fromkeys(("upvoteCount", "downvoteCount", "replyCount"), "number"),
    "regularPrice": "price",
    "availability": "availability",
    "isVerified": "boolean",
    "mainImage": "image",
}
# The columns that are typed in a list for which no fields were named.
_OPEN_LIST_KINDS = {"price": "price", "old_price": "price", "image": "image"}
MODEL_NAMES = {"headline": "title", "datePublished": "date", "datePosted": "date_posted"}
# A key beside a column's that says the same in another way, and would contradict a correction.
_COMPANIONS = {
    "currency": "currencyCode",
    "gtin": "type",
    "author": "authorsList",
    "datePublished": "datePublishedRaw",
    "dateModified": "dateModifiedRaw",
    "description": "descriptionHtml",
    "articleBody": "articleBodyHtml",
}


def _typed(kinds: Mapping[str, str]) -> dict[str, Field]:
    return {name: Field(kind, normalised=True) for name, kind in kinds.items()}


def _page_key(result: Result) -> list[str]:
    return [result.url]


@dataclass(frozen=True)
class Columns:
    """A page type has `paths`, which lead to its columns; any other column is a key of the item.

    For lists, `rows` is the key that holds the items. `keys` returns what identifies each item of a result.
    """

    types: Mapping[str, Field] = field(default_factory=dict)
    paths: Mapping[str, Steps] = field(default_factory=dict)
    rows: str | None = None
    keys: Keys = _page_key

    @classmethod
    def of(cls, extractor: Extractor, keys: Keys = _page_key) -> Self:
        rows = list_field(extractor.types)
        types = dict(extractor.types[rows].fields if rows else extractor.types)
        if (page_type := extractor.page_type) is None:
            return cls(types or _typed(_OPEN_LIST_KINDS), {}, rows, keys)
        return cls(types | _typed(_PROTOCOL_KINDS), page_type.paths, page_type.rows, keys)

    def type_of(self, name: str) -> Field:
        return self.types.get(name) or Field()

    def way_to(self, row: int | None, name: str | None = None) -> Steps:
        """Return the steps, in a page's values or evidence, to one item or to one of its columns."""
        to_item = () if row is None or self.rows is None else (self.rows, row)
        return to_item if name is None else (*to_item, *self.paths.get(name, (name,)))

    def part_of(self, data: object, name: str, row: int | None = None) -> Any:
        """Return a column's value or proof: in one item's, or in a `row` of a page's."""
        return value_at(data, self.way_to(row, name))

    def as_stored(self, name: str, value: Any) -> Any:
        """A protocol's numbers and truth values are not text."""
        return json.loads(value) if value and self.paths and self.type_of(name).kind in ("number", "boolean") else value

    def put(self, data: dict[str, Any], row: int | None, name: str, part: object) -> None:
        """Set a column in a page's values or evidence. A protocol's item has no key for what is absent."""
        *way, key = self.way_to(row, name)
        if part is not None or not self.paths:
            _holder(data, way)[key] = part
        if self.paths and isinstance(holder := value_at(data, tuple(way)), dict):
            holder.pop(_COMPANIONS.get(name), None)
            if part is None:
                holder.pop(key, None)


def _holder(data: Any, way: Sequence[str | int]) -> Any:
    """Return the dict at the end of a way, making the lists and dicts that are missing on it."""
    for step, following in zip(way, [*way[1:], ""], strict=False):
        if isinstance(step, int):
            data.extend([None] * (step + 1 - len(data)))
        container = list if isinstance(following, int) else dict
        if not isinstance(value_at(data, (step,)), container):
            data[step] = container()
        data = data[step]
    return data
