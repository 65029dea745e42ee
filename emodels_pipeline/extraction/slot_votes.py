"""A field takes a slot: by the model's answers on a template's pages, by its name, and by what it was before.

The model reads a page alone and has never seen the site. So it may take a part of a list, a text that every page has,
or after a redesign the invoice price for the list price.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from emodels_pipeline.document import Document, Result, Value
from emodels_pipeline.document.align import fold, leaves
from emodels_pipeline.document.result import NAME_FIELDS
from emodels_pipeline.document.vocabulary import hints
from emodels_pipeline.extraction.outline import OutlineText
from emodels_pipeline.extraction.proofs import confidence_of
from emodels_pipeline.extraction.slots import Alignment, Slot, caption_key, read_slots, texts_in
from emodels_pipeline.extraction.template import FIGURES, FieldBaseline
from emodels_pipeline.fields.field import Field, name_as_words
from emodels_pipeline.fields.roles import role_of

FEWEST_VOTERS = 4

# What each kind of evidence adds to a slot's mean confidence in the model's answers, which is from 0 to 1.
_BY_CAPTION, _BY_MARKUP, _BY_FORMER_CAPTION, _BY_FORMER_VALUES = 0.9, 0.45, 1.5, 3.0
_ENOUGH = 0.35
_SAME_STEM, _STEM_LENGTH = 0.7, 6
_CONFIDENT, _DOUBTFUL, _MOST_CONFIDENT = 0.75, 0.5, 0.9
_LONGEST_TELLING = 30
_PLURAL = re.compile(r".*[^siu]s")


class _SlotCandidate(NamedTuple):
    """A slot for a field. `evidence` is what speaks for it besides the model."""

    score: float
    evidence: float
    name: str
    slot: Slot


class SlotVote:
    """The slots of some pages of one template. `known` has the baselines of the fields that are known from before."""

    def __init__(
        self, documents: Sequence[Document], types: Mapping[str, Field], known: Mapping[str, FieldBaseline]
    ) -> None:
        self._types, self._known = types, known
        self._alignment = Alignment.of(documents)
        pages = {document: self._alignment.cells(document) for document in documents}
        self._slots = {
            slot: {document: texts for document, cells in pages.items() if (texts := texts_in(cells, slot))}
            for slot in self._alignment.slots(list(pages.values()))
        }
        self._documents = documents
        self.captions = tuple(sorted(slot.caption for slot in self._slots if slot.caption))

    def caption_of(self, name: str, values: Mapping[Document, Value]) -> str:
        """Return the caption that leads to most of a field's values, if one does."""
        slots = Counter(slot for document, value in values.items() for slot in self._holding(document, name, value))
        return next((slot.caption for slot, count in slots.items() if slot.caption and count > 0.7 * len(values)), "")

    def amendments(self, read: Mapping[Document, Result], is_untrained: bool) -> Iterator[tuple[Document, Result]]:
        """Yield results of one field each, which replace what the model has `read`."""
        plain = [name for name, field in self._types.items() if not field.fields and field.kind != "records"]
        taken: dict[str, _SlotCandidate] = {}
        for one in sorted((one for name in plain for one in self._candidates(name, read)), key=lambda one: -one.score):
            rivals = (self._slots[other.slot] for other in taken.values() if other.evidence)
            if self._slots[one.slot] not in rivals:
                taken.setdefault(one.name, one)
        for name in plain:
            field, chosen = self._types[name], taken.get(name)
            if chosen and is_untrained and self._is_list(chosen):
                field = replace(field, is_list=True)
            if chosen and (chosen.evidence or field.is_list):
                others = (page for page, result in read.items() if not self._stands(page, result, chosen, field))
                yield from ((page, self._answer(page, chosen, field)) for page in others)
            elif not chosen and self._is_boilerplate(name, list(read.values())):
                yield from ((page, Result(page.url, {name: None})) for page in read)

    def _candidates(self, name: str, read: Mapping[Document, Result]) -> Iterator[_SlotCandidate]:
        field, known = self._types[name], self._known.get(name)
        support: dict[Slot, float] = defaultdict(float)
        for document, result in read.items():
            for slot in self._holding(document, name, result.item.get(name)):
                support[slot] += confidence_of(result, name) / len(read)
        former = {page: known.values[page.url] for page in self._documents if page.url in known.values} if known else {}
        kept = Counter(slot for page, value in former.items() for slot in self._holding(page, name, value))
        # A role has cues of its own, which know a sale's price from the one that is captioned "Price".
        weight = 0.5 if role_of(name, field) and max(support.values(), default=0) >= _DOUBTFUL else 1.0
        for slot, found in self._slots.items():
            is_constant = len({texts[0].text for texts in found.values()}) == 1
            if is_constant and ((known and not known.is_closed) or _leads_elsewhere(found)):
                continue
            evidence = weight * self._likeness(name, slot, found)
            if known and known.caption and slot.caption == caption_key(known.caption):
                evidence += _BY_FORMER_CAPTION
            if len(former) >= FEWEST_VOTERS and 2 * kept[slot] > len(former):
                evidence += _BY_FORMER_VALUES
            valid = (any(field.normalise(one.text, page.url, page.locale) for one in found[page]) for page in found)
            if (score := support[slot] + evidence) >= _ENOUGH and fmean(valid) > 0.5:
                # Of two slots with the same values, the one with a caption or more of a list is the better.
                size = fmean(map(len, found.values())) * (1 if field.is_list else -1)
                yield _SlotCandidate(score + 0.01 * bool(slot.caption) + 0.001 * size, evidence, name, slot)

    def _likeness(self, name: str, slot: Slot, found: Mapping[Document, Sequence[OutlineText]]) -> float:
        """Weigh how like a field's name a slot's caption is, or else what the page calls the slot."""
        words = name_as_words(name).split()
        caption = [word for word in slot.caption.split("_") if len(word) > 2]
        shared = sum(max((_alike(word, other) for other in caption), default=0) for word in words)
        by_caption = _BY_CAPTION * (2 * shared / (len(words) + len(caption) or 1)) ** 2

        def is_called_so(document: Document, text: OutlineText) -> bool:
            if name.lower() in NAME_FIELDS:
                return (heading := self._alignment.heading(document)) is not None and heading.element is text.element
            names = (hints(one) for one in (text.element, text.element.getparent()) if one is not None)
            folders = [] if text.link is None else text.link.get("href", "").strip("/").split("/")[:-1]
            # A short value may say what it is, as "Main Hall" does.
            around = " ".join([*names, *folders, text.text.lower() * (len(text.text) <= _LONGEST_TELLING)]).split()
            return all(any(_alike(word, other) == 1 for other in around) for word in words)

        return max(by_caption, _BY_MARKUP * all(is_called_so(page, texts[0]) for page, texts in [*found.items()][:3]))

    def _is_list(self, chosen: _SlotCandidate) -> bool:
        """A plural name with no type asks for a list if its slot has names that repeat, or are links or listed."""
        field, found = self._types[chosen.name], self._slots[chosen.slot].values()
        if field.is_checked or chosen.slot.is_prose or not _PLURAL.fullmatch(chosen.name):
            return False
        # Rooms and reviews are counted.
        if any(re.search(r"\d", texts[0].text) for texts in found):
            return False
        return any(len(texts) > 1 or texts[0].link is not None or texts[0].element.tag == "li" for texts in found)

    def _stands(self, document: Document, result: Result, chosen: _SlotCandidate, field: Field) -> bool:
        """Tell whether the model's answer stays: it is of the slot, or a figure that may have replaced the slot's."""
        name, texts, known = chosen.name, self._slots[chosen.slot].get(document, ()), self._known.get(chosen.name)
        value, is_confident = result.item.get(name), confidence_of(result, name) >= _CONFIDENT
        if field.is_list:
            return not (chosen.evidence or isinstance(value, str)) and len(leaves(value)) >= len(texts)
        if chosen.slot in (holding := self._holding(document, name, value)):
            return True
        if not texts:
            return is_confident or known is not None or not value
        if known is None:
            return is_confident and bool(holding) and bool(role_of(name, field))
        captions = {slot.caption for slot in holding if slot.caption}
        is_new = is_confident and not captions.issubset(known.other_captions or ())
        return FIGURES in known.seen and (is_new or caption_key(known.caption) in captions)

    def _is_boilerplate(self, name: str, results: Sequence[Result]) -> bool:
        """Where a field is absent, the model is apt to offer one of the template's fixed texts."""
        values, known = {str(result.item.get(name)) for result in results}, self._known.get(name)
        may_be_fixed = known.is_closed if known else bool(role_of(name, self._types[name]))
        if len(results) < FEWEST_VOTERS or len(values) > 1 or may_be_fixed:
            return False
        if fmean(confidence_of(result, name) for result in results) < (_CONFIDENT if known else _DOUBTFUL):
            return True
        return any(_leads_elsewhere(self._slots[one]) for one in self._holding(self._documents[0], name, min(values)))

    def _holding(self, document: Document, name: str, value: Value) -> list[Slot]:
        """Return the slots of a page that have a value, or a part of a list, and not much else."""
        if not (wanted := [fold(text) for text in leaves(value)[:3]]):
            return []

        def holds(text: OutlineText) -> bool:
            if len(text.text) > 3 * max(map(len, wanted)) + 30:
                return False
            shown, normalised = fold(text.text), fold(self._types[name].normalise(text.text) or "")
            return any(one in shown or one == normalised for one in wanted)

        return [slot for slot, found in self._slots.items() if any(map(holds, found.get(document, ())[:40]))]

    def _answer(self, document: Document, chosen: _SlotCandidate, field: Field) -> Result:
        texts = self._slots[chosen.slot].get(document, ())
        is_whole = field.is_list or field.is_checked or chosen.slot.is_prose or _PLURAL.fullmatch(chosen.name)
        confidence = round(min(max(chosen.score, _DOUBTFUL), _MOST_CONFIDENT), 3)
        return read_slots(document, {chosen.name: (field, texts if is_whole else texts[:1])}, confidence, "model")


def _leads_elsewhere(found: Mapping[Document, Sequence[OutlineText]]) -> bool:
    """One text that links to another address on each page, as "more" does, only points to a value."""
    return len({link.get("href") for texts in found.values() if (link := texts[0].link) is not None}) > len(found) / 2


def _alike(word: str, other: str) -> float:
    if word.removesuffix("s") == other.removesuffix("s"):
        return 1
    return _SAME_STEM * (len(word) >= _STEM_LENGTH and word[:_STEM_LENGTH] == other[:_STEM_LENGTH])
