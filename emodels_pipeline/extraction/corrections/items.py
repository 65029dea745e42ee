"""A page's result as items with flat columns, which is how people see and correct it.

A row of a list is treated as a small page of its own, so that everything else here need not know about lists.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from itertools import takewhile
from typing import Any, NamedTuple, Self, TypeAlias, cast

from lxml.html import HtmlElement, tostring

from emodels_pipeline.document import Document, Evidence, Page, Proof, Result
from emodels_pipeline.document.align import Slice
from emodels_pipeline.document.nested import mapped
from emodels_pipeline.document.nodes import path_of
from emodels_pipeline.document.result import evidence_in
from emodels_pipeline.extraction import Extractor
from emodels_pipeline.extraction.corrections.places import nodes_of, place_of
from emodels_pipeline.extraction.proofs import text_slice
from emodels_pipeline.extraction.tables import list_field
from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.page_types.page_type import Steps, value_at
from emodels_pipeline.store.corrections import CorrectedItem, Correction, SavedCopy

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
_LOW_CONFIDENCE = 0.5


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
    def of(cls, extractor: Extractor, keys: Keys) -> Self:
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


class ItemRow(NamedTuple):
    """An item as its table shows it. `disputes` says who disagrees about a field, or about "" if it may be any."""

    key: str
    url: str
    page_url: str
    site: str
    values: Mapping[str, Any]
    confidences: Mapping[str, float] = {}
    read_by: Mapping[str, str] = {}
    disputes: Mapping[str, str] = {}


def field_names(rows: Iterable[ItemRow]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row.values))


def fill_rates(rows: Sequence[ItemRow]) -> dict[str, float]:
    filled = Counter(name for row in rows for name, value in row.values.items() if value not in (None, "", []))
    return {name: filled[name] / len(rows) for name in field_names(rows)}


def filled_fields(rows: Sequence[ItemRow]) -> list[str]:
    return [name for name, rate in fill_rates(rows).items() if rate]


class Replacement(NamedTuple):
    """A value, and how to get its proof in the item's own document. That costs the page's markdown, so it waits."""

    value: Any
    prove: Callable[[], Proof] = lambda: None


class PageItems:
    """The items that an extractor read on one page."""

    def __init__(self, document: Document, result: Result, columns: Columns) -> None:
        self.document, self.result, self.columns = document, result, columns
        self.items: list[PageItem] = []
        seen: Counter[str] = Counter()
        for index, key in enumerate(columns.keys(result)):
            # Two rows may link to one page.
            distinct = f"{key} {seen[key]}" if seen[key] else key
            self.items.append(PageItem(self, distinct, index if columns.rows else None))
            seen[key] += 1

    def with_cells(self, cells: Mapping[tuple["PageItem", str], Replacement]) -> Result:
        """Return the result with some of its items' columns replaced."""
        if not cells:
            return self.result
        values = deepcopy(self.result.item)
        for (item, name), cell in cells.items():
            self.columns.put(values, item.row, name, self.columns.as_stored(name, cell.value))

        def evidence() -> dict[str, Proof]:
            proofs = deepcopy(self.result.evidence)
            for (item, name), cell in cells.items():
                self.columns.put(proofs, item.row, name, mapped(cell.prove(), item.on_page))
            return {name: proof for name, proof in proofs.items() if proof}

        return Result(self.result.url, values, evidence)

    @cached_property
    def row_elements(self) -> list[list[HtmlElement]]:
        """For each row, the siblings that make it up. A row with no visible value has none."""
        document, proofs = self.document, self.result.evidence
        shown = [nodes_of(document, value_at(proofs, self.columns.way_to(item.row))) for item in self.items]
        firsts = [nodes[0] for nodes in shown if nodes]
        tops = [_row_top(document, nodes[0], firsts) if nodes else None for nodes in shown]
        starts = {top for top in tops if top is not None}
        rows = [[] if top is None else _up_to_next(top, starts) for top in tops]
        # The last row of a list has no next one to end it, and a heading or an advert may follow any other.
        length = min(map(len, filter(None, rows)), default=0)
        return [row[:length] for row in rows]


