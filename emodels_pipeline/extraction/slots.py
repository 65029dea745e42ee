"""Aligning the pages of a template. What never varies is boilerplate or a caption, and a place that does is a slot."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple, Self, TypeAlias

from lxml.html import HtmlElement

from emodels_pipeline.document import Document, Result
from emodels_pipeline.document.nodes import lineage
from emodels_pipeline.extraction.outline import HEADINGS, Outline, OutlineText, Parts, outline_of
from emodels_pipeline.extraction.proofs import signed
from emodels_pipeline.fields.field import Field
from emodels_pipeline.wrappers.contract import Found, Hit
from emodels_pipeline.wrappers.evidence import prove

_CONSTANT, _RECURRING, _USUAL = 0.85, 0.25, 0.8
_LONGEST_CAPTION = 40
SHORTEST_PROSE = 120
_MARKS = 8
_MOST_POSITIONS = 6
_FEWEST_CARDS = 3
_INLINE_CAPTION = re.compile(r"([^\W\d][^:：]{0,30}?)\s*(?:: |：)\s*(\S.*)")
_FEW_WORDS = re.compile(r"[^\W\d]\S*(?: \S+){0,3}")
_CAPTION_TAGS = frozenset(("th", "dt", "label"))
_FEWEST_OF_A_SIDE = 10
_STRESSED_TAGS = frozenset(("b", "strong", *HEADINGS[1:]))


class Slot(NamedTuple):
    """The texts after a `caption`, or else those of a `part` of the page: all of them, or those after an `anchor`.

    `position` picks one of those texts. A slot of prose has all the text under its part.
    """

    caption: str = ""
    part: int = 0
    anchor: int = 0
    position: int | None = None
    is_prose: bool = False


Cells: TypeAlias = Mapping[Slot, Sequence[OutlineText]]


def caption_key(text: str) -> str:
    """Return a caption as a column's name."""
    return "_".join(re.findall(r"[^\W_]+", text.lower()))


