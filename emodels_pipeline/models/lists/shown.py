"""A list that the page shows: its rows' cells are ranked for each role, and the rows vote."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np

from emodels_pipeline.document.mention import Mention
from emodels_pipeline.models.lists import rules
from emodels_pipeline.models.lists.alignment import aligned_columns
from emodels_pipeline.models.lists.cell_features import describe_cells
from emodels_pipeline.models.lists.cells import MAX_REPEATS, Cell, Pick, Picks, find_cells, mention_of
from emodels_pipeline.models.lists.listing import Column, Reading, Readings, RowRole
from emodels_pipeline.models.lists.outline import Outline, Row
from emodels_pipeline.models.lists.tables import Table, table_columns
from emodels_pipeline.models.ranking.ranker import Features, Ranker, chances

_TEXTS = ("element", "node", "captioned")
_TIME = re.compile(r"(?=.*\d).{2,80}|.{5,24}", re.DOTALL)
# The cells that are worth ranking for each role that has trees.
CANDIDATES: dict[str, Callable[[Cell], bool]] = {
    "name": lambda cell: cell.kind in (*_TEXTS, "attribute") and len(cell.text) <= 400 and len(cell.nodes) <= 12,
    "url": lambda cell: cell.kind == "link",
    "price": lambda cell: cell.kind == "amount",
    "date": lambda cell: cell.kind in (*_TEXTS, "date") and len(cell.nodes) <= 4 and bool(_TIME.fullmatch(cell.text)),
    "author": lambda cell: (
        cell.kind in _TEXTS and 1 < len(cell.text) <= 50 and len(cell.nodes) <= 2 and not cell.text.isdigit()
    ),
    "text": lambda cell: cell.kind in ("element", "node", "run"),
}
# How much its column's record in the other rows counts for a cell, beside its own chance.
_VOTE = 0.5
_LEAST_CHANCE = 0.3


class ShownList:
    """Posts have a text and an author, and no name, link or price of their own."""

    def __init__(
        self,
        outline: Outline,
        rows: Sequence[Row],
        confidence: float,
        roles: Mapping[str, Ranker],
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

    @cached_property
    def columns(self) -> list[Column]:
        if self._tables:
            return table_columns(self.outline, self._tables)
        return aligned_columns(self.outline, self.cells, self.size)

    def choose(self, trees: Ranker, is_candidate: Callable[[Cell], bool], one_is_right: bool = False) -> Picks:
        """Return each row's likeliest cell, unless the row is unlikely to have any."""
        indexes = [index for index, cell in enumerate(self.cells) if is_candidate(cell)]
        if not indexes:
            return {}
        cells, scores = [self.cells[index] for index in indexes], trees.scores(self.features.take(indexes))
        bounds = [0, *(np.flatnonzero(np.diff([cell.row for cell in cells])) + 1), len(cells)]
        rows = list(map(slice, bounds, bounds[1:]))
        own = np.concatenate([chances(scores[row], one_is_right) for row in rows])
        _, columns = np.unique([cell.column * MAX_REPEATS + cell.repeat for cell in cells], return_inverse=True)
        of_columns = np.bincount(columns, own) / np.bincount(columns)
        voted = ((1 - _VOTE) * own + _VOTE * of_columns[columns]).tolist()
        filled = (row for row in rows if one_is_right or sum(voted[row]) >= _LEAST_CHANCE)
        return {cells[row.start].row: _likeliest(cells[row], voted[row]) for row in filled}

    def readings(self, picks: Picks, many: bool = False) -> Readings:
        """Return the picked cells' values. With `many`, the others of their columns come too."""
        readings = {row: Reading([], chance) for row, (_, chance) in picks.items()}
        for cell in self.cells if many else (pick.cell for pick in picks.values()):
            if cell.row in picks and cell.column == picks[cell.row].cell.column:
                readings[cell.row].mentions.append(mention_of(self.outline, cell))
        return readings

    def role(self, role: RowRole) -> Readings:
        match role:
            case "text":
                # Only a post's text keeps its line breaks.
                picks = self._picked(role).items()
                return {row: Reading([Mention(cell.text, cell.place)], chance) for row, (cell, chance) in picks}
            case "rating":
                return rules.ratings(self.outline, self.cells)
            case "summary":
                names = {" ".join(cell.text.split()) for cell, _ in self._picked("name").values()}
                return rules.summaries(self.columns, names)
            case _:
                return self.readings(self._cells_of(role))

    def _cells_of(self, role: RowRole) -> Picks:
        match role:
            case "url":
                return rules.title_links(self.outline, self.cells, self._picked("url"), self._picked("name"))
            case "image":
                return rules.images(self.cells, self.size)
            case "old_price":
                return rules.old_prices(self.cells, self.features, self._picked("price"))
            case "date":
                return rules.whole_dates(self.cells, self._picked("date"), self.outline.document.locale)
            case "date_text":
                return self._picked("date")
            case "author":
                return self._authors()
            case _:
                return self._picked(role)

    def _authors(self) -> Picks:
        """A row that names no author must not be given its title, its date or its text for one."""
        taken = [self._picked(role) for role in (("date", "text") if self.are_posts else ("name",))]
        texts = {(row, pick.cell.text) for picks in taken for row, pick in picks.items()}
        return {row: pick for row, pick in self._picked("author").items() if (row, pick.cell.text) not in texts}

    def _picked(self, role: str) -> Picks:
        if role not in self._picks:
            one_is_right = self.are_posts and role in ("text", "author")
            self._picks[role] = self.choose(self._roles[role], CANDIDATES[role], one_is_right)
        return self._picks[role]

    def is_titled(self) -> bool:
        """Tell whether the rows have titles of their own that lead to other pages, as posts do not."""
        names, links = self._picked("name"), self._picked("url")
        titled = [row for row in names.keys() & links.keys() if names[row].cell.text.count(" ") > 1]
        titles, pages = ({picks[row].cell.value for row in titled} for picks in (names, links))
        return 2 * min(len(titles), len(pages)) > max(self.size, 2)


def _likeliest(cells: Sequence[Cell], own_chances: Sequence[float]) -> Pick:
    """Copies of one value, such as a title and its picture's `alt`, pool their chances. One that is shown is picked."""
    totals: dict[str, float] = defaultdict(float)
    for cell, chance in zip(cells, own_chances, strict=True):
        totals[cell.value] += chance
    ranks = [(totals[cell.value], bool(cell.place), chance) for cell, chance in zip(cells, own_chances, strict=True)]
    best = cells[ranks.index(max(ranks))]
    return Pick(best, min(totals[best.value], 1.0))