class PageItem:
    """One item of a page. `row` is its index if the page is a list."""

    def __init__(self, page: PageItems, key: str, row: int | None) -> None:
        self.page, self.key, self.row = page, key, row

    def value(self, name: str) -> Any:
        """Return the extractor's value, with a number or a truth value as text."""
        value = self.page.columns.part_of(self.page.result.item, name, self.row)
        return json.dumps(value) if isinstance(value, int | float) else value

    def proof(self, name: str) -> Proof:
        """Return the extractor's evidence, which points into the whole page."""
        return cast(Proof, self.page.columns.part_of(self.page.result.evidence, name, self.row))

    def place(self, name: str) -> str:
        return place_of(self.page.document, self.proof(name))

    def is_guess(self, name: str) -> bool:
        return any(evidence.confidence < _LOW_CONFIDENCE for evidence in evidence_in(self.proof(name)))

    def correction(self, name: str, value: Any, seen: Any, picked: Slice | None = None) -> Correction:
        """Return a person's value, with what it says of the extractor's."""
        if not (was := self.value(name)):
            return Correction(field=name, value=value, seen=seen, picked=picked)
        others = tuple(other for other in self.page.columns.types if other != name and self.value(other) == was)
        read = {"was": was, "was_at": self.place(name), "was_also": others, "was_unsure": self.is_guess(name)}
        return Correction(field=name, value=value, seen=seen, picked=picked, **read)

    def corrected(self, corrections: list[Correction]) -> CorrectedItem:
        part = None if self.row is None else SavedCopy.of(self.document.page)
        return CorrectedItem(key=self.key, row=self.row, part=part, corrections=corrections)

    @cached_property
    def document(self) -> Document:
        """The page or, for a row, a page that has nothing else."""
        whole = self.page.document
        if self.row is None:
            return whole
        html = "".join(tostring(element, encoding="unicode") for element in self._elements)
        language = escape(whole.locale)
        return Document(Page.from_html(f'<html lang="{language}"><body>{html}', whole.url, whole.page.site))

    @cached_property
    def extent(self) -> tuple[int, int]:
        """The slice of the page's visible text that is this item's own."""
        whole = self.page.document
        if self.row is None:
            return 0, len(whole.text)
        start = whole.nodes[whole.nodes_in(self._elements[0]).start].offset if self._elements else 0
        return start, start + len(self.document.text)

    def on_page(self, evidence: Evidence) -> Evidence:
        """Turn evidence in the item's own document into evidence in the whole page."""
        whole = self.page.document
        if self.row is None:
            return evidence
        if shown := text_slice(self.document, evidence):
            span = whole.span(self.extent[0] + shown[0], self.extent[0] + shown[1])
            return replace(evidence, text=whole.markdown[slice(*span)], start=span.start, end=span.end)
        within = re.sub(r"^/html/body/[^/]+", "", evidence.path or "")
        return replace(evidence, start=None, end=None, path=path_of(self._elements[0]) + within)

    @property
    def _elements(self) -> list[HtmlElement]:
        return self.page.row_elements[self.row or 0]


def _row_top(document: Document, node: int, firsts: Sequence[int]) -> HtmlElement:
    """Return the largest element around a row's first node that holds no other row's."""
    top = document.nodes[node].element
    for parent in top.iterancestors():
        under = document.nodes_in(parent)
        if parent.tag in ("body", "html") or any(other != node and other in under for other in firsts):
            break
        top = parent
    return top


def _up_to_next(top: HtmlElement, starts: set[HtmlElement]) -> list[HtmlElement]:
    return [top, *takewhile(lambda sibling: sibling not in starts, top.itersiblings("*"))]
