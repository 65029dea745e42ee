"""A field takes a slot: by the model's answers on a template's pages, by its name, and by what it was before.

The model reads a page alone and has never seen the site. So it may take a part of a list, a text that every page has,
or after a redesign the invoice price for the list price.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from emodels_pipeline.document import Document, Proof, Result, Value
from emodels_pipeline.document.align import fold, leaves
from emodels_pipeline.document.vocabulary import hints
from emodels_pipeline.extraction.outline import OutlineText
from emodels_pipeline.extraction.proofs import confidence_of, map_evidence
from emodels_pipeline.extraction.slots import Alignment, Slot, caption_key, texts_in
from emodels_pipeline.extraction.template import FIGURES, FieldBaseline
from emodels_pipeline.fields.field import Field, name_as_words
from emodels_pipeline.fields.roles import role_of
from emodels_pipeline.wrappers.contract import Found, Hit
from emodels_pipeline.wrappers.evidence import prove

FEWEST_VOTERS = 4

# What each kind of evidence adds to a slot's mean confidence in the model's answers, which is from 0 to 1.
_BY_CAPTION, _BY_MARKUP, _BY_FORMER_CAPTION, _BY_FORMER_VALUES = 0.9, 0.45, 1.5, 3.0
_ENOUGH = 0.35
_SAME_STEM, _STEM_LENGTH = 0.7, 6
_CONFIDENT, _UNSURE = 0.75, 0.5
_LONGEST_TELLING = 30
_HEADING_NAMES = ("name", "title", "headline")


class SlotValue(NamedTuple):
    value: Value
    proof: Proof


class _Claim(NamedTuple):
    """`evidence` is what speaks for a slot besides the model."""

    score: float
    evidence: float
    name: str
    slot: Slot


class SlotVote:
    """The slots of some pages of one template."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self._alignment = Alignment.of(documents)
        self._cells = {document: self._alignment.cells(document) for document in documents}
        self._slots = self._alignment.slots(list(self._cells.values()))
        self.captions = tuple(sorted(slot.caption for slot in self._slots if slot.caption))

    def caption_of(self, field: Field, values: Mapping[Document, Value]) -> str:
        """Return the caption that leads to most of a field's values, if one does."""
        slots = Counter(slot for document, value in values.items() for slot in self._holding(document, field, value))
        return next((slot.caption for slot, count in slots.items() if slot.caption and count > 0.7 * len(values)), "")

    def answers(
        self, read: Mapping[Document, Result], types: Mapping[str, Field], known: Mapping[str, FieldBaseline]
    ) -> Iterator[tuple[Document, str, SlotValue]]:
        """Yield the values that replace those that the model has `read`. Some fields are `known` from before."""
        plain = {name: field for name, field in types.items() if not field.fields and field.kind != "records"}
        claims = [claim for name, field in plain.items() for claim in self._claims(name, field, read, known.get(name))]
        taken: dict[str, _Claim] = {}
        for claim in sorted(claims, key=lambda claim: -claim.score):
            rivals = (other.slot for other in taken.values() if other.evidence)
            if claim.name not in taken and not any(self._is_same(claim.slot, other) for other in rivals):
                taken[claim.name] = claim
        for name, field in plain.items():
            if (chosen := taken.get(name)) and (chosen.evidence or field.is_list):
                for document, result in read.items():
                    if not self._stands(document, result, chosen, field, known.get(name)):
                        yield document, name, self._answer(document, chosen, field)
            elif not chosen and self._is_boilerplate(name, field, read, known.get(name)):
                yield from ((document, name, SlotValue(None, None)) for document in read)

    def _claims(
        self, name: str, field: Field, read: Mapping[Document, Result], known: FieldBaseline | None
    ) -> Iterator[_Claim]:
        support: Counter[Slot] = Counter()
        for document, result in read.items():
            for slot in self._holding(document, field, result.item.get(name)):
                support[slot] += confidence_of(result, name) / len(read)  # type: ignore[assignment]
        former = {page: known.values[page.url] for page in self._cells if page.url in known.values} if known else {}
        kept = Counter(slot for page, value in former.items() for slot in self._holding(page, field, value))
        # A role has cues of its own, which know a sale's price from the one that is captioned "Price".
        weight = 0.5 if role_of(name, field) and max(support.values(), default=0) >= _UNSURE else 1.0
        for slot in self._slots:
            found = {page: texts for page, cells in self._cells.items() if (texts := texts_in(cells, slot))}
            if known and not known.is_closed and len({texts[0].text for texts in found.values()}) == 1:
                continue
            evidence = weight * self._likeness(name, slot, found)
            if known and known.caption and slot.caption == caption_key(known.caption):
                evidence += _BY_FORMER_CAPTION
            if len(former) >= FEWEST_VOTERS and 2 * kept[slot] > len(former):
                evidence += _BY_FORMER_VALUES
            # Of two slots with the same values, the one with a caption or more of a list is the better.
            size = fmean(map(len, found.values())) if field.is_list else -fmean(map(len, found.values()))
            score = support[slot] + evidence
            if score >= _ENOUGH and fmean(bool(self._hits(page, slot, field)) for page in found) > 0.5:
                yield _Claim(score + 0.01 * bool(slot.caption) + 0.001 * size, evidence, name, slot)

    def _likeness(self, name: str, slot: Slot, found: Mapping[Document, Sequence[OutlineText]]) -> float:
        """Weigh how like a field's name a slot's caption is, or else what the page calls the slot."""
        words = name_as_words(name).split()
        caption = [word for word in slot.caption.split("_") if len(word) > 2]
        shared = sum(max((_alike(word, other) for other in caption), default=0) for word in words)
        by_caption = _BY_CAPTION * (2 * shared / (len(words) + len(caption) or 1)) ** 2

        def is_called_so(document: Document, text: OutlineText) -> bool:
            if name.lower() in _HEADING_NAMES:
                return (heading := self._alignment.heading(document)) is not None and heading.element is text.element
            names = (hints(one) for one in (text.element, text.element.getparent()) if one is not None)
            folders = [] if text.link is None else text.link.get("href", "").strip("/").split("/")[:-1]
            # A short value may say what it is, as "Main Hall" does.
            around = " ".join([*names, *folders, text.text.lower() * (len(text.text) <= _LONGEST_TELLING)]).split()
            return all(any(_alike(word, other) == 1 for other in around) for word in words)

        return max(by_caption, _BY_MARKUP * all(is_called_so(page, texts[0]) for page, texts in [*found.items()][:3]))

    def _stands(
        self, document: Document, result: Result, claim: _Claim, field: Field, known: FieldBaseline | None
    ) -> bool:
        """Tell whether the model's answer stays: it is of the slot, or a figure that may have replaced the slot's."""
        value, is_confident = result.item.get(claim.name), confidence_of(result, claim.name) >= _CONFIDENT
        holding = self._holding(document, field, value)
        if field.is_list:
            return len(leaves(value)) >= len(self._hits(document, claim.slot, field)) and not claim.evidence
        if claim.slot in holding:
            return True
        if not texts_in(self._cells[document], claim.slot):
            return is_confident or known is not None or not value
        if known is None:
            return is_confident and bool(holding) and bool(role_of(claim.name, field))
        captions = {slot.caption for slot in holding if slot.caption}
        is_new = caption_key(known.caption) in captions or (
            is_confident and captions.difference(known.other_captions or ())
        )
        return FIGURES in known.seen and bool(is_new)

    def _is_boilerplate(
        self, name: str, field: Field, read: Mapping[Document, Result], known: FieldBaseline | None
    ) -> bool:
        """Where a field is absent, the model is apt to offer one of the template's fixed texts."""
        values = {str(result.item.get(name)) for result in read.values()}
        is_unsure = fmean(confidence_of(result, name) for result in read.values()) < (_CONFIDENT if known else _UNSURE)
        may_be_fixed = known.is_closed if known else bool(role_of(name, field))
        return len(read) >= FEWEST_VOTERS and len(values) == 1 and is_unsure and not may_be_fixed

    def _holding(self, document: Document, field: Field, value: Value) -> list[Slot]:
        """Return the slots of a page that have a value, or a part of a list, and not much else."""
        if not (wanted := [fold(text) for text in leaves(value)[:3]]):
            return []

        def holds(text: str) -> bool:
            is_short = len(text) <= 3 * max(map(len, wanted)) + 30
            return is_short and any(one in fold(text) or one == fold(field.normalise(text) or "") for one in wanted)

        cells = self._cells[document]
        return [slot for slot in self._slots if any(holds(text.text) for text in texts_in(cells, slot)[:40])]

    def _is_same(self, first: Slot, second: Slot) -> bool:
        return all(texts_in(cells, first) == texts_in(cells, second) for cells in self._cells.values())

    def _hits(self, document: Document, slot: Slot, field: Field) -> list[Hit]:
        texts = texts_in(self._cells[document], slot)
        normalised = ((field.normalise(text.text, document.url, document.locale), text) for text in texts)
        return [Hit(value, text.text, 0, text.element) for value, text in normalised if value]

    def _answer(self, document: Document, claim: _Claim, field: Field) -> SlotValue:
        if not (hits := self._hits(document, claim.slot, field)):
            return SlotValue(None, None)
        values = [hit.value for hit in hits]
        is_joined = not field.normalised and (claim.slot.is_prose or claim.name.endswith("s"))
        single = (" " if claim.slot.is_prose else ", ").join(values) if is_joined else values[0]
        found: Found = [*hits] if field.is_list else hits[0]
        proof = prove(document, {"": found}, {"": round(min(max(claim.score, _UNSURE), 0.9), 3)})[""]
        return SlotValue(
            [*values] if field.is_list else single, map_evidence(proof, lambda one: replace(one, by="model"))
        )


def _alike(word: str, other: str) -> float:
    if word.removesuffix("s") == other.removesuffix("s"):
        return 1
    return _SAME_STEM * (len(word) >= _STEM_LENGTH and word[:_STEM_LENGTH] == other[:_STEM_LENGTH])
