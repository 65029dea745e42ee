"""Finding the fields that nothing in the rows names: the model of fields reads the page, and its values vote."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

from emodels_pipeline.document.align import Slice
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.lists.listing import ColumnValues, FoundList, RowValue
from emodels_pipeline.models.lists.picking import FieldColumn, not_given, role_of
from emodels_pipeline.models.model import Model


def voted_columns(
    listing: FoundList, fields: Mapping[str, Field], found: Mapping[str, FieldColumn]
) -> dict[str, FieldColumn]:
    """Give each field that is still missing the column, of those left, in which most of its likeliest values are."""
    missing = {name: field for name, field in fields.items() if name not in found and not role_of(name, field)}
    given = [column.by_row for column in found.values()]
    columns = [left for column in listing.columns if (left := not_given(column.by_row, given))] if missing else []
    alternatives = _model(tuple(missing.items())).alternatives(listing.document) if columns else {}
    voted = {}
    for name, values in alternatives.items():
        spans = [(proof.start, proof.end) for _, proof in values if proof.start is not None and proof.end is not None]
        if by_row := _elected(columns, list(map(listing.document.text_range, spans))):
            voted[name] = FieldColumn(missing[name], by_row)
    return voted


@lru_cache(maxsize=16)
def _model(fields: tuple[tuple[str, Field], ...]) -> Model:
    return Model.for_schema(dict(fields))


def _elected(columns: Sequence[ColumnValues], places: Sequence[Slice]) -> ColumnValues:
    """Return the column that has most of the places, less the words that stand around them in all rows."""
    votes = Counter(
        (index, mention.value[: start - mention.place[0]], mention.value[end - mention.place[0] :])
        for index, column in enumerate(columns)
        for mention in (value.mentions[0] for value in column.values())
        for start, end in places
        if mention.place and mention.place[0] <= start < end <= mention.place[1]
    )
    if 2 * max(votes.values(), default=0) <= len(places):
        return {}
    [((index, before, after), count)] = votes.most_common(1)
    share = count / len(places)
    return {row: RowValue(_within(value.mentions, before, after), share) for row, value in columns[index].items()}


def _within(mentions: list[Mention], before: str, after: str) -> list[Mention]:
    cut = []
    for mention in mentions:
        if mention.place and mention.value.startswith(before) and mention.value.endswith(after):
            place = mention.place[0] + len(before), mention.place[1] - len(after)
            cut.append(Mention(mention.value[len(before) : len(mention.value) - len(after)], place))
    return cut
