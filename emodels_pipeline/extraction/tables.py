"""A result as rows of a table: one as it is, or flat, with plain columns and a row for each record."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

from emodels_pipeline.document import Result
from emodels_pipeline.errors import UsageError, unknown
from emodels_pipeline.extraction.slots import caption_key
from emodels_pipeline.fields.field import Field
from emodels_pipeline.sources.rows import FIELD_PREFIX, RESERVED_COLUMNS
from emodels_pipeline.terminal import json_line

Row: TypeAlias = dict[str, Any]
Flatten: TypeAlias = Callable[[dict[str, Any]], list[Row]]

PAGE_URL = "page_url"

_OF_ONE_VARIANT = ("regularPrice", "sku", "mpn", "gtin")


def list_field(types: Mapping[str, Field]) -> str | None:
    """Return the field whose records are a page's rows, if there is one."""
    return next((name for name, field in types.items() if field.kind == "records" and field.is_list), None)


def flat_table(types: Mapping[str, Field], picked: tuple[str, ...] = ()) -> "Table":
    """Return the table that has a row for each record of a page's list, or else one for the page."""
    rows_field = list_field(types)
    flatten = partial(_flat_rows, types=types, rows_field=rows_field)
    # The columns are those of a page on which nothing was found, but for one empty record.
    (empty,) = flatten({rows_field: [{}]} if rows_field else {})
    is_list, row_types = rows_field is not None, dict(types[rows_field].fields if rows_field else ())
    return Table(tuple(empty), flatten, is_list, is_list and not row_types, picked, {**types, **row_types})


def for_products(table: "Table", picked: tuple[str, ...], variants: bool) -> "Table":
    """Return a flat table of the `picked` columns, which may be specifications, and a row for each variant."""
    captions = [name for name in picked if name not in (*table.columns(), "variant")]
    if table.is_list or not (table.flatten and "regularPrice" in table.fields and (captions or variants)):
        if variants:
            raise UsageError("--variants needs a table of products. Use --page-type product.")
        return replace(table, picked=picked)
    flatten = partial(_product_rows, flatten=table.flatten, captions=captions, variants=variants)
    fields = (table.fields[0], *["variant"] * variants, *table.fields[1:])
    return replace(table, fields=fields, flatten=flatten, is_open=True, picked=picked)


def _product_rows(item: Row, flatten: Flatten, captions: Sequence[str], variants: bool) -> list[Row]:
    (row,) = flatten(item)
    row.pop("variants", None)
    pairs = ((pair["name"], pair.get("value")) for pair in item.get("additionalProperty", ()))
    stated = {caption_key(name): value for name, value in (*row.items(), *pairs)}
    row |= {caption: stated[caption_key(caption)] for caption in captions if caption_key(caption) in stated}
    shared = row | dict.fromkeys(row.keys() & _OF_ONE_VARIANT)
    return [
        shared | {name: cell for name, cell in one.items() if name in row and name != "name"} | {"variant": one["name"]}
        for one in item.get("variants", ())
        if variants
    ] or [row]


def _flat_rows(item: Mapping[str, Any], types: Mapping[str, Field], rows_field: str | None) -> list[Row]:
    if rows_field is None:
        return [_cells(item, types)]
    # The way to the next page is not part of any record.
    shared = {name: field for name, field in types.items() if name not in (rows_field, "next")}
    page = _cells({name: item.get(name) for name in shared}, shared)
    rows = [_cells(record, dict(types[rows_field].fields)) for record in item.get(rows_field) or ()]
    return [row | {f"page.{name}" if name in row else name: cell for name, cell in page.items()} for row in rows]


def _cells(record: Mapping[str, Any], types: Mapping[str, Field], prefix: str = "") -> Row:
    """Return a record's values, with those of a record inside it under names such as `seller.name`."""
    row: Row = {}
    for name in dict.fromkeys([*types, *record]):
        field, value = types.get(name, Field()), record.get(name)
        if field.fields and not field.is_list:
            row |= _cells(value or {}, dict(field.fields), f"{prefix}{name}.")
        else:
            row[prefix + name] = value
    return row


@dataclass(frozen=True)
class Table:
    """`fields` are the cells that are known in advance; an `is_open` table may turn out to have more.

    A row's `url` is its page's, unless it `is_list`: then it is the record's own link, and `page_url` is the page's.
    `picked` columns replace all the others. `types` has those of the fields that have one.
    """

    fields: tuple[str, ...] = ()
    flatten: Flatten | None = None
    is_list: bool = False
    is_open: bool = False
    picked: tuple[str, ...] = ()
    types: Mapping[str, Field] = dataclasses.field(default_factory=dict)
    has_evidence: bool = False

    def __post_init__(self) -> None:
        if len(set(self.picked)) < len(self.picked):
            raise UsageError("--columns names a column twice.")
        for name in () if self.is_open else self.picked:
            if name not in self.columns():
                raise unknown("column", name, self.columns())

    def rows(self, result: Result) -> list[Row]:
        """Return a page's rows, by column. A page that failed has one, with its `error`."""
        page = {PAGE_URL if self.is_list else "url": result.url}
        if result.error is not None:
            return [page | {"error": result.error}] if "error" in (self.picked or self.columns()) else []
        if self.has_evidence:
            page["evidence"] = json_line(result.as_json()["evidence"])
        rows = self.flatten(result.item) if self.flatten else [{name: result.item.get(name) for name in self.fields}]
        return [page | {self._column(name): cell for name, cell in row.items()} for row in rows]

    def columns(self, seen: Sequence[str] = ()) -> list[str]:
        """Return the header if none are picked, given the columns that were `seen` in the rows."""
        first, last = ([], [PAGE_URL, "error"]) if self.is_list else (["url"], ["error"])
        cells = [*map(self._column, self.fields), *seen, *["evidence"] * self.has_evidence]
        return list(dict.fromkeys([*first, *(name for name in cells if name not in last), *last]))

    def _column(self, field: str) -> str:
        if self.is_list and field == "url":
            return field
        is_reserved = field.lower() in RESERVED_COLUMNS or (self.is_list and field == PAGE_URL)
        return FIELD_PREFIX + field if is_reserved else field
