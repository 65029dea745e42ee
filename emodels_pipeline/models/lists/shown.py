"""A list that the page shows: its rows' cells are ranked for each role, and the rows vote."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from emodels_pipeline.document.dates import parse_date
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.models.lists.alignment import aligned_columns, kind_of
from emodels_pipeline.models.lists.cell_features import describe_cells
from emodels_pipeline.models.lists.cells import Cell, find_cells
from emodels_pipeline.models.lists.chooser import Chooser, Features, chances
from emodels_pipeline.models.lists.listing import Column, Reading, Readings, RowRole
from emodels_pipeline.models.lists.outline import Outline, Row
from emodels_pipeline.models.lists.tables import Table

_TEXTS = ("element", "node", "captioned")
_TIME = re.compile(r"(?=.*\d).{2,80}|.{5,24}", re.DOTALL)
# The cells that are worth ranking for each role that has trees.
CANDIDATES: dict[str, Callable[[Cell], bool]] = {
    "name": lambda cell: cell.kind in (*_TEXTS, "attribute") and len(cell.text) <= 400 and len(cell.nodes) <= 12,
    "url": lambda cell: cell.kind == "link",
    "price": lambda cell: cell.kind == "amount",
    "date": lambda cell: cell.kind in (*_TEXTS, "date") and len(cell.nodes) <= 4 and bool(_TIME.fullmatch(cell.text)),
    "author": lambda cell: (
        cell.kind in _TEXTS and len(cell.text) <= 50 and len(cell.nodes) <= 2 and not cell.text.isdigit()
    ),
    "text": lambda cell: cell.kind in ("element", "node", "run"),
}
# How much its column's record in the other rows counts for a cell, beside its own chance.
_VOTE = 0.5
_LEAST_CHANCE = 0.3
_BY_RULE = 0.9
_DECORATION = re.compile(r"icon|sprite|spinner|placeholder|pixel|badge|blank|spacer|star|\.svg", re.IGNORECASE)
_SCORE = re.compile(
    r"(?<![\d./])\d(?:[.,]\d\d?)? ?(?:(?:out of|of|von|sur|de|/) ?(?:5|10)(?![\d/])|stars?\b)"
    r"|(?P<stars>★(?: ?[★☆]){1,4})"
)
_BARE_SCORE = re.compile(r"\d(?:[.,]\d\d?)?")
_LONGEST_RATING = 60
_LEAST_SUMMARY_WORDS = 7

Picks = dict[int, tuple[Cell, float]]


class ShownList:
    """Posts have a text and an author, and no name, link or price of their own."""

    def __init__(
        self,
        outline: Outline,
        rows: Sequence[Row],
        confidence: float = 1.0,
        roles: Mapping[str, Chooser] = {},
        tables: Sequence[Table] = (),
        are_posts: bool = False,
    ) -> None:
        self.outline, self.rows, self.confidence = outline, rows, confidence
        self.size = len(rows)
        self.has_headers = bool(tables)
        self.are_posts = are_posts
        self._roles, self._tables = roles, tables
        self._picks: dict[str, Picks] = {}

    @cached_property
    def cells(self) -> list[Cell]:
        return find_cells(self.outline, self.rows)

    @cached_property
    def features(self) -> Features:
        return describe_cells(self.outline, self.rows, self.cells)

    def mention(self, cell: Cell) -> Mention:
        if cell.place:
            shown = cell.text.replace("\n", " ")
            return (
                Mention(f"{cell.amount.value:f}", cell.place, text=shown) if cell.amount else Mention(shown, cell.place)
            )
        return Mention(cell.text, path=f"{self.outline.path(cell.element)}/@{cell.attribute}", text=cell.text)

    def choose(self, trees: Chooser, is_candidate: Callable[[Cell], bool], is_sure: bool = False) -> Picks:
        """Return each row's likeliest cell, where that is likelier than none."""
        indexes = [index for index, cell in enumerate(self.cells) if is_candidate(cell)]
        if not indexes:
            return {}
        cells, scores = [self.cells[index] for index in indexes], trees.scores(self.features.take(indexes))
        bounds = np.flatnonzero(np.diff([cell.row for cell in cells])) + 1
        own = np.concatenate([chances(part, is_sure) for part in np.split(scores, bounds)])
        _, columns = np.unique([cell.column * 1000 + cell.repeat for cell in cells], return_inverse=True)
        voted = (1 - _VOTE) * own + _VOTE * (np.bincount(columns, own) / np.bincount(columns))[columns]
        picks = {}
        for of_row in np.split(np.arange(len(cells)), bounds):
            # Copies of one value, such as a title and its picture's `alt`, share its chance.
            totals: dict[str, float] = defaultdict(float)
            for index in of_row:
                totals[_value(cells[index])] += voted[index]
            best = cells[max(of_row, key=lambda i: (totals[_value(cells[i])], bool(cells[i].place), voted[i]))]
            if is_sure or sum(totals.values()) >= _LEAST_CHANCE:
                picks[best.row] = best, min(totals[_value(best)], 1.0)
        return picks

    def readings(self, picks: Picks, many: bool = False) -> Readings:
        """Return the picked cells' values. With `many`, the others of their columns come too."""
        found = {row: Reading([] if many else [self.mention(cell)], chance) for row, (cell, chance) in picks.items()}
        for cell in self.cells if many else ():
            if cell.row in picks and cell.column == picks[cell.row][0].column:
                found[cell.row].mentions.append(self.mention(cell))
        return found

    def role(self, role: RowRole) -> Readings:
        by_rule = {"image": self._images, "old_price": self._old_prices, "date": self._whole_dates}
        if role == "text":
            # Only a post's text keeps its line breaks.
            picks = self._picked(role).items()
            return {row: Reading([Mention(cell.text, cell.place)], chance) for row, (cell, chance) in picks}
        if role == "rating":
            return self._ratings()
        if role == "summary":
            return self._summaries()
        return self.readings(by_rule[role]() if role in by_rule else self._picked(role.removesuffix("_text")))

    def _picked(self, role: str) -> Picks:
        if role not in self._picks:
            is_sure = self.are_posts and role in ("text", "author")
            self._picks[role] = self.choose(self._roles[role], CANDIDATES[role], is_sure)
        return self._picks[role]

    def is_titled(self) -> bool:
        """Tell whether the rows have titles of their own that lead to other pages, as posts do not."""
        names, links = self._picked("name"), self._picked("url")
        titled = [row for row in names.keys() & links.keys() if names[row][0].text.count(" ") > 1]
        titles, pages = ({_value(picks[row][0]) for row in titled} for picks in (names, links))
        return 2 * min(len(titles), len(pages)) > max(self.size, 2)

    def _images(self) -> Picks:
        images = [cell for cell in self.cells if cell.kind == "image"]
        rows_with = Counter(text for text, _ in {(cell.text, cell.row) for cell in images})
        own = (cell for cell in images if rows_with[cell.text] <= max(1, self.size / 3))
        return _first_of_each_row(cell for cell in own if not _DECORATION.search(cell.text.rpartition("/")[2]))

    def _old_prices(self) -> Picks:
        prices = {row: cell.amount.value for row, (cell, _) in self._picked("price").items() if cell.amount}
        if not prices:
            return {}
        is_former = self.features["price.former"] > self.features["price.other_amount"]
        former = (cell for cell, is_it in zip(self.cells, is_former, strict=True) if is_it and cell.row in prices)
        return _first_of_each_row(cell for cell in former if cell.amount and cell.amount.value > prices[cell.row])

    def _summaries(self) -> Readings:
        """Return the column of running text, other than the rows' names."""
        names = {" ".join(cell.text.split()) for cell, _ in self._picked("name").values()}

        def prose(column: Column) -> int:
            return sum(text.count(" ") + 1 >= _LEAST_SUMMARY_WORDS and text not in names for text in column.texts())

        best = max(self.columns(), key=prose, default=None)
        return best.readings if best and 2 * prose(best) > len(best.readings) else {}

    def _ratings(self) -> Readings:
        """Find each row's first score: in words, in stars, or in an element that says it holds one."""
        readings: Readings = {}
        for cell in self.cells:
            if cell.row in readings or cell.kind in ("link", "image") or len(cell.text) > _LONGEST_RATING:
                continue
            mention, names = self.mention(cell), self.outline.names[cell.inner]
            if score := _SCORE.search(cell.text):
                place = cell.place and (cell.place[0] + score.start(), cell.place[0] + score.end())
                value = str(score["stars"].count("★")) if score["stars"] else score[0]
                readings[cell.row] = Reading(
                    [replace(mention, value=value, place=place, text=mention.text if not place else score[0])], _BY_RULE
                )
            elif "rating" in names and "count" not in names and _BARE_SCORE.fullmatch(cell.text):
                readings[cell.row] = Reading([mention], _BY_RULE)
        return readings

    def _whole_dates(self) -> Picks:
        """Where a row shows "2 days ago", an attribute there often has the day."""
        picks, locale = dict(self._picked("date")), self.outline.document.locale
        for cell in self.cells:
            if cell.attribute in ("datetime", "title", "content") and cell.row in picks:
                shown, chance = picks[cell.row]
                is_there = cell.nodes.start < shown.nodes.stop and shown.nodes.start < cell.nodes.stop
                is_better = cell.attribute == "datetime" or not parse_date(shown.text, locale)
                if is_there and is_better and parse_date(cell.text, locale):
                    picks[cell.row] = cell, chance
        return picks

    def columns(self) -> list[Column]:
        return self._columns

    @cached_property
    def _columns(self) -> list[Column]:
        if not self._tables:
            return aligned_columns(self.outline, self.cells, self.size)
        numbers = {row.start: number for number, row in enumerate(self.rows)}
        columns: dict[tuple[int, str], dict[int, range]] = defaultdict(dict)
        for table in self._tables:
            for row, cells in table.rows.items():
                for column, cell in cells.items():
                    if nodes := self.outline.nodes[cell]:
                        columns[column, table.headers.get(column, "")][numbers[row]] = nodes
        return [self._table_column(header, by_row) for (_, header), by_row in sorted(columns.items())]

    def _table_column(self, header: str, by_row: dict[int, range]) -> Column:
        text = self.outline.document.text
        places = {row: self.outline.place(nodes.start, nodes.stop) for row, nodes in by_row.items()}
        readings = {
            row: Reading([Mention(text[slice(*place)].replace("\n", " "), place)], 1.0) for row, place in places.items()
        }
        last = max(by_row)
        name = header or kind_of(self.outline, by_row[last], text[slice(*places[last])])
        return Column(name, readings, is_captioned=bool(header))


def _value(cell: Cell) -> str:
    return (
        f"{cell.amount.value:f}" if cell.amount else cell.text.partition("#")[0] if cell.kind == "link" else cell.text
    )


def _first_of_each_row(cells: Iterable[Cell]) -> Picks:
    picks: Picks = {}
    for cell in cells:
        picks.setdefault(cell.row, (cell, _BY_RULE))
    return picks
