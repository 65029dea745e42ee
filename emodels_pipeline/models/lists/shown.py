"""A list that the page shows: its rows' cells are ranked for each role, and the rows vote.

Rules find the roles that no corpus labels: pictures, former prices, ratings and summaries.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from emodels_pipeline.document.dates import parse_date
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.table import Floats, Indexes, Mask, hashed
from emodels_pipeline.document.urls import NOT_A_LOCATION
from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.lists.alignment import aligned_columns
from emodels_pipeline.models.lists.cell_features import describe_cells, stand_ins
from emodels_pipeline.models.lists.cells import Cell, CellTable
from emodels_pipeline.models.lists.listing import ColumnValues, FoundList, ListColumn, RowRole, RowValue
from emodels_pipeline.models.lists.page import ListPage
from emodels_pipeline.models.lists.ranges import RowRanges, Runs, numbered
from emodels_pipeline.models.lists.tables import TableGrid, table_columns
from emodels_pipeline.models.ranking.ranker import Features, Ranker, choice_probabilities

# How much its column's record in the other rows counts for a cell, beside its own probability.
_VOTE = 0.5
_LEAST_PROBABILITY = 0.3
_BY_RULE = 0.9
_DECORATION = re.compile(r"icon|sprite|spinner|placeholder|pixel|badge|blank|spacer|star|\.svg", re.IGNORECASE)
SCORE = re.compile(
    r"(?<![\d./])\d(?:[.,]\d\d?)? ?(?:(?:out of|of|von|sur|de|/) ?(?:5|10)(?![\d/])|stars?\b)"
    r"|(?P<stars>★(?: ?[★☆]){1,4})"
)
_BARE_SCORE = re.compile(r"\d(?:[.,]\d\d?)?")
_CLOCK = re.compile(r"[\d:]+:\d\d(?: ?[ap]m)?", re.IGNORECASE)
_LONGEST_RATING, _LEAST_SUMMARY_WORDS = 60, 7


class _ChosenCell(NamedTuple):
    cell: Cell
    probability: float


# By the number of the row. A row may have none.
_ChosenCells = dict[int, _ChosenCell]


def role_candidates(cells: CellTable) -> dict[str, Mask]:
    """Return the cells that are worth ranking for each role that has trees."""
    is_text, nodes, length = cells.of_kind("element", "node", "captioned"), cells.stop - cells.first, cells.length
    has_digit = cells.sum_nodes(cells.page.has_digit) > 0
    fits_time = np.where(has_digit, (length >= 2) & (length <= 80), (length >= 5) & (length <= 24))
    is_number = np.array([cell.text.isdigit() for cell in cells.all], bool)
    # A time of day in an element of its own is the end of the date before it.
    ends_date = [bool(cells.page.dates.get(cell.first - 1) and _CLOCK.fullmatch(cell.text)) for cell in cells.all]
    return {
        "name": (is_text | cells.of_kind("attribute")) & (length <= 400) & (nodes <= 12),
        "url": np.array([cell.kind == "link" and not NOT_A_LOCATION.match(cell.text) for cell in cells.all], bool),
        "price": cells.of_kind("amount"),
        "date": (is_text | cells.of_kind("date")) & (nodes <= 4) & fits_time & ~np.array(ends_date, bool),
        "author": is_text & (length > 1) & (length <= 50) & (nodes <= 2) & ~is_number,
        "text": cells.of_kind("element", "node", "run"),
    }


class ShownList(FoundList):
    def __init__(
        self, page: ListPage, rows: RowRanges, confidence: float, roles: Mapping[str, Ranker], tables: list[TableGrid]
    ) -> None:
        super().__init__(page.document, len(rows), confidence)
        self.page, self.rows, self.has_headers = page, rows, bool(tables)
        self._roles, self._tables = roles, tables
        self._chosen: dict[str, _ChosenCells] = {}

    @cached_property
    def cells(self) -> CellTable:
        return CellTable(self.page, self.rows)

    @cached_property
    def columns(self) -> list[ListColumn]:
        return table_columns(self.page, self._tables) if self._tables else aligned_columns(self.cells)

    def content(self, row: int) -> str:
        return self.document.text[slice(*self.document.text_slice(range(self.rows.first[row], self.rows.stop[row])))]

    @cached_property
    def _candidates(self) -> dict[str, Mask]:
        return role_candidates(self.cells)

    @cached_property
    def _examples(self) -> tuple[Features, Indexes]:
        """The features of a few rows' cells, and for each cell the number of the one that stands for it."""
        described, numbers = np.unique(stand_ins(self.cells), return_inverse=True)
        return describe_cells(self.cells, described), numbers

    @cached_property
    def _features(self) -> Features:
        return describe_cells(self.cells, np.arange(len(self.cells)))

    def _choose(self, candidates: Indexes, scores: Floats, one_is_right: bool = False) -> _ChosenCells:
        """Return each row's likeliest cell, unless the row is unlikely to have any."""
        cells, rows = self.cells, Runs(self.cells.row[candidates])
        own = choice_probabilities(scores, one_is_right, rows.ids)
        columns = numbered(hashed(cells.column[candidates], cells.repeat[candidates]))
        voted = (1 - _VOTE) * own + _VOTE * (np.bincount(columns, own) / np.bincount(columns))[columns]
        # Copies of one value, such as a title and its picture's `alt`, pool their probabilities.
        copies = numbered(hashed(rows.ids, [hash(cells.all[index].value) for index in candidates.tolist()]))
        pooled = np.bincount(copies, voted)[copies]
        best = rows.best(pooled, ~cells.of_kind("attribute", "link", "image")[candidates], voted)
        best = best[one_is_right | (rows.total(voted) >= _LEAST_PROBABILITY)]
        chosen = zip(candidates[best].tolist(), np.minimum(pooled[best], 1).tolist(), strict=True)
        return {cells.all[index].row: _ChosenCell(cells.all[index], probability) for index, probability in chosen}

    def _ranked(self, role: str) -> _ChosenCells:
        if role not in self._chosen:
            (features, numbers), candidates = self._examples, np.flatnonzero(self._candidates[role])
            examples, copies = np.unique(numbers[candidates], return_inverse=True)
            scores = self._roles[role].scores(features.take(examples.tolist()))[copies]
            self._chosen[role] = self._choose(candidates, scores, self.are_posts and role in ("text", "author"))
        return self._chosen[role]

    def trained_column(self, field: Field, ranker: Ranker) -> ColumnValues:
        """Return what a field's own trees choose. They may have learned any word, so every row is described."""
        cells, candidates = self.cells, np.flatnonzero(self.cells.may_hold(field))
        chosen = self._choose(candidates, ranker.scores(self._features.take(candidates.tolist())))
        columns = dict(zip(cells.all, cells.column.tolist(), strict=True))
        by_row = {row: RowValue([], probability) for row, (_, probability) in chosen.items()}
        for cell in (cell for cell in columns if cell.row in chosen):
            if cell is (best := chosen[cell.row].cell) or (field.is_list and columns[cell] == columns[best]):
                by_row[cell.row].mentions.append(cells.mention(cell))
        return by_row

    def is_titled(self) -> bool:
        """Tell whether the rows have titles of their own that lead to other pages, as posts do not."""
        names, links = self._ranked("name"), self._ranked("url")
        titled = [row for row in names.keys() & links.keys() if names[row].cell.text.count(" ") > 1]
        titles, pages = ({chosen[row].cell.value for row in titled} for chosen in (names, links))
        return 2 * min(len(titles), len(pages)) > max(self.size, 2)

    def _values_of(self, role: RowRole) -> ColumnValues:
        match role:
            case "rating":
                found = ((cell.row, rating) for cell in reversed(self.cells.all) if (rating := self._rating(cell)))
                return {row: RowValue([rating], _BY_RULE) for row, rating in found}
            case "summary":
                return self._summaries()
            case "text":
                # Only a post's text keeps its line breaks.
                texts = self._ranked(role).items()
                return {row: RowValue([Mention(cell.text, cell.place)], share) for row, (cell, share) in texts}
        rules = {
            "url": self._title_links,
            "image": self._images,
            "old_price": self._old_prices,
            "date": self._whole_dates,
            "author": self._authors,
        }
        chosen = rules[role]() if role in rules else self._ranked(role.removesuffix("_text"))
        return {row: RowValue([self.cells.mention(cell)], probability) for row, (cell, probability) in chosen.items()}

    def _title_links(self) -> _ChosenCells:
        """Of a row's links, prefer the one around its name. Its swatches and its picture may lead to other variants."""
        links = self._ranked("url")
        shown = {row: name.first for row, (name, _) in self._ranked("name").items() if name.place and row in links}
        around = (cell for cell in self.cells.each("link") if cell.first <= shown.get(cell.row, -1) < cell.stop)
        return links | {cell.row: links[cell.row]._replace(cell=cell) for cell in around}

    def _images(self) -> _ChosenCells:
        """Choose each row's first picture that is its own, and no icon."""
        pictures = [cell for cell in self.cells.each("image") if not _DECORATION.search(cell.text.rpartition("/")[2])]
        rows_with = Counter(source for source, _ in {(cell.text, cell.row) for cell in pictures})
        return _first_of_each_row([cell for cell in pictures if rows_with[cell.text] <= max(1, self.size / 3)])

    def _old_prices(self) -> _ChosenCells:
        """Choose each row's first amount that is marked as a former one, and is above its price."""
        prices = {row: cell.amount.value for row, (cell, _) in self._ranked("price").items() if cell.amount}
        features, numbers = self._examples
        is_former = (features["price.former"] > features["price.other_amount"])[numbers] if prices else ()
        former = (cell for cell in compress(self.cells.all, is_former) if cell.row in prices)
        return _first_of_each_row([cell for cell in former if cell.amount and cell.amount.value > prices[cell.row]])

    def _whole_dates(self) -> _ChosenCells:
        """Where a row shows "2 days ago", an attribute there often has the day."""
        chosen, locale = dict(self._ranked("date")), self.document.locale
        for cell in self.cells.each("attribute"):
            if cell.attribute in ("datetime", "title", "content") and cell.row in chosen:
                shown, probability = chosen[cell.row]
                is_there = cell.first < shown.stop and shown.first < cell.stop
                is_better = is_there and (cell.attribute == "datetime" or not parse_date(shown.text, locale))
                if is_better and parse_date(cell.text, locale):
                    chosen[cell.row] = _ChosenCell(cell, probability)
        return chosen

    def _authors(self) -> _ChosenCells:
        """A row that names no author must not be given its title, its date or its text for one."""
        others = map(self._ranked, ("date", "text") if self.are_posts else ("name",))
        taken = {(row, cell.text) for chosen in others for row, (cell, _) in chosen.items()}
        return {row: own for row, own in self._ranked("author").items() if (row, own.cell.text) not in taken}

    def _summaries(self) -> ColumnValues:
        """Return the column of running text. The rows' names, their ratings and a line that they share are none."""
        names = {name.mentions[0].value for name in self.role("name").values()}

        def sentences(column: ColumnValues) -> int:
            own = {value.mentions[0].value for value in column.values()} - names
            return sum(text.count(" ") + 1 >= _LEAST_SUMMARY_WORDS and not SCORE.search(text) for text in own)

        best = max((column.by_row for column in self.columns), key=sentences, default={})
        return best if 2 * sentences(best) > len(best) else {}

    def _rating(self, cell: Cell) -> Mention | None:
        """Return the score that a cell gives: in words, in stars, or in an element that says it holds one."""
        if cell.kind in ("link", "image") or len(cell.text) > _LONGEST_RATING:
            return None
        if not (score := SCORE.search(cell.text)):
            names = self.page.table.names[cell.inner]
            is_named = "rating" in names and "count" not in names
            return self.cells.mention(cell) if is_named and _BARE_SCORE.fullmatch(cell.text) else None
        value = str(score["stars"].count("★")) if score["stars"] else score[0]
        if cell.place:
            return Mention(value, (cell.place[0] + score.start(), cell.place[0] + score.end()), text=score[0])
        return self.cells.mention(cell).meaning(value)


def _first_of_each_row(cells: Sequence[Cell]) -> _ChosenCells:
    return {cell.row: _ChosenCell(cell, _BY_RULE) for cell in reversed(cells)}
