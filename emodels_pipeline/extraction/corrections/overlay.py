"""Laying corrections over an extractor's results: a person's value first, then what it taught, then the extractor's."""

from collections import defaultdict

from emodels_pipeline.document import Document, Result
from emodels_pipeline.extraction.corrections.items import Columns, PageItem, PageItems, Replacement
from emodels_pipeline.extraction.corrections.overrides import FieldOverride, field_overrides
from emodels_pipeline.extraction.corrections.places import STATE_KINDS, locate, place_of
from emodels_pipeline.extraction.proofs import signed
from emodels_pipeline.store.corrections import Log, LoggedCorrection


class Overlay:
    """The corrections of one log, ready to apply."""

    def __init__(self, log: Log, columns: Columns) -> None:
        self._columns = columns
        self._overrides = {site: dict(field_overrides(log, site)) for site in log.taught()}
        self._active: dict[str, list[LoggedCorrection]] = defaultdict(list)
        for one in log.active():
            self._active[one.item.key].append(one)

    def apply(self, document: Document, result: Result) -> Result:
        """Return the corrected result, which is the same object if nothing applies."""
        if not self._active or result.error:
            return result
        page = PageItems(document, result, self._columns)
        return page.with_cells({(item, name): cell for item in page.items for name, cell in self._cells(item).items()})

    def _cells(self, item: PageItem) -> dict[str, Replacement]:
        """Return the values that replace the extractor's."""
        overrides = self._overrides.get(item.page.document.page.site, {})
        cells = {name: cell for name, override in overrides.items() if (cell := override.replacement(item))}
        for active in self._active.get(item.key, ()):
            name = active.correction.field
            read = cells[name].value if name in cells else item.value(name)
            is_as_accepted = name not in cells and (read or None) == active.correction.value
            if not is_as_accepted and (cell := _held_cell(item, active, read, overrides.get(name))):
                cells[name] = cell
        return cells


def _held_cell(
    item: PageItem, active: LoggedCorrection, read: object, override: FieldOverride | None
) -> Replacement | None:
    """Return a person's value if it still holds on the page as it is now, where `read` would stand otherwise."""
    correction, document = active.correction, item.document
    name, field = correction.field, item.page.columns.type_of(correction.field)
    then = Document(active.shown_on.page())
    has_changed = then.page.body != document.page.body
    is_news = has_changed and bool(read) and read not in (correction.was, correction.value)
    is_news = is_news and not locate(then, field, read)
    if not correction.value:
        return None if is_news else Replacement(None)
    # Rules that gave the person's value on the page as it was know where that stands.
    if has_changed and override and override.wrapper.read(then).item[name] == correction.value:
        reading = override.wrapper.read(document)
        if reading.item[name] and reading.item[name] != correction.value:
            return override.cell(reading)
    if not (found := locate(document, field, correction.value, correction.picked)):
        return None
    # Last week's price may still be shown, but struck out, beside a new one. "Sold out" may be left in a footnote.
    if is_news or (has_changed and read != correction.value and field.kind in STATE_KINDS):
        before = locate(then, field, correction.value, correction.picked)
        if not before or place_of(then, before[1]) != place_of(document, found[1]):
            return None
    return Replacement(correction.value, lambda: signed(found[1], active.entry.by))
