"""Reading a site with no fields named: each slot of its items' template is a column."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Self

from emodels_pipeline.document import Document, Result, Value
from emodels_pipeline.document.dates import parse_date
from emodels_pipeline.document.error_page import is_error_page
from emodels_pipeline.document.vocabulary import hints
from emodels_pipeline.extraction.batch import Batch, Outcome, Reader, Reading
from emodels_pipeline.extraction.outline import OutlineText, Parts, outline_of
from emodels_pipeline.extraction.readers import has_item
from emodels_pipeline.extraction.slots import Alignment, Cells, Slot, text_in, texts_in
from emodels_pipeline.fields.field import Field
from emodels_pipeline.metrics import answer_key
from emodels_pipeline.models.page_types import PAGE_TYPES
from emodels_pipeline.models.page_types.page_type import value_at
from emodels_pipeline.wrappers.contract import Found, Hit, spread
from emodels_pipeline.wrappers.evidence import prove

SAMPLE_PAGES = 40

# A sale moves a price to another slot, and a byline is a sentence. So a page type reads these columns, from its own.
_ROLES = {
    "product": {
        **{
            name: name for name in ("name", "price", "currency", "regularPrice", "availability", "sku", "gtin", "brand")
        },
        "description": "description",
        "image": "mainImage",
    },
    "article": {"name": "headline", "author": "author", "date": "datePublished", "text": "articleBody"},
}
_ROLE_TYPES = {"price": "price", "regularPrice": "price", "availability": "availability", "image": "image"}
_TYPED_PAGES, _LIKELY_TYPE = 6, 0.35
_PRICE = re.compile(r"[$€£¥₹₽] ?\d[\d.,' ]*|\d[\d.,' ]*(?:[$€£¥₹₽]|zł|kr\.?|[A-Z]{3})")
_TYPES = {"price": _PRICE, "email": re.compile(r"\S+@\S+\.\w+"), "number": re.compile(r"[\d.,]+")}
_AS_TEXT, _AS_PRICE = Field(), Field("price", normalised=True)
_LAYOUT_WORDS = re.compile(r"\b(?:col|row|container|wrapper|inner|left|right|center|text|content|item|field|\w\w?)\b")
_NEAR_HEADING = 40
_SELDOM, _MOSTLY = 0.2, 0.9
_CONFIDENCE = 0.8


@dataclass(frozen=True)
class SlotColumn:
    """`fill` is the share of the pages that had a value when the column was found."""

    slot: Slot
    is_list: bool
    fill: float


@dataclass(frozen=True)
class SlotTable:
    """A site's columns. With none yet, a page's item is just its `name`. `page_type` is what the items look like.

    `captions` are all that have been met, whether or not they made a column.
    """

    alignment: Alignment = field(default_factory=Alignment)
    columns: Mapping[str, SlotColumn] = field(default_factory=dict)
    page_type: str | None = None
    captions: frozenset[str] = frozenset()

    def updated(self, documents: Sequence[Document], frame: Parts) -> Self:
        """Return the table for some pages of items. It is this one, unless values are lost or a caption is new."""
        alignment = Alignment.of(documents, frame)
        pages = list(map(alignment.cells, documents))
        page_type = self.page_type or _page_type_of(documents)
        bare = replace(self, alignment=alignment, columns={}, page_type=page_type)
        names = {column.slot: name for name, column in self.columns.items()}
        slots = alignment.slots(pages)
        if self._still_fits(documents) and self.captions.issuperset(slot.caption for slot in slots):
            return self
        known = [result.item for result in map(SlotReader(bare).result, documents)]
        columns: dict[str, SlotColumn] = {}
        for slot in _distinct(slots, pages, known):
            found = [texts for cells in pages if (texts := texts_in(cells, slot))]
            taken = {*known[0], "variants", *columns, *(name for other, name in names.items() if other != slot), "url"}
            wanted = names.get(slot) or _name(slot, found)
            name = next(name for name in (wanted, *(f"{wanted}_{n}" for n in range(2, 999))) if name not in taken)
            is_list = not slot.is_prose and fmean(len(texts) > 1 for texts in found) > _SELDOM
            columns[name] = SlotColumn(slot, is_list, len(found) / len(pages))
        return replace(bare, columns=columns, captions=self.captions | {slot.caption for slot in slots})

    def _still_fits(self, documents: Sequence[Document]) -> bool:
        pages = list(map(self.alignment.cells, documents))
        fills = ((fmean(bool(texts_in(cells, one.slot)) for cells in pages), one.fill) for one in self.columns.values())
        return bool(self.alignment.constants) and all(now >= before - 0.4 for now, before in fills)


class SlotReader(Reader):
    """Reads each page by a `SlotTable`."""

    def __init__(self, table: SlotTable) -> None:
        self._table = table
        self._roles = _ROLES.get(table.page_type or "", {})
        roles = {name: Field(_ROLE_TYPES.get(name, "text"), normalised=name in _ROLE_TYPES) for name in self._roles}
        columns = {name: Field(is_list=column.is_list) for name, column in table.columns.items()}
        self.types: Mapping[str, Field] = {"name": Field(), **roles, **columns}
        self.fields = tuple(self.types)

    def read_pages(self, batch: Batch) -> Outcome:
        readings = []
        for document in batch.documents:
            result = Result(document.url) if is_error_page(document) else self.result(document)
            is_item = has_item(dict.fromkeys(result.evidence), len(self.fields))
            readings.append(Reading(result, document.page.site, "slots", is_item))
        return Outcome(readings)

    def result(self, document: Document) -> Result:
        alignment, columns = self._table.alignment, self._table.columns
        cells, heading = alignment.cells(document) if columns else {}, alignment.heading(document)
        found: dict[str, Found] = {"name": heading and _hit([heading])}
        for name, column in columns.items():
            texts = texts_in(cells, column.slot)
            spelling = _AS_PRICE if name == "price" else _AS_TEXT
            joined = _hit(texts, " " if column.slot.is_prose else ", ", spelling)
            found[name] = ([_hit([text]) for text in texts] or None) if column.is_list else joined
        item: dict[str, Value] = dict.fromkeys(self.fields) | {name: _value(part) for name, part in found.items()}
        evidence = prove(document, found, dict.fromkeys(found, _CONFIDENCE))
        if self._table.page_type:
            page_type = PAGE_TYPES[self._table.page_type]
            typed = page_type.read(document)
            (row,) = page_type.flat(typed.item)
            for name, own in self._roles.items():
                if row[own]:
                    item[name], evidence[name] = row[own], value_at(typed.evidence, page_type.paths[own])
            item |= {"variants": typed.item["variants"]} if "variants" in typed.item else {}
        return Result(document.url, item, {name: proof for name, proof in evidence.items() if proof})


def shows_price(document: Document, texts: Sequence[OutlineText]) -> bool:
    """Tell whether some texts of a page have a price soon after its heading."""
    start = texts.index(heading) if (heading := outline_of(document).heading(texts)) else 0
    return any(_PRICE.fullmatch(text.text.rpartition(": ")[2]) for text in texts[start : start + _NEAR_HEADING])


def _hit(texts: Sequence[OutlineText], separator: str = "", spelling: Field = _AS_TEXT) -> Hit | None:
    value = spelling.normalise(separator.join(text.text for text in texts))
    return Hit(value, texts[0].text, 0, texts[0].element) if value else None


def _value(found: Found) -> Value:
    return (
        [_value(part) for part in found] if isinstance(found, list) else found.value if isinstance(found, Hit) else None
    )


def _page_type_of(documents: Sequence[Document]) -> str | None:
    for name, telling in {"product": "price", "article": "datePublished"}.items():
        page_type = PAGE_TYPES[name]
        rows = [row for one in spread(documents, _TYPED_PAGES) for row in page_type.flat(page_type.read(one).item)]
        if fmean(row["probability"] * bool(row[telling]) for row in rows) >= _LIKELY_TYPE:
            return name
    return None


def _distinct(slots: Sequence[Slot], pages: Sequence[Cells], known: Sequence[Mapping[str, Value]]) -> Iterator[Slot]:
    """Yield the slots that say something that no earlier slot, and no column of the `known` items, has said."""
    earlier = [
        [answer_key(item[name]) if item[name] else None for item in known] for name in known[0] if name != "variants"
    ]
    prose = [[text_in(cells, slot) for cells in pages] for slot in slots if slot.is_prose]
    long = [" ".join(str(item.get("description") or item.get("text") or "").split()) for item in known]
    captioned = {text.element for slot in slots if slot.caption for cells in pages for text in texts_in(cells, slot)}
    for slot in slots:
        texts = [text_in(cells, slot) for cells in pages]
        values = [
            text.partition(": ")[2] if slot.part and all(": " in one for one in texts if one) else text
            for text in texts
        ]
        keys = [
            text and answer_key(_AS_PRICE.normalise(text) or text if _PRICE.fullmatch(text) else text)
            for text in values
        ]
        filled = [index for index, text in enumerate(texts) if text]
        is_repeat = any(all(keys[index] == other[index] for index in filled) for other in earlier)
        is_scattered = slot.is_prose or slot.anchor or len(filled) < (0.5 if slot.caption else _MOSTLY) * len(pages)
        holders = [long] if slot.is_prose else [long, *prose]
        firsts = {index: texts_in(pages[index], slot)[0].text for index in filled}
        is_in_prose = is_scattered and any(fmean(firsts[at] in one[at] for at in filled) > 0.5 for one in holders)
        nodes = [text.element for index in filled for text in texts_in(pages[index], slot)]
        is_varied = len(nodes) > len(filled) or fmean(": " in texts[index] for index in filled) > 0.5
        is_mixed = not slot.caption and is_varied and fmean(node in captioned for node in nodes) > 0.5
        # In a form or a menu, a caption is followed by a hint or a link, and not by a value.
        is_fixed = len(set(texts) - {""}) == 1 and bool(
            nodes[0].xpath("ancestor::form | ancestor::nav | ancestor::footer")
        )
        if not (is_repeat or is_in_prose or is_mixed or is_fixed):
            earlier.append(keys)
            yield slot


def _name(slot: Slot, found: Sequence[Sequence[OutlineText]]) -> str:
    """Name a slot by its caption, else by the type of its values, else by what the page's own code calls it."""
    if slot.caption or slot.is_prose:
        return slot.caption or "description"
    firsts = [texts[0] for texts in found]
    tests = {"date": lambda text: len(text) <= _NEAR_HEADING and parse_date(text)} | {
        name: pattern.fullmatch for name, pattern in _TYPES.items()
    }
    kind = next((name for name, test in tests.items() if fmean(bool(test(one.text)) for one in firsts) >= _MOSTLY), "")
    around = (element for text in firsts for element in (text.element, text.element.getparent()) if element is not None)
    called = Counter(
        words for element in around if (words := "_".join(_LAYOUT_WORDS.sub("", hints(element)).split()[-2:]))
    )
    own = next((words for words, count in called.items() if count >= _MOSTLY * len(firsts)), "")
    return (own if kind in ("", "number") else "") or kind or "text"
