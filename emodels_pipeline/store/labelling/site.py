"""What a site's pages together say of each field: which of a value's places is meant, and whether it is one at all."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress

from emodels_pipeline.document.nested import mapped, pruned
from emodels_pipeline.document.page import LabelledPage, Page, Value
from emodels_pipeline.store.labelling.places import ValuePlace, is_short
from emodels_pipeline.store.labelling.report import ClassReport, FieldReport
from emodels_pipeline.store.labelling.rows import has_heading
from emodels_pipeline.store.labelling.values import BOOLEANS, Fields, FieldValue, ValuePart, parts_of

_MAX_CHOICES = 12
# With fewer values than this, the site's other pages cannot expose a match by chance.
_ENOUGH_VALUES = 4
_STOCK = re.compile(r"stock|availab|sold", re.IGNORECASE)


@dataclass
class _FieldVotes:
    values: Counter[str] = field(default_factory=Counter)
    votes: Counter[int] = field(default_factory=Counter)
    items: int = 0
    # For each item that has one value here, that value and the short texts of its page.
    cues: list[tuple[str, set[int]]] = field(default_factory=list)


class SiteFields:
    """Learned from a sample of one site's items of one class, all single items or all records of lists."""

    def __init__(self, sample: Sequence[tuple[Fields, dict[int, int]]], filled_before: Collection[str]) -> None:
        """Each item comes with its page's `cues`. Fields that were `filled_before` are known to have a selector."""
        self._columns: dict[str, _FieldVotes] = defaultdict(_FieldVotes)
        self._filled_before, self._items = filled_before, len(sample)
        for fields, cues in sample:
            self._count(fields, cues)
        self._template = set(sample[0][1]).intersection(*(cues for _, cues in sample)) if sample else set()
        self._choices = {name for name, column in self._columns.items() if _is_choice(name, column)}

    def holds(self, fields: Fields) -> bool:
        """Say whether an item stands where these ones do, as the only card on a list's last page does."""
        # The heading that a list's items all carry, such as their category, is no part of their rows.
        outside = {name for name, column in self._columns.items() if column.values and not column.votes}
        own = {name: value for name, value in fields.items() if name not in outside}
        found = [part for part in parts_of(own) if part.places]
        agree = (any(self._columns[part.column].votes[place.structure] for place in part.places) for part in found)
        return bool(found) and not has_heading(own) and 3 * sum(agree) > 2 * len(found)

    def settle(self, fields: Fields, page: Page, report: ClassReport) -> LabelledPage | None:
        """Return an item's labels, unless the page has none of its values, and report what became of each."""
        labels, spans, is_on_page = {}, {}, False
        for name, value in fields.items():
            places = [*self._choose(value)]
            is_missing = isinstance(value.label, str) and not (any(places) or value.is_selected)
            is_choice = is_missing and name in self._choices and not value.parts[0].is_bookkeeping
            outcome = report.fields.setdefault(name, FieldReport())
            for part, place in zip(value.parts, places, strict=True):
                outcome.add(part.text, is_found=bool(place), is_choice=is_choice)
            if value.is_selected or self._is_known(name, value, places, is_choice):
                # Of an object in a list, only the keys that are found stay.
                stay = [bool(place) or part.column == name for part, place in zip(value.parts, places, strict=True)]
                labels[name] = value.label if value.is_selected else _with_only(value.label, iter(stay))
                spans[name] = [place and place.span for place in compress(places, stay)]
                outcome.taught |= bool(labels[name])
                is_on_page |= any(places) or (value.is_selected and bool(value.label))
        return LabelledPage(page, labels, spans) if is_on_page else None

    def _is_known(self, name: str, value: FieldValue, places: list[ValuePlace | None], is_choice: bool) -> bool:
        column = self._columns[name]
        if not value.parts:
            # Where a spider never fills a field, its null is the item's default and says nothing of the page.
            return bool(column.votes) or name in self._choices or (name in self._filled_before and not column.values)
        if isinstance(value.label, str):
            # An object's keys may be data themselves, as in a table of specifications. Only the common ones are fields.
            return (any(places) or is_choice) and ("." not in name or 4 * column.items >= self._items)
        strings = [bool(place) for place, part in zip(places, value.parts, strict=True) if part.column == name]
        return any(places) and 2 * sum(strings) >= len(strings)

    def _count(self, fields: Fields, cues: dict[int, int]) -> None:
        for name, value in fields.items():
            self._columns[name].items += 1
            for part in value.parts:
                column = self._columns[part.column]
                column.values[part.text] += not part.is_bookkeeping
                column.votes.update({key for place in part.places for key in (place.structure, *place.details)})
            if isinstance(value.label, str) and len(self._columns[name].values) <= _MAX_CHOICES:
                others = (part for part in parts_of(fields) if part.column != name)
                taken = {place.node for part in others for place in part.places}
                self._columns[name].cues.append((value.label, {cue for node, cue in cues.items() if node not in taken}))

    def _choose(self, value: FieldValue) -> Iterator[ValuePlace | None]:
        """Yield each part's place. Those of a list keep apart, and in order where they can."""
        taken: set[ValuePlace] = set()
        last = 0

        def merit(place: ValuePlace, votes: Counter[int]) -> tuple[object, ...]:
            support = votes[place.structure] + max(map(votes.__getitem__, place.details))
            return place.span is None, place in taken, -support, place.rank, not place.is_heading, place.start < last

        for part in value.parts:
            places = part.places if value.is_selected else self._credible(part, is_single=isinstance(value.label, str))
            if place := min(places, key=partial(merit, votes=self._columns[part.column].votes), default=None):
                taken.add(place)
                last = place.start
            yield place

    def _credible(self, part: ValuePart, *, is_single: bool) -> list[ValuePlace]:
        column, places = self._columns[part.column], part.places
        varies, total = len(column.values) > 1, column.values.total()
        if is_single and varies:
            # A menu names every category on every page, and so tells nothing of this one.
            places = [place for place in places if place.node not in self._template]
        if is_short(part.text) and total >= _ENOUGH_VALUES:
            if not varies and len(part.text) == 1:
                # A constant such as a depth of 1 always finds some place, but no caption says that it is meant.
                return []
            places = [place for place in places if 3 * column.votes[place.structure] > total]
        return places


def _is_choice(name: str, column: _FieldVotes) -> bool:
    """Say whether a field's few values follow from the page's words though it does not spell them.

    That tells `available` for "In stock" from a category that was carried over from the page before.
    """
    values = +column.values
    if not 0 < len(values) <= _MAX_CHOICES:
        return False
    is_boolean = set(values) <= set(BOOLEANS)
    if _STOCK.search(name) and (is_boolean or not any(character.isdigit() for text in values for character in text)):
        return True
    if is_boolean or len(values) == 1:
        return len(values) > 1
    common = [text for text, count in values.items() if count > 1]
    told = sum(_has_cue(text, column.cues) for text in common)
    # One of the values may be told by the lack of a text.
    return 2 * len(values) <= values.total() and told >= max(len(common) - 1, 1)


def _has_cue(text: str, cues: list[tuple[str, set[int]]]) -> bool:
    own = [page for label, page in cues if label == text]
    return bool(own) and bool(set.intersection(*own).difference(*(page for label, page in cues if label != text)))


def _with_only(label: Value, stay: Iterator[bool]) -> Value:
    return pruned(mapped(label, lambda text: text if next(stay) else None))
