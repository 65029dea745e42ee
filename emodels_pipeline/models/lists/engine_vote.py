"""Finding the fields that nothing on the page names: the engine reads a few rows as pages, and those rows vote."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

from lxml.html import tostring

from emodels_pipeline.document import Document, Page, Result
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.result import evidence_in
from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.lists.listing import Reading, Readings
from emodels_pipeline.models.lists.picking import Picked, not_given, role_of
from emodels_pipeline.models.lists.shown import ShownList
from emodels_pipeline.models.model import Model

_VOTERS = 5


def engine_columns(listing: ShownList, fields: Mapping[str, Field], found: Mapping[str, Picked]) -> dict[str, Picked]:
    """Give each field that is still missing the column, of those left, in which most of the voters found it."""
    missing = {name: field for name, field in fields.items() if name not in found and not role_of(name, field)}
    if not missing:
        return {}
    given = [picked.readings for picked in found.values()]
    columns = [left for column in listing.columns if (left := not_given(column.readings, given))]
    if not columns:
        return {}
    voters = range(listing.size)[:: max(1, listing.size // _VOTERS)][:_VOTERS]
    pages = [_as_page(listing, row) for row in voters]
    results = _engine(tuple(missing.items())).read(pages, reader="none")
    picked = {}
    for name, field in missing.items():
        found_in_rows = {row: _shown_text(result, name) for row, result in zip(voters, results, strict=True)}
        if readings := _elected(columns, found_in_rows):
            picked[name] = Picked(field, readings)
    return picked


@lru_cache(maxsize=16)
def _engine(fields: tuple[tuple[str, Field], ...]) -> Model:
    return Model.for_schema(dict(fields))


def _as_page(listing: ShownList, number: int) -> Document:
    outline, row = listing.outline, listing.rows[number]
    tops = (position for position in range(row.start, row.end) if outline.parents[position] < row.start)
    html = "".join(tostring(outline.elements[position], encoding="unicode") for position in tops)
    return Document(Page.from_html(f'<html lang="{outline.document.locale}"><body>{html}', outline.document.url))


def _shown_text(result: Result, name: str) -> str:
    return next((evidence.text for evidence in evidence_in(result.evidence.get(name))), "")


def _elected(columns: Sequence[Readings], found: Mapping[int, str]) -> Readings:
    """Return the column that has most of the texts `found` in some rows, less what stands around them in all."""
    votes: Counter[tuple[int, str, str]] = Counter()
    for row, text in found.items():
        for index, column in enumerate(columns):
            if text and row in column and text in (whole := column[row].mentions[0].value):
                before, _, after = whole.partition(text)
                votes[index, before, after] += 1
    if 2 * max(votes.values(), default=0) <= len(found):
        return {}
    [((index, before, after), count)] = votes.most_common(1)
    share = count / len(found)
    return {row: Reading(_within(reading.mentions, before, after), share) for row, reading in columns[index].items()}


def _within(mentions: list[Mention], before: str, after: str) -> list[Mention]:
    cut = []
    for mention in mentions:
        if mention.place and mention.value.startswith(before) and mention.value.endswith(after):
            place = mention.place[0] + len(before), mention.place[1] - len(after)
            cut.append(Mention(mention.value[len(before) : len(mention.value) - len(after)], place))
    return cut
