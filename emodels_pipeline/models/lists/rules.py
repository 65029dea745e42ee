"""The roles that rules find among the rows' cells, since no corpus labels them: pictures, former prices and ratings."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from emodels_pipeline.document.dates import parse_date
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.models.lists.cells import Cell, Pick, Picks, mention_of
from emodels_pipeline.models.lists.listing import Column, Reading, Readings
from emodels_pipeline.models.lists.outline import Outline
from emodels_pipeline.models.ranking.ranker import Features

_CONFIDENCE = 0.9
_DECORATION = re.compile(r"icon|sprite|spinner|placeholder|pixel|badge|blank|spacer|star|\.svg", re.IGNORECASE)
SCORE = re.compile(
    r"(?<![\d./])\d(?:[.,]\d\d?)? ?(?:(?:out of|of|von|sur|de|/) ?(?:5|10)(?![\d/])|stars?\b)"
    r"|(?P<stars>★(?: ?[★☆]){1,4})"
)
_BARE_SCORE = re.compile(r"\d(?:[.,]\d\d?)?")
_LONGEST_RATING = 60
_LEAST_SUMMARY_WORDS = 7


def images(cells: Sequence[Cell], rows: int) -> Picks:
    """Pick each row's first picture that is its own, and no icon."""
    pictures = [cell for cell in cells if cell.kind == "image"]
    rows_with = Counter(source for source, _ in {(cell.text, cell.row) for cell in pictures})
    own = (cell for cell in pictures if rows_with[cell.text] <= max(1, rows / 3))
    return _first_of_each_row(cell for cell in own if not _DECORATION.search(cell.text.rpartition("/")[2]))


def old_prices(cells: Sequence[Cell], features: Features, prices: Picks) -> Picks:
    """Pick each row's first amount that is marked as a former one, and is above its price."""
    current = {row: cell.amount.value for row, (cell, _) in prices.items() if cell.amount}
    if not current:
        return {}
    is_former = features["price.former"] > features["price.other_amount"]
    former = (cell for cell, is_marked in zip(cells, is_former, strict=True) if is_marked and cell.row in current)
    return _first_of_each_row(cell for cell in former if cell.amount and cell.amount.value > current[cell.row])


def _first_of_each_row(cells: Iterable[Cell]) -> Picks:
    picks: Picks = {}
    for cell in cells:
        picks.setdefault(cell.row, Pick(cell, _CONFIDENCE))
    return picks


def title_links(outline: Outline, cells: Sequence[Cell], links: Picks, names: Picks) -> Picks:
    """Of a row's links, prefer the one around its name. Its swatches and its picture may lead to other variants."""
    picks = dict(links)
    for cell in cells:
        if cell.kind == "link" and cell.row in links and cell.row in names:
            name = names[cell.row].cell
            if name.place and cell.element <= name.inner < outline.ends[cell.element]:
                picks[cell.row] = Pick(cell, links[cell.row].chance)
    return picks


def whole_dates(cells: Sequence[Cell], shown_dates: Picks, locale: str) -> Picks:
    """Where a row shows "2 days ago", an attribute there often has the day."""
    picks = dict(shown_dates)
    for cell in cells:
        if cell.attribute in ("datetime", "title", "content") and cell.row in picks:
            shown, chance = picks[cell.row]
            is_there = cell.nodes.start < shown.nodes.stop and shown.nodes.start < cell.nodes.stop
            is_better = cell.attribute == "datetime" or not parse_date(shown.text, locale)
            if is_there and is_better and parse_date(cell.text, locale):
                picks[cell.row] = Pick(cell, chance)
    return picks


def summaries(columns: Sequence[Column], names: Collection[str]) -> Readings:
    """Return the column of running text. The rows' names, their ratings and a line that they share are none."""

    def sentences(column: Column) -> int:
        own = {text for text in column.texts() if text not in names and not SCORE.search(text)}
        return sum(text.count(" ") + 1 >= _LEAST_SUMMARY_WORDS for text in own)

    best = max(columns, key=sentences, default=None)
    return best.readings if best and 2 * sentences(best) > len(best.readings) else {}


def ratings(outline: Outline, cells: Sequence[Cell]) -> Readings:
    readings: Readings = {}
    for cell in cells:
        may_be_one = cell.kind not in ("link", "image") and len(cell.text) <= _LONGEST_RATING
        if may_be_one and cell.row not in readings and (rating := _rating(outline, cell)):
            readings[cell.row] = Reading([rating], _CONFIDENCE)
    return readings


def _rating(outline: Outline, cell: Cell) -> Mention | None:
    """Return the score that a cell gives: in words, in stars, or in an element that says it holds one."""
    score = SCORE.search(cell.text)
    if not score:
        names = outline.names[cell.inner]
        is_named = "rating" in names and "count" not in names
        return mention_of(outline, cell) if is_named and _BARE_SCORE.fullmatch(cell.text) else None
    value = str(score["stars"].count("★")) if score["stars"] else score[0]
    if cell.place:
        return Mention(value, (cell.place[0] + score.start(), cell.place[0] + score.end()), text=score[0])
    return replace(mention_of(outline, cell), value=value)
