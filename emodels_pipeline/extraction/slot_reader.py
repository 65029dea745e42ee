"""Reading a site with no fields named: each slot of its items' template is a column."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from statistics import fmean, median
from typing import Any, Self, TypeAlias

from lxml.html import HtmlElement

from emodels_pipeline.document import Document, Result
from emodels_pipeline.document.dates import parse_date
from emodels_pipeline.document.error_page import is_error_page
from emodels_pipeline.document.vocabulary import hints
from emodels_pipeline.extraction.batch import Batch, Outcome, Reader, Reading
from emodels_pipeline.extraction.outline import OutlineText, Parts, outline_of
from emodels_pipeline.extraction.slots import SHORTEST_PROSE, Alignment, Cells, Slot, caption_key, read_slots, texts_in
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.money import PRICE
from emodels_pipeline.metrics import answer_key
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

_AS_PRICE = Field("price", normalised=True)
_PATTERNS = {
    "price": PRICE,
    "email": re.compile(r"\S+@\S+\.\w+"),
    "website": re.compile(r"(?:https?://|www\.)\S+"),
    "phone": re.compile(r"(?=(?:\D*\d){8})[+(]?\d[\d ()/-]*[ /-]\d+"),
}
_LAYOUT_WORDS = re.compile(r"\b(?:col|row|container|wrapper|inner|left|right|center|text|content|item|field|\w\w?)\b")
_SELDOM, _MOSTLY, _NEARLY_ALL = 0.2, 0.8, 0.9
_BEFORE_HEADING, _AFTER_HEADING, _SHORT_TEXT = 10, 40, 40

_Found: TypeAlias = Mapping[Document, Sequence[OutlineText]]
_Items: TypeAlias = Mapping[Document, Mapping[str, Any]]


@dataclass(frozen=True)
class SlotColumn:
    """`fill` is the share of the pages that had a value when the column was found."""

    slot: Slot
    field: Field
    fill: float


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
        columns = _columns(_own_slots(alignment, pages, headings, known), known, self.columns)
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
    return any(PRICE.fullmatch(text.text.rpartition(": ")[2]) for text in texts[start : start + _AFTER_HEADING])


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


def _is_telling(role: str, items: _Items) -> bool:
    """An offer may change any day. One name for all the items is the site's own."""
    return role in _OFFER or len({str(item[role]) for item in items.values() if role in item}) > (role == "name")


def _page_type_of(documents: Sequence[Document]) -> str | None:
    for name, telling in {"product": "price", "article": "datePublished"}.items():
        page_type = PAGE_TYPES[name]
        rows = [row for one in spread(documents, _TYPED_PAGES) for row in page_type.flat(page_type.read(one).item)]
        if fmean(row["probability"] * bool(row[telling]) for row in rows) >= _LIKELY_TYPE:
            return name
    return None


def _columns(
    slots: Iterable[tuple[Slot, _Found]], known: _Items, former: Mapping[str, SlotColumn]
) -> dict[str, SlotColumn]:
    """Give a column to each slot that says something new, beside the pages' `known` items. `former` names stay."""
    names, roles = {column.slot: name for name, column in former.items()}, list(next(iter(known.values())))
    said = {name: {page: _key(str(item[name])) for page, item in known.items()} for name in roles}
    columns: dict[str, SlotColumn] = {}
    for slot, found in slots:
        keys, kind = {page: _key(_joined(texts)) for page, texts in found.items()}, _kind(found)
        shares = {name: fmean(keys[page] == other.get(page) for page in keys) for name, other in said.items()}
        twin, fill = max(shares, key=shares.__getitem__), len(found) / len(known)
        if shares[twin] >= (_MOSTLY if kind or slot.caption else 1):
            # A caption that leads to the code on most pages does so too where a page alone cannot tell.
            if slot.caption and twin in ("sku", "brand"):
                columns.setdefault(twin, SlotColumn(slot, Field(), fill))
            continue
        # Before links, "In" or "By" says less than where those lead.
        is_vague = re.fullmatch("[a-z]{1,2}", slot.caption) and next(iter(found.values()))[0].link is not None
        caption = "" if is_vague else slot.caption
        wanted = names.get(slot) or caption or ("description" if slot.is_prose else kind or _name(found))
        wanted += "_text" * (wanted in roles and wanted != "text")
        others = {*said, "variants", "url", *(name for other, name in names.items() if other != slot)}
        name = next(name for name in (wanted, *(f"{wanted}_{n}" for n in range(2, 999))) if name not in others)
        field = _AS_PRICE if name == "price" else Field(is_list=not slot.is_prose and _is_list(found))
        columns[name], said[name] = SlotColumn(slot, field, fill), keys
    return columns


