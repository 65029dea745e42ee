"""A list that the page shows: its rows' cells are ranked for each role, and the rows vote."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.table import Floats, Indexes, Mask, hashed, running
from emodels_pipeline.document.urls import NOT_A_LOCATION
from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.lists import rules
from emodels_pipeline.models.lists.alignment import aligned_columns
from emodels_pipeline.models.lists.cell_features import describe_cells, stand_ins
from emodels_pipeline.models.lists.cells import CellTable
from emodels_pipeline.models.lists.listing import ColumnValues, ListColumn, RowRole, RowValue
from emodels_pipeline.models.lists.page import ListPage
from emodels_pipeline.models.lists.ranges import RowRanges, Runs, numbered
from emodels_pipeline.models.lists.rules import ChosenCell, ChosenCells
from emodels_pipeline.models.lists.tables import TableGrid, table_columns
from emodels_pipeline.models.ranking.ranker import Features, Ranker

RANKED_ROLES = ("name", "url", "price", "date", "author", "text")
# How much its column's record in the other rows counts for a cell, beside its own probability.
_VOTE = 0.5
_LEAST_PROBABILITY = 0.3


def role_candidates(cells: CellTable) -> dict[str, Mask]:
    """Return the cells that are worth ranking for each of the `RANKED_ROLES`."""
    is_text, nodes, length = cells.of_kind("element", "node", "captioned"), cells.stop - cells.first, cells.length
    digits = running(cells.page.has_digit)
    has_digit = digits[cells.stop] > digits[cells.first]
    fits_time = np.where(has_digit, (length >= 2) & (length <= 80), (length >= 5) & (length <= 24))
    is_number = np.array([cell.text.isdigit() for cell in cells.all], bool)
    return {
        "name": (is_text | cells.of_kind("attribute")) & (length <= 400) & (nodes <= 12),
        "url": np.array([cell.kind == "link" and not NOT_A_LOCATION.match(cell.text) for cell in cells.all], bool),
        "price": cells.of_kind("amount"),
        "date": (is_text | cells.of_kind("date")) & (nodes <= 4) & fits_time,
        "author": is_text & (length > 1) & (length <= 50) & (nodes <= 2) & ~is_number,
        "text": cells.of_kind("element", "node", "run"),
    }


class ShownList:
    """Posts have a text and an author, and no name, link or price of their own."""

    def __init__(
        self,
        page: ListPage,
        rows: RowRanges,
        confidence: float,
        roles: Mapping[str, Ranker],
        tables: Sequence[TableGrid] = (),
        are_posts: bool = False,
    ) -> None:
        self.page, self.document, self.rows, self.confidence = page, page.document, rows, confidence
        self.size, self.has_headers, self.are_posts = len(rows), bool(tables), are_posts
        self._roles, self._tables = roles, tables
        self._chosen: dict[str, ChosenCells] = {}
        self._by_role: dict[RowRole, ColumnValues] = {}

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

    @cached_property
    def _values(self) -> Indexes:
        return np.array([hash(cell.value) for cell in self.cells.all], np.intp)

    def _choose(self, candidates: Indexes, scores: Floats, one_is_right: bool = False) -> ChosenCells:
        """Return each row's likeliest cell, unless the row is unlikely to have any."""
        cells, rows = self.cells, Runs(self.cells.row[candidates])
        odds = np.exp(scores.astype(float).clip(-30, 30))
        own = odds / (rows.total(odds) + (not one_is_right))[rows.ids]
        columns = numbered(hashed(cells.column[candidates], cells.repeat[candidates]))
        voted = (1 - _VOTE) * own + _VOTE * (np.bincount(columns, own) / np.bincount(columns))[columns]
        # Copies of one value, such as a title and its picture's `alt`, pool their probabilities.
        copies = numbered(hashed(rows.ids, self._values[candidates]))
        pooled = np.bincount(copies, voted)[copies]
        best = rows.best(pooled, ~cells.of_kind("attribute", "link", "image")[candidates], voted)
        best = best[one_is_right | (rows.total(voted) >= _LEAST_PROBABILITY)]
        chosen = zip(candidates[best].tolist(), np.minimum(pooled[best], 1).tolist(), strict=True)
        return {cells.all[index].row: ChosenCell(cells.all[index], probability) for index, probability in chosen}

    def trained_column(self, field: Field, ranker: Ranker) -> ColumnValues:
        """Return what a field's own trees choose. They may have learned any word, so every row is described."""
        cells, candidates = self.cells, np.flatnonzero(self.cells.may_hold(field))
        chosen = self._choose(candidates, ranker.scores(self._features.take(candidates.tolist())))
        if not field.is_list:
            return self._mentioned(chosen)
        columns = dict(zip(cells.all, cells.column.tolist(), strict=True))
        by_row = {row: RowValue([], probability) for row, (_, probability) in chosen.items()}
        for cell, column in columns.items():
            if cell.row in chosen and column == columns[chosen[cell.row].cell]:
                by_row[cell.row].mentions.append(cells.mention(cell))
        return by_row

    def _mentioned(self, chosen: ChosenCells) -> ColumnValues:
        return {row: RowValue([self.cells.mention(cell)], probability) for row, (cell, probability) in chosen.items()}

    def role(self, role: RowRole) -> ColumnValues:
        if role not in self._by_role:
            self._by_role[role] = self._values_of(role)
        return self._by_role[role]

    def _values_of(self, role: RowRole) -> ColumnValues:
        match role:
            case "text":
                # Only a post's text keeps its line breaks.
                texts = self._ranked(role).items()
                return {row: RowValue([Mention(cell.text, cell.place)], share) for row, (cell, share) in texts}
            case "rating":
                return rules.ratings(self.cells)
            case "summary":
                names = {name.mentions[0].value for name in self.role("name").values()}
                return rules.summaries(self.columns, names)
            case _:
                return self._mentioned(self._cells_of(role))

    def _cells_of(self, role: RowRole) -> ChosenCells:
        match role:
            case "url":
                return rules.title_links(self.cells, self._ranked("url"), self._ranked("name"))
            case "image":
                return rules.images(self.cells)
            case "old_price" if not self._ranked("price"):
                return {}
            case "old_price":
                features, numbers = self._examples
                is_former = (features["price.former"] > features["price.other_amount"])[numbers]
                return rules.old_prices(compress(self.cells.all, is_former), self._ranked("price"))
            case "date":
                return rules.whole_dates(self.cells, self._ranked("date"))
            case "author":
                # A row that names no author must not be given its title, its date or its text for one.
                others = map(self._ranked, ("date", "text") if self.are_posts else ("name",))
                taken = {(row, cell.text) for chosen in others for row, (cell, _) in chosen.items()}
                return {row: own for row, own in self._ranked(role).items() if (row, own.cell.text) not in taken}
            case _:
                return self._ranked("date" if role == "date_text" else role)

    def _ranked(self, role: str) -> ChosenCells:
        if role not in self._chosen:
            (features, numbers), candidates = self._examples, np.flatnonzero(self._candidates[role])
            examples, copies = np.unique(numbers[candidates], return_inverse=True)
            scores = self._roles[role].scores(features.take(examples.tolist()))[copies]
            self._chosen[role] = self._choose(candidates, scores, self.are_posts and role in ("text", "author"))
        return self._chosen[role]

    def is_titled(self) -> bool:
        """Tell whether the rows have titles of their own that lead to other pages, as posts do not."""
        names, links = self._ranked("name"), self._ranked("url")
        titled = [row for row in names.keys() & links.keys() if names[row].cell.text.count(" ") > 1]
        titles, pages = ({chosen[row].cell.value for row in titled} for chosen in (names, links))
        return 2 * min(len(titles), len(pages)) > max(self.size, 2)