@dataclass(frozen=True)
class Alignment:
    """What a template's pages have in common, as hashes: `constants`, and shorter texts that are `recurring`.

    `frame` has the parts that the site's other templates have too.
    """

    constants: frozenset[int] = frozenset()
    recurring: frozenset[int] = frozenset()
    frame: Parts = frozenset()

    @classmethod
    def of(cls, documents: Sequence[Document], frame: Parts = frozenset()) -> Self:
        pages = [outline_of(document).texts for document in documents]
        placed = Counter(key for texts in pages for key in set(map(_placed, texts)))
        short = ({_hash(text.text) for text in texts if len(text.text) <= _LONGEST_CAPTION} for texts in pages)
        anywhere = Counter(key for keys in short for key in keys)
        return cls(
            frozenset(key for key, count in placed.items() if count >= max(_CONSTANT * len(pages), 2)),
            frozenset(key for key, count in anywhere.items() if count >= max(_RECURRING * len(pages), 2)),
            frame,
        )

    def is_constant(self, text: OutlineText) -> bool:
        return _placed(text) in self.constants

    def heading(self, document: Document) -> OutlineText | None:
        outline = outline_of(document)
        return outline.heading([text for text in outline.texts if not self.is_constant(text)])

    def cells(self, document: Document) -> Cells:
        """Return the texts of every slot that a page could have."""
        outline, texts = outline_of(document), self._main_texts(document)
        cells: dict[Slot, list[OutlineText]] = defaultdict(list)
        anchor = _hash("The top of the page")
        for index, text in enumerate(texts):
            if values := self._captioned(texts, index):
                cells.setdefault(Slot(caption_key(text.text)), values)
            elif inline := _INLINE_CAPTION.fullmatch(text.text):
                cells.setdefault(Slot(caption_key(inline[1])), [text._replace(text=inline[2])])
            if self.is_constant(text):
                anchor = _hash(text.text)
            elif not _is_caption(text):
                cells[Slot(part=text.part)].append(text)
                cells[Slot(part=text.part, anchor=anchor)].append(text)
        return {**cells, **dict(self._prose(outline, texts))}

    def slots(self, pages: Sequence[Cells]) -> list[Slot]:
        """Return the slots that some pages show to be the template's, with the captioned ones first."""
        counts = Counter(slot for cells in pages for slot in cells)
        captioned = [slot for slot, count in counts.items() if slot.caption and count >= min(2, len(pages))]
        placed = []
        for slot in (slot for slot, count in counts.items() if slot.part and 2 * count >= len(pages)):
            size, pages_of_size = Counter(len(cells[slot]) for cells in pages if slot in cells).most_common(1)[0]
            is_regular = pages_of_size >= _USUAL * counts[slot]
            if slot.is_prose or (is_regular and size == 1):
                placed.append(slot)
            elif slot.anchor:
                # A short block, such as an address, may have a line more or less at its end.
                sizes = [len(cells[slot]) for cells in pages if slot in cells]
                is_block = max(sizes) <= _MOST_POSITIONS and max(sizes) - min(sizes) <= 2
                count = size if is_regular and size <= _MOST_POSITIONS else min(sizes) * is_block
                positions = [*range(count), *[None] * (count < size or not is_regular)]
                placed += [slot._replace(position=position) for position in positions]
        shown = {slot: {tuple(text.text for text in texts_in(cells, slot)) for cells in pages} for slot in placed}
        return captioned + [slot for slot in placed if len(shown[slot]) > 1]

    def _main_texts(self, document: Document) -> list[OutlineText]:
        """Leave out what surrounds the template's own parts, and the cards of other items."""
        outline = outline_of(document)
        texts = [_trimmed(text) for text in outline.texts if any(map(str.isalnum, text.text))]
        heading = self.heading(document)
        own = [text for text in texts if text.part not in self.frame or text == heading]
        if own and self.frame:
            main = _common_ancestor(own[0].element, own[-1].element)
            inside = set(main.iter()).difference(self._side_columns(outline, heading))
            texts = [text for text in texts if text.element in inside]
        blocks = outline.teasers([text for text in texts if not self.is_constant(text)])
        cards = defaultdict(list)
        for block, link in blocks.items():
            if len(block.text_content().split()) > len(link.text_content().split()) or block.find(".//img") is not None:
                cards[outline.places[link].part, outline.places[block].part].append(block)
        others = {
            inner for alike in cards.values() if len(alike) >= _FEWEST_CARDS for one in alike for inner in one.iter()
        }
        return [text for text in texts if text.element not in others]

    def _side_columns(self, outline: Outline, heading: OutlineText | None) -> Iterator[HtmlElement]:
        """Yield the elements of the blocks beside the heading's that are nearly all frame, but for a changing box."""
        for above in heading.element.iterancestors() if heading else ():
            for block in (*above.itersiblings("*"), *above.itersiblings("*", preceding=True)):
                shared = [text.part in self.frame for text in outline.texts_in(block)]
                if len(shared) >= _FEWEST_OF_A_SIDE and sum(shared) >= _USUAL * len(shared):
                    yield from block.iter()

    def _captioned(self, texts: Sequence[OutlineText], index: int) -> list[OutlineText]:
        """Return the values that a text is the caption of. A caption's value counts even if it never varies."""
        caption, following = texts[index], texts[index + 1 : index + 60]
        is_plain = _is_caption(caption)
        if not following or _is_caption(first := following[0]) or not (is_plain or self._may_be_caption(caption)):
            return []
        block = _common_ancestor(caption.element, first.element)
        own, values = _branch(block, caption.element), _branch(block, first.element)
        is_alone = own is block or len("".join(own.itertext()).strip()) <= len(caption.text) + _MARKS
        is_value = not self.is_constant(first) or caption.element.tag in _STRESSED_TAGS or len(block) == 2
        is_value &= first.part != caption.part or (len(block) == 2 and block.tag == "tr")
        if not is_alone or first.element.tag == "button" or not (is_plain or is_value):
            return []
        inside, beside = set(() if values is block else values.iter()), set(block.iter())

        def goes_on(text: OutlineText) -> bool:
            is_alike = text.part == first.part != caption.part and text.element in beside
            return (is_alike or text.element in inside) and not _is_caption(text)

        others = takewhile(goes_on, following[1:])
        return [first, *(text for text in others if text.part == first.part or not self.is_constant(text))]

    def _may_be_caption(self, text: OutlineText) -> bool:
        is_control = text.link is not None or text.element.tag == "button"
        is_worded = bool(_FEW_WORDS.fullmatch(text.text)) and not text.text[0].islower()
        return _hash(text.text) in self.recurring and is_worded and not is_control

    def _prose(self, outline: Outline, texts: Sequence[OutlineText]) -> Iterator[tuple[Slot, list[OutlineText]]]:
        """A long text's slot is the largest element around it that has no fixed text, however it is built inside."""
        fixed = (text for text in outline.texts if self.is_constant(text) or text.element.tag == "h1")
        taken = {above for text in fixed for above in lineage(text.element)}
        holders = {}
        for text in (text for text in texts if len(text.text) >= SHORTEST_PROSE and text.element not in taken):
            holder = [text.element, *takewhile(lambda above: above not in taken, text.element.iterancestors())][-1]
            holders[holder] = Slot(part=outline.places[holder].part, is_prose=True)
        for slot in dict.fromkeys(holders.values()):
            elements = (element for element, place in outline.places.items() if place.part == slot.part)
            yield slot, [text for element in elements if element not in taken for text in outline.texts_in(element)]


