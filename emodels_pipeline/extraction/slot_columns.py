"""Which of a template's slots are worth a column, and what each is called."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import fmean, median
from typing import Any, TypeAlias

from lxml.html import HtmlElement

from emodels_pipeline.document import Document
from emodels_pipeline.document.dates import parse_date
from emodels_pipeline.document.vocabulary import hints
from emodels_pipeline.extraction.outline import OutlineText, outline_of
from emodels_pipeline.extraction.slots import SHORTEST_PROSE, Alignment, Cells, Slot, caption_key, texts_in
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.money import PRICE
from emodels_pipeline.metrics import answer_key

_AS_PRICE = Field("price", normalised=True)
_PATTERNS = {
    "price": PRICE,
    "email": re.compile(r"\S+@\S+\.\w+"),
    "website": re.compile(r"(?:https?://|www\.)\S+"),
    "phone": re.compile(r"(?=(?:\D*\d){8})[+(]?\d[\d ()/-]*[ /-]\d+"),
}
_LAYOUT_WORDS = re.compile(r"\b(?:col|row|container|wrapper|inner|left|right|center|text|content|item|field|\w\w?)\b")
_SELDOM, _MOSTLY, _NEARLY_ALL = 0.2, 0.8, 0.9
_SHORT_TEXT = 40
# An item's own values are within so many texts of its heading.
_BEFORE_HEADING, AFTER_HEADING = 10, 40

_Found: TypeAlias = Mapping[Document, Sequence[OutlineText]]
PageValues: TypeAlias = Mapping[Document, Mapping[str, Any]]


@dataclass(frozen=True)
class SlotColumn:
    """`fill` is the share of the pages that had a value when the column was found."""

    slot: Slot
    field: Field
    fill: float


def name_columns(
    slots: Iterable[tuple[Slot, _Found]], known: PageValues, former: Mapping[str, SlotColumn]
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


def own_slots(
    alignment: Alignment, pages: Mapping[Document, Cells], headings: Mapping[Document, OutlineText], known: PageValues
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
    return -_BEFORE_HEADING <= median(distances or [0]) <= AFTER_HEADING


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