def _own_slots(
    alignment: Alignment, pages: Mapping[Document, Cells], headings: Mapping[Document, OutlineText], known: _Items
) -> Iterator[tuple[Slot, _Found]]:
    """Yield the slots that hold a value of the item, and are no piece of its prose or of an earlier slot."""
    bodies = {page: " ".join(f"{item.get('description')} {item.get('text')}".split()) for page, item in known.items()}
    prose = {text.element for cells in pages.values() for slot in cells if slot.is_prose for text in cells[slot]}
    prose.update(heading.element for heading in headings.values())
    taken: set[HtmlElement] = set()
    for slot in sorted(alignment.slots([*pages.values()]), key=lambda one: (not one.caption, one.position is not None)):
        found = {page: texts for page, cells in pages.items() if (texts := texts_in(cells, slot))}
        firsts, sizes = {page: texts[0] for page, texts in found.items()}, Counter(map(len, found.values()))
        is_single = slot.position is None and sizes[1] >= _NEARLY_ALL * len(pages)
        is_long = median(len(text.text) for text in firsts.values()) >= SHORTEST_PROSE
        is_fact = 2 * len(found) >= len(pages) if slot.caption else is_single and not (is_long or slot.is_prose)
        in_body = fmean(text.text in bodies[page] for page, text in firsts.items()) > 0.5
        in_prose, is_taken = (fmean(text.element in one for text in firsts.values()) > 0.5 for one in (prose, taken))
        if not is_fact and (in_body or (in_prose and not slot.is_prose)):
            continue
        # A line of a block that has a column gets its own only if it is of a kind, as an address's phone is.
        if is_taken and not (slot.is_prose or (slot.position is not None and _kind(found))):
            continue
        is_placed = slot.caption or slot.is_prose or is_single or _is_near(firsts, headings)
        if is_placed and _is_items_own(alignment, slot, found, {item["name"] for item in known.values()}):
            yield slot, found
            # A block of a fixed size is a record, whose lines are values too.
            if not slot.is_prose and slot.position is None and (len(sizes) > 1 or 1 in sizes):
                taken.update(text.element for texts in found.values() for text in texts)


def _is_items_own(alignment: Alignment, slot: Slot, found: _Found, names: Container[str]) -> bool:
    """Tell a value of the item from a menu, a form's hint, links to other items, or a section under its heading."""
    first = next(iter(found.values()))
    if len({text.text for texts in found.values() for text in texts}) <= len(first):
        is_control = first[0].element.xpath("ancestor-or-self::*[self::a or self::form or self::nav or self::footer]")
        return bool(slot.caption) and len(first) == 1 and not is_control and first[0].part not in alignment.frame
    if fmean(any(text.link is not None and text.text in names for text in texts) for texts in found.values()) > _SELDOM:
        return False
    return not slot.caption or median(len({text.part for text in texts}) for texts in found.values()) <= 2


def _is_near(texts: Mapping[Document, OutlineText], headings: Mapping[Document, OutlineText]) -> bool:
    distances = []
    for page in islice((page for page in texts if page in headings), 5):
        elements = [text.element for text in outline_of(page).texts]
        distances.append(elements.index(texts[page].element) - elements.index(headings[page].element))
    return -_BEFORE_HEADING <= median(distances or [0]) <= _AFTER_HEADING


def _is_list(found: _Found) -> bool:
    """A value may be split by its tags now and then. But links that are built alike are several values."""
    links = (Counter(text.part for text in texts if text.link is not None) for texts in found.values())
    is_split = fmean(len(texts) > 1 for texts in found.values()) > _SELDOM
    return is_split or any(max(parts.values(), default=0) > 1 for parts in links)


def _joined(texts: Sequence[OutlineText]) -> str:
    return " ".join(text.text for text in texts)


def _key(text: str) -> object:
    """Return what the spellings of a value share."""
    day = parse_date(text) if len(text) <= _SHORT_TEXT else None
    return str(day)[:10] if day else answer_key(_AS_PRICE.normalise(text) or text if PRICE.fullmatch(text) else text)


def _kind(found: _Found) -> str:
    texts = list(map(_joined, found.values()))
    shares = {"date": fmean(len(text) <= _SHORT_TEXT and bool(parse_date(text)) for text in texts)}
    shares |= {name: fmean(bool(pattern.fullmatch(text)) for text in texts) for name, pattern in _PATTERNS.items()}
    return next((name for name, share in shares.items() if share >= _MOSTLY), "")


def _name(found: _Found) -> str:
    """Name a slot by a word that all its values have, by the folder that they link to, or by the page's classes."""
    names: Counter[str] = Counter()
    for text, *_ in found.values():
        words = re.findall(r"[^\W\d_]{3,}", text.text) if len(text.text) <= _SHORT_TEXT else []
        folders = [] if text.link is None else text.link.get("href", "").rstrip("/").split("/")[-2:-1]
        around = (one for one in (text.element, text.element.getparent()) if one is not None)
        classes = [" ".join(_LAYOUT_WORDS.sub("", hints(element)).split()[-2:]) for element in around]
        echoed = [name for name in classes if set(name.split()) & set(map(str.lower, words))]
        likely = [*echoed, *reversed(words), *filter(str.isalpha, folders), *classes]
        names.update(dict.fromkeys(map(caption_key, likely), 1))
    return next((name for name, count in names.items() if name and count >= _NEARLY_ALL * len(found)), "text")
