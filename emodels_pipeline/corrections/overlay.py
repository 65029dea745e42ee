"""Laying corrections over an extractor's results: a person's value first, then what it taught, then the extractor's."""

from collections import defaultdict
from dataclasses import replace
from functools import cache
from typing import Self

from emodels_pipeline.corrections.columns import Columns
from emodels_pipeline.corrections.items import Cell, Item, PageItems
from emodels_pipeline.corrections.lessons import FieldLesson, SiteLesson
from emodels_pipeline.corrections.places import locate, map_evidence, place_of
from emodels_pipeline.document import Document, Result
from emodels_pipeline.store.corrections import Log, Standing

BY_LESSON = "corrections"


class Overlay:
    """The corrections of one log, ready to apply."""

    def __init__(self, log: Log, columns: Columns) -> None:
        self._columns = columns
        self._lessons = {site: SiteLesson.model_validate(taught) for site, taught in log.taught().items()}
        self._standing: dict[str, list[Standing]] = defaultdict(list)
        for standing in log.standing():
            self._standing[standing.item.key].append(standing)

    @classmethod
    def load(cls, target: str, columns: Columns) -> Self:
        return cls(Log.read("targets", target), columns)

    def apply(self, document: Document, result: Result) -> Result:
        """Return the corrected result, which is the same object if nothing applies."""
        if not self._standing or result.error:
            return result
        page = PageItems(document, result, self._columns)
        return page.with_cells({(item, name): cell for item in page.items for name, cell in self.cells(item).items()})

    def cells(self, item: Item) -> dict[str, Cell]:
        """Return the values that replace the extractor's."""
        lesson = self._lessons.get(item.page.document.page.site, SiteLesson())
        taught = lesson.wrapper.apply(item.document) if lesson.wrapper else Result("")
        cells = {
            name: cell for name, field in lesson.fields.items() if (cell := _taught_cell(item, name, field, taught))
        }
        for standing in self._standing.get(item.key, ()):
            name = standing.correction.field
            read = cells[name].value if name in cells else item.value(name)
            is_as_accepted = name not in cells and (read or None) == standing.correction.value
            if not is_as_accepted and (cell := self._held_cell(item, standing, lesson, read, taught)):
                cells[name] = cell
        return cells

    def _held_cell(
        self, item: Item, standing: Standing, lesson: SiteLesson, read: object, taught: Result
    ) -> Cell | None:
        """Return a person's value if it still holds on the page as it is now, where `read` would stand otherwise."""
        correction, document = standing.correction, item.document
        name, field = correction.field, self._columns.type_of(correction.field)
        then = Document(standing.shown_on.page())
        is_unchanged = then.page.body == document.page.body

        @cache
        def is_news() -> bool:
            return bool(read) and read != correction.was and not is_unchanged and not locate(then, field, read)

        if not correction.value:
            return None if is_news() else Cell(None)
        # Rules that gave the person's value know where it stands, so what they give now is its successor.
        if taught.item.get(name) not in (None, [], correction.value) and not is_unchanged:
            assert lesson.wrapper
            if lesson.wrapper.apply(then).item[name] == correction.value:
                return _cell_of(taught, name)
        if not (found := locate(document, field, correction.value, correction.picked)):
            return None
        # Last week's price may still be shown, but struck out, beside a new one.
        if read != correction.value and is_news():
            before = locate(then, field, correction.value, correction.picked)
            if not before or place_of(then, before[1]) != place_of(document, found[1]):
                return None
        return Cell(correction.value, lambda: found[1])


def _taught_cell(item: Item, name: str, lesson: FieldLesson, taught: Result) -> Cell | None:
    own, value = item.value(name), taught.item.get(name)
    if value == own or not (value or own):
        return None
    if value and (not own or not lesson.trusted or (lesson.wrong_places and item.place(name) in lesson.wrong_places)):
        return _cell_of(taught, name)
    return Cell(None) if lesson.junk.has(item, name) else None


def _cell_of(taught: Result, name: str) -> Cell:
    return Cell(taught.item[name], lambda: map_evidence(taught.evidence[name], lambda at: replace(at, by=BY_LESSON)))