def texts_in(cells: Cells, slot: Slot) -> Sequence[OutlineText]:
    if slot.position is None:
        return cells.get(slot, ())
    return cells.get(slot._replace(position=None), ())[slot.position : slot.position + 1]


def read_slots(
    document: Document, fields: Mapping[str, tuple[Field, Sequence[OutlineText]]], confidence: float, by: str
) -> Result:
    """Return the value that some texts make for each field: a list, the first that is valid, or all of them as one."""
    item: dict[str, Any] = {}
    found: dict[str, Found] = {}
    for name, (field, texts) in fields.items():
        values = ((field.normalise(text.text, document.url, document.locale), text) for text in texts)
        hits = [Hit(value, text.text, 0, text.element) for value, text in values if value]
        if hits and field.is_list:
            item[name], found[name] = [hit.value for hit in hits], [*hits]
        else:
            separator = ", " if all(text.link is not None or text.element.tag == "li" for text in texts) else " "
            whole = separator.join(hit.value for hit in (hits[:1] if field.is_checked or field.pattern else hits))
            item[name], found[name] = whole or None, next(iter(hits), None)
    proofs = prove(document, found, dict.fromkeys(found, confidence))
    return Result(document.url, item, {name: signed(proof, by) for name, proof in proofs.items()})


def _trimmed(text: OutlineText) -> OutlineText:
    """Leave out what only parts a text from its neighbours."""
    return text._replace(text=text.text.strip(" ,|·•").removeprefix(": "))


def _is_caption(text: OutlineText) -> bool:
    is_marked = text.text.endswith((":", "：")) or text.element.tag in _CAPTION_TAGS
    return is_marked and len(text.text) <= _LONGEST_CAPTION and any(map(str.isalpha, text.text))


def _common_ancestor(first: HtmlElement, second: HtmlElement) -> HtmlElement:
    around = set(lineage(first))
    return next(element for element in lineage(second) if element in around)


def _branch(block: HtmlElement, element: HtmlElement) -> HtmlElement:
    """Return the child of a block that an element is in, or the block if it is that itself."""
    return next((one for one in lineage(element) if one.getparent() is block), block)


def _hash(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def _placed(text: OutlineText) -> int:
    return _hash(_trimmed(text).text) ^ text.part
