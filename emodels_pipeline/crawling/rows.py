"""A page's result as rows of a target's table: one row, or one for each record of a list."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from emodels_pipeline.config.targets import TargetSettings
from emodels_pipeline.crawling.urls import clean_url
from emodels_pipeline.document import Result
from emodels_pipeline.errors import unknown
from emodels_pipeline.extraction import Extractor, write_results
from emodels_pipeline.extraction.corrections.columns import Columns
from emodels_pipeline.extraction.writers import is_table
from emodels_pipeline.store.extracted import StoredItem
from emodels_pipeline.store.records import digest_of
from emodels_pipeline.store.visit import result_of

# These say how the item was reached or read, and not what it is.
_ABOUT_THE_PAGE = frozenset(("url", "canonicalUrl", "probability", "breadcrumbs"))
_IDENTIFIERS = ("gtin", "ean", "isbn", "sku")
_NAMES = ("name", "title", "headline")
# A card may cut a long name short.
_COMPARED_NAME = 20


def name_in(values: dict[str, Any]) -> str | None:
    return next((str(values[field]) for field in _NAMES if values.get(field)), None)


def has_identifier(values: dict[str, Any]) -> bool:
    return any(values.get(field) for field in _IDENTIFIERS)


def same_state(first: dict[str, Any], second: dict[str, Any]) -> bool:
    """A page type's probability moves with any change to the page."""
    return first | {"probability": None} == second | {"probability": None}


class Row(NamedTuple):
    """An item, and its evidence as JSON. `key` tells it from the target's other items, and `place` from its page's."""

    key: str
    url: str
    item: dict[str, Any]
    evidence: dict[str, Any]
    place: int = 0

    @property
    def name(self) -> str:
        return (name_in(self.item) or digest_of(self.item))[:_COMPARED_NAME]

    def told_apart(self) -> "Row":
        """Return the row as it is known if another has its link."""
        url = f"{self.url}#{digest_of(self.name)[:12]}"
        return self._replace(key=url, url=url)


class DistinctRows:
    """Drops the rows that other pages of a list have had. Two posts that link to one author are both kept."""

    def __init__(self) -> None:
        self._names: dict[str, int] = {}

    def of(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            name = hash(row.name)
            if row.key == row.url and self._names.get(row.key, name) != name:
                row = row.told_apart()
            if row.key not in self._names:
                self._names[row.key] = name
                yield row


class Rows:
    """How one target's results make rows. `field` holds a page's records, if the target is read as lists."""

    def __init__(self, extractor: Extractor, target: TargetSettings) -> None:
        self._extractor, self._key = extractor, target.key
        self._start = target.url and clean_url(target.url)
        self._table = extractor.table(flat=True)
        self.field = extractor.rows_key
        self.columns = Columns.of(extractor, self._keys)
        if self._key and self._table.fields and self._key not in (*self._table.fields, *extractor.fields):
            raise unknown("key field", self._key, self._table.fields)

    def split(self, url: str, item: dict[str, Any], evidence: dict[str, Any]) -> list[Row]:
        """Return the rows of the page at `url`. A record also gets the fields that its whole page has."""
        if self.field is None:
            return [Row(self.own_key(item) or url, url, item, evidence)]
        shared = [name for name in self._extractor.types if name in item and name not in (self.field, "next")]
        proofs = evidence.get(self.field) or []
        rows = []
        for index, record in enumerate(item.get(self.field) or ()):
            proof = (proofs[index] if index < len(proofs) else None) or {}
            row = record | {name: item[name] for name in shared if name not in record}
            proof |= {name: evidence[name] for name in shared if name not in record and name in evidence}
            link = clean_url(record["url"]) if isinstance(record.get("url"), str) else None
            key = self.own_key(row) or link or digest_of(record)[:12]
            # A row moves from page to page, so one with no link goes by the list's first.
            rows.append(
                Row(key, link or f"{self._start or url}#{key}", row | ({"url": link} if link else {}), proof, index)
            )
        return rows

    def _keys(self, result: Result) -> list[str]:
        rows = self.split(result.url, result.item, {})
        distinct = {row.place: row.key for row in DistinctRows().of(rows)}
        return [distinct.get(row.place, row.key) for row in rows]

    def own_key(self, item: dict[str, Any]) -> str | None:
        """Return the value of the target's `key` field."""
        value = self._key and (item.get(self._key) or self.values(item).get(self._key))
        return str(value) if value else None

    def values(self, item: dict[str, Any]) -> dict[str, Any]:
        """Return a row's plain columns, with the names that they have in a table."""
        assert self._table.flatten
        cells = next(iter(self._table.flatten({self.field: [item]} if self.field else item)), {})
        return dict.fromkeys(name for name in self._table.fields if name not in _ABOUT_THE_PAGE) | {
            name: cell for name, cell in cells.items() if name not in _ABOUT_THE_PAGE
        }

    def write(self, items: Iterable[StoredItem], path: Path | None, columns: Iterable[str] = ()) -> None:
        """Write a line for each item, as `emodels extract` does for a page, or a flat table."""
        table = self._table
        if self.field and "url" not in table.fields:
            # A post has no link, but a corrected copy of the table needs a way to name it.
            table = replace(table, fields=("url", *table.fields), flatten=self._with_url)
        write_results(self._results(items, is_table(path)), path, replace(table, picked=tuple(columns)))

    def _with_url(self, item: dict[str, Any]) -> list[dict[str, Any]]:
        assert self.field
        assert self._table.flatten
        rows = zip(item[self.field], self._table.flatten(item), strict=True)
        return [{"url": record["url"]} | cells for record, cells in rows]

    def _results(self, items: Iterable[StoredItem], in_table: bool) -> Iterator[Result]:
        for item in items:
            if self.field and in_table:
                yield Result(item.page_url, {self.field: [item.item | {"url": item.url}]})
            else:
                yield result_of(item.url, item.item, item.evidence)
