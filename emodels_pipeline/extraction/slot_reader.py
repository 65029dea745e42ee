"""Reading a site with no fields named: each slot of its items' template is a column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Self

from emodels_pipeline.document import Document, Result
from emodels_pipeline.document.error_page import is_error_page
from emodels_pipeline.extraction.batch import Batch, Outcome, Reader, Reading
from emodels_pipeline.extraction.outline import OutlineText, Parts, outline_of
from emodels_pipeline.extraction.slot_columns import AFTER_HEADING, PageValues, SlotColumn, name_columns, own_slots
from emodels_pipeline.extraction.slots import Alignment, read_slots, texts_in
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.money import PRICE
from emodels_pipeline.models.page_types import PAGE_TYPES
from emodels_pipeline.models.page_types.page_type import value_at
from emodels_pipeline.wrappers.contract import spread

SAMPLE_PAGES = 40

# A sale moves a price to another slot, and a byline is a sentence. So a page type reads these columns, from its own.
_OFFER = ("price", "currency", "regularPrice", "availability")
_OF_A_PRODUCT = ("name", *_OFFER, "sku", "gtin", "brand", "description")
_ROLES = {
    "product": {name: name for name in _OF_A_PRODUCT} | {"image": "mainImage"},
    "article": {"name": "headline", "author": "author", "date": "datePublished", "text": "articleBody"},
}
_ROLE_TYPES = {"price": "price", "regularPrice": "price", "availability": "availability", "image": "image"}
_TYPED_PAGES, _LIKELY_TYPE = 6, 0.35
_LOST_FILL = 0.4
_CONFIDENCE = 0.8


@dataclass(frozen=True)
class SlotTable:
    """A site's columns. With none yet, a page's item is just its `name`.

    `page_type` is what the items look like, and reads the `roles`. `captions` are all that have been met, whether or
    not they made a column.
    """

    alignment: Alignment = field(default_factory=Alignment)
    columns: Mapping[str, SlotColumn] = field(default_factory=dict)
    page_type: str | None = None
    roles: tuple[str, ...] = ()
    captions: frozenset[str] = frozenset()

    def updated(self, documents: Sequence[Document], frame: Parts) -> Self:
        """Return the table for some pages of items. It is this one, unless values are lost or a caption is new."""
        alignment = Alignment.of(documents, frame)
        pages = {document: alignment.cells(document) for document in documents}
        captions = self.captions | {slot.caption for slot in alignment.slots(list(pages.values()))}
        if captions == self.captions and self._still_fits(documents):
            return self
        page_type = self.page_type or _page_type_of(documents)
        items = {document: _typed_result(page_type, document).item for document in documents}
        roles = [name for name in _ROLES.get(page_type or "", ()) if name in self.roles or _is_telling(name, items)]
        headings = {page: heading for page in documents if (heading := alignment.heading(page))}
        known = {page: {role: item.get(role) for role in ("name", *roles)} for page, item in items.items()}
        for page, heading in headings.items():
            known[page]["name"] = ("name" in roles and known[page]["name"]) or heading.text
        columns = name_columns(own_slots(alignment, pages, headings, known), known, self.columns)
        return type(self)(alignment, columns, page_type, tuple(roles), captions)

    def _still_fits(self, documents: Sequence[Document]) -> bool:
        pages = list(map(self.alignment.cells, documents))
        fills = ((fmean(bool(texts_in(cells, one.slot)) for cells in pages), one.fill) for one in self.columns.values())
        return bool(self.alignment.constants) and all(now >= before - _LOST_FILL for now, before in fills)


class SlotReader(Reader):
    """Reads each page by a `SlotTable`."""

    def __init__(self, table: SlotTable) -> None:
        self._table = table
        roles = {name: Field(_ROLE_TYPES.get(name, "text"), normalised=name in _ROLE_TYPES) for name in table.roles}
        self.types = {"name": Field(), **roles, **{name: column.field for name, column in table.columns.items()}}
        self.fields = tuple(self.types)

    def read_pages(self, batch: Batch) -> Outcome:
        readings = []
        for document in batch.documents:
            result = Result(document.url) if is_error_page(document) else self.result(document)
            is_item = len(result.evidence) >= min(len(self.fields), 2)
            readings.append(Reading(result, document.page.site, "slots", is_item))
        return Outcome(readings)

    def result(self, document: Document) -> Result:
        table = self._table
        cells, heading = table.alignment.cells(document) if table.columns else {}, table.alignment.heading(document)
        texts = {name: (column.field, texts_in(cells, column.slot)) for name, column in table.columns.items()}
        read = read_slots(document, {"name": (Field(), [heading] if heading else []), **texts}, _CONFIDENCE, "wrapper")
        typed = _typed_result(table.page_type, document)
        # A role that no page of the sample had is still given where it is found.
        own = [name for name in typed.item if name in table.roles or name not in read.item]
        item = dict.fromkeys(self.fields) | read.item | {name: typed.item[name] for name in own}
        proofs = read.evidence | {name: typed.evidence.get(name) for name in own}
        return Result(document.url, item, {name: proof for name, proof in proofs.items() if proof})


def shows_price(document: Document, texts: Sequence[OutlineText]) -> bool:
    """Tell whether some texts of a page have a price soon after its heading."""
    start = texts.index(heading) if (heading := outline_of(document).heading(texts)) else 0
    return any(PRICE.fullmatch(text.text.rpartition(": ")[2]) for text in texts[start : start + AFTER_HEADING])


def _typed_result(name: str | None, document: Document) -> Result:
    """Return the roles that a page type finds on a page, with its `variants`."""
    if name is None:
        return Result(document.url)
    page_type, typed = PAGE_TYPES[name], PAGE_TYPES[name].read(document)
    (row,) = page_type.flat(typed.item)
    found = {role: own for role, own in _ROLES[name].items() if row[own]}
    item = {role: row[own] for role, own in found.items()}
    item |= {"variants": typed.item["variants"]} if "variants" in typed.item else {}
    return Result(document.url, item, {role: value_at(typed.evidence, page_type.paths[found[role]]) for role in found})


def _is_telling(role: str, items: PageValues) -> bool:
    """An offer may change any day. One name for all the items is the site's own."""
    return role in _OFFER or len({str(item[role]) for item in items.values() if role in item}) > (role == "name")


def _page_type_of(documents: Sequence[Document]) -> str | None:
    for name, telling in {"product": "price", "article": "datePublished"}.items():
        page_type = PAGE_TYPES[name]
        rows = [row for one in spread(documents, _TYPED_PAGES) for row in page_type.flat(page_type.read(one).item)]
        if fmean(row["probability"] * bool(row[telling]) for row in rows) >= _LIKELY_TYPE:
            return name
    return None
