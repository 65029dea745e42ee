"""A page's result as rows of a target's table: one row, or one for each record of a list."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from emodels_pipeline.config.settings import TargetSettings
from emodels_pipeline.crawling.urls import clean_url
from emodels_pipeline.document import Result
from emodels_pipeline.document.result import name_in
from emodels_pipeline.errors import unknown
from emodels_pipeline.extraction import Extractor, write_results
from emodels_pipeline.extraction.corrections.items import Columns
from emodels_pipeline.extraction.tables import for_products
from emodels_pipeline.extraction.writers import is_table
from emodels_pipeline.store.extracted import StoredItem
from emodels_pipeline.store.records import digest_of
from emodels_pipeline.store.target_pages import result_of

# Ends the key of a row that has its link and its name in common with another.
SIBLING_MARK = "#~"

_CHANGING = re.compile(r"price|cost|offers|availability|stock|probability", re.IGNORECASE)
# These say how the item was reached or read, or are items of their own.
_ABOUT_THE_PAGE = frozenset(("url", "canonicalUrl", "probability", "breadcrumbs", "variants"))
# A card may cut a long name short.
_COMPARED_NAME = 20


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

    def aliases(self) -> list[str]:
        """Return its keys for when other rows have its link: by its name, its lasting values, and all its values."""
        lasting = {name: value for name, value in self.item.items() if not _CHANGING.search(name)}
        siblings = [f"{self.url}{SIBLING_MARK}{digest_of(values)[:12]}" for values in (lasting, self.item)]
        return [f"{self.url}#{digest_of(self.name)[:12]}", *siblings]


class DistinctRows:
    """Drops the rows that a list has had before. Rows that only share a link are kept, as a shirt's sizes are."""

    def __init__(self) -> None:
        self.keys: set[str] = set()
        self._linked: dict[str, list[dict[str, Any]]] = {}

    def of(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Yield the new ones among the rows of one page."""
        rows = list({(row.key, digest_of(row.item)): row for row in reversed(list(rows))}.values())[::-1]
        namesakes = Counter((row.key, row.name) for row in rows)
        for row in rows:
            keys = [row.key] if row.key != row.url else self._keys_for(row, namesakes[row.key, row.name] > 1)
            if key := next((key for key in keys if key not in self.keys), None):
                self.keys.add(key)
                yield row if key == row.key else row._replace(key=key, url=key)

    def _keys_for(self, row: Row, has_siblings: bool) -> list[str]:
        """Return the keys that a linked row could go by, or none if it is a copy of an earlier one."""
        known, values = self._linked.setdefault(row.url, []), _short_values(row.item)
        namesakes = [other for other in known if (name_in(other) or "")[:_COMPARED_NAME] in (row.name, "")]
        if any(other == values if has_siblings else _is_copy(other, values) for other in namesakes):
            return []
        known.append(values)
        return row.aliases()[1:] if has_siblings or namesakes else [row.key, *row.aliases()]


def _short_values(item: dict[str, Any]) -> dict[str, Any]:
    return {name: str(value)[: 3 * _COMPARED_NAME] for name, value in item.items() if value}


def _is_copy(first: dict[str, Any], second: dict[str, Any]) -> bool:
    """Another list may show other columns, cut a text short or count the minutes since, but not name another town."""
    pairs = [sorted((first[name], second[name]), key=len) for name in first.keys() & second.keys()]
    words = [pair for pair in pairs if not re.search(r"[\d/]", "".join(pair))]
    return first.keys() != second.keys() or all(long.startswith(short.rstrip(".… ")) for short, long in words)


class Rows:
    """How one target's results make rows. `field` holds a page's records, if the target is read as lists.

    If it `is_open`, the crawl finds the columns, and may not have yet.
    """

    def __init__(self, extractor: Extractor, target: TargetSettings, *, is_open: bool = False) -> None:
        self._extractor, self._key = extractor, target.key
        self._start = target.url and clean_url(target.url)
        self._table = extractor.table(flat=True)
        self.field = extractor.rows_key
        self.has_variants = is_open or "variants" in extractor.fields
        self.columns = Columns.of(extractor, self._keys)
        known = (*self._table.fields, *extractor.fields)
        if self._key and self._table.fields and not is_open and self._key not in known:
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
            row |= {"url": link} if link else {}
            # A row moves from page to page, so one with no link goes by the list's first.
            rows.append(Row(key, link or f"{self._start or url}#{key}", row, proof, index))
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
        cells = dict.fromkeys(self._table.fields) | cells
        return {name: cell for name, cell in cells.items() if name not in _ABOUT_THE_PAGE}

    def write(
        self, items: Iterable[StoredItem], path: Path | None, columns: Iterable[str] = (), variants: bool = False
    ) -> None:
        """Write a line for each item, as `emodels extract` does for a page, or a flat table."""
        table = self._table
        if self.field and "url" not in table.fields:
            # A post has no link, but a corrected copy of the table needs a way to name it.
            table = replace(table, fields=("url", *table.fields), flatten=self._with_url)
        write_results(self._results(items, is_table(path)), path, for_products(table, tuple(columns), variants))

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
