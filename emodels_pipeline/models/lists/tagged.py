"""Finding the fields that nothing in the rows names: the tagger reads the first rows, and they vote for a column."""

from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING

from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.layout import layout_of
from emodels_pipeline.models.lists.listing import ColumnValues, RowValue
from emodels_pipeline.models.lists.picking import FieldColumn, not_given, role_of
from emodels_pipeline.models.lists.shown import ShownList
from emodels_pipeline.models.odds import expit
from emodels_pipeline.models.storage import shipped_tagger
from emodels_pipeline.models.tagging.windows import Window, windows_of

if TYPE_CHECKING:
    from emodels_pipeline.models.tagging.tagger import Marks

_VOTING_WINDOWS = 4
# The tagger learned from pages of one item, so it is less sure of each of a list's many values.
_LEAST_PROBABILITY = 0.1


def tagged_columns(
    listing: ShownList, fields: Mapping[str, Field], found: Mapping[str, FieldColumn]
) -> dict[str, FieldColumn]:
    """Give each field that is still missing the likeliest of the columns that are left, or a part of its texts."""
    missing = {name: field for name, field in fields.items() if name not in found and not role_of(name, field)}
    given = [column.by_row for column in found.values()]
    columns = [left for column in listing.columns if (left := not_given(column.by_row, given))] if missing else []
    if not columns:
        return {}
    place = listing.document.text_slice(range(listing.rows.first[0], listing.rows.stop[-1]))
    windows = [window for window in windows_of(layout_of(listing.document)) if window.overlaps(place)]
    marks = _marks(windows[:_VOTING_WINDOWS], missing)
    votes = [(*_vote(marks[name], missing[name], column), name, column) for name in missing for column in columns]
    tagged: dict[str, FieldColumn] = {}
    for share, is_whole, name, column in sorted(votes, key=itemgetter(0), reverse=True):
        if share >= _LEAST_PROBABILITY and name not in tagged:
            values = column if is_whole else _spans(_marks(windows, {name: missing[name]})[name], missing[name], column)
            left = not_given(values, [other.by_row for other in tagged.values()])
            by_row = {row: value._replace(confidence=min(share, value.confidence)) for row, value in left.items()}
            tagged |= {name: FieldColumn(missing[name], by_row)} if by_row else {}
    return tagged


def _marks(windows: Sequence[Window], fields: Mapping[str, Field]) -> dict[str, list["Marks"]]:
    # Most lists need no tagger, whose modules take a third of the time to start.
    from emodels_pipeline.models.tagging.tagger import load_tagger

    return load_tagger(shipped_tagger().untuned, shipped_tagger().base).read(windows, fields)


def _vote(marks: Sequence["Marks"], field: Field, column: ColumnValues) -> tuple[float, bool]:
    """Return the field's mean probability in the rows that the marks cover, and whether it fills their texts."""
    spans, places = _spans(marks, field, column).values(), (value.mentions[0].place for value in column.values())
    read = {place for place in places if place and any(marked.window.overlaps(place) for marked in marks)}
    whole = sum(span.mentions[0].place in read for span in spans)
    return sum(span.confidence for span in spans) / (len(read) or 1), 2 * whole > len(spans)


def _spans(marks: Sequence["Marks"], field: Field, column: ColumnValues) -> ColumnValues:
    """Return each row's likeliest span inside its text in a column."""
    places = {row: place for row, value in column.items() if (place := value.mentions[0].place)}
    spans = []
    for window in marks:
        near = {row: place for row, place in places.items() if window.window.overlaps(place)}
        for span in window.spans(field.finder()) if near else ():
            start, end = span.mention.place or (0, 0)
            spans += [(row, span) for row, place in near.items() if place[0] <= start and end <= place[1]]
    spans.sort(key=lambda entry: entry[1].odds)
    return {row: RowValue([span.mention], float(expit(span.odds))) for row, span in spans}
