"""Laying corrections over an extractor's results: a person's value first, then what it taught, then the extractor's."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from typing import Self

from emodels_pipeline.document import Document, Proof, Result
from emodels_pipeline.extraction.baselines import watched_rules
from emodels_pipeline.extraction.corrections.columns import Columns
from emodels_pipeline.extraction.corrections.items import PageItem, PageItems, Replacement
from emodels_pipeline.extraction.corrections.overrides import SiteOverrides
from emodels_pipeline.extraction.corrections.places import STATE_KINDS, locate, place_of
from emodels_pipeline.extraction.proofs import map_evidence
from emodels_pipeline.store.corrections import Log, LoggedCorrection

BY_CORRECTIONS = "corrections"


class Overlay:
    """The corrections of one log, ready to apply."""

    def __init__(self, log: Log, columns: Columns) -> None:
        self._columns = columns
        self._overrides = {site: SiteOverrides.model_validate(taught) for site, taught in log.taught().items()}
        self._active: dict[str, list[LoggedCorrection]] = defaultdict(list)
        self._overruled: set[tuple[str, str]] = set()
        for one in log.active():
            self._active[one.item.key].append(one)
            if one.correction.overrules:
                self._overruled.add(one.site_field)

    @classmethod
    def load(cls, target: str, columns: Columns) -> Self:
        return cls(Log.read("targets", target), columns)

    def apply(self, document: Document, result: Result) -> Result:
        """Return the corrected result, which is the same object if nothing applies."""
        if not self._active or result.error:
            return result
        page = PageItems(document, result, self._columns)
        return page.with_cells({(item, name): cell for item in page.items for name, cell in self._cells(item).items()})

    def _cells(self, item: PageItem) -> dict[str, Replacement]:
        """Return the values that replace the extractor's."""
        site = item.page.document.page.site
        taught = _Taught(self._overrides.get(site, SiteOverrides()), item)
        names = (name for name in taught.overrides.fields if (site, name) in self._overruled)
        cells = {name: cell for name in names if (cell := taught.replacement(name))}
        for active in self._active.get(item.key, ()):
            name = active.correction.field
            read = cells[name].value if name in cells else item.value(name)
            is_as_accepted = name not in cells and (read or None) == active.correction.value
            if not is_as_accepted and (cell := _held_cell(item, active, read, taught)):
                cells[name] = cell
        return cells


class _Taught:
    """What the wrapper that corrections taught reads in one item."""

    def __init__(self, overrides: SiteOverrides, item: PageItem) -> None:
        self.overrides, self._item = overrides, item
        self._reading = overrides.wrapper.read(item.document) if overrides.wrapper else None
        self.values = self._reading.item if self._reading else {}

    def cell(self, name: str) -> Replacement:
        return Replacement(
            self.values[name], lambda: map_evidence(self._proofs[name], lambda at: replace(at, by=BY_CORRECTIONS))
        )

    def replacement(self, name: str) -> Replacement | None:
        item, override = self._item, self.overrides.fields[name]
        own, value = item.value(name), self.values.get(name)
        if value == own or not (value or own):
            return None
        if value and (not own or (not override.trusted and self._is_sound(name))):
            return self.cell(name)
        if value and override.wrong_places and item.place(name) in override.wrong_places:
            return self.cell(name)
        return Replacement(None) if override.rejections.has(item, name) else None

    def follows(self, name: str, value: object, then: Document) -> bool:
        """Tell whether the rules gave a person's value on the page as it was, and so know where that stands."""
        return self.overrides.wrapper is not None and self.overrides.wrapper.read(then).item.get(name) == value

    def _is_sound(self, name: str) -> bool:
        """After a redesign a spare rule may stray, and must not overrule an extractor that has been repaired."""
        assert self._reading
        assert self.overrides.wrapper
        answers = self._reading.fields[name].answers
        return any(answers[index] == self.values[name] for index in watched_rules(self.overrides.wrapper.fields[name]))

    @cached_property
    def _proofs(self) -> dict[str, Proof]:
        assert self._reading
        return self._reading.result().evidence


def _held_cell(item: PageItem, active: LoggedCorrection, read: object, taught: _Taught) -> Replacement | None:
    """Return a person's value if it still holds on the page as it is now, where `read` would stand otherwise."""
    correction, document = active.correction, item.document
    name, field = correction.field, item.page.columns.type_of(correction.field)
    then = Document(active.shown_on.page())
    has_changed = then.page.body != document.page.body

    def is_news() -> bool:
        return has_changed and bool(read) and read != correction.was and not locate(then, field, read)

    if not correction.value:
        return None if is_news() else Replacement(None)
    has_successor = has_changed and taught.values.get(name) not in (None, [], correction.value)
    if has_successor and taught.follows(name, correction.value, then):
        return taught.cell(name)
    if not (found := locate(document, field, correction.value, correction.picked)):
        return None
    # Last week's price may still be shown, but struck out, beside a new one. "Sold out" may be left in a footnote.
    if read != correction.value and (is_news() or (has_changed and field.kind in STATE_KINDS)):
        before = locate(then, field, correction.value, correction.picked)
        if not before or place_of(then, before[1]) != place_of(document, found[1]):
            return None
    return Replacement(correction.value, lambda: map_evidence(found[1], lambda at: replace(at, by=active.entry.by)))
