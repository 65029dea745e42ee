"""Two rounds of trees: the first guesses at each line alone, and the second sees the guesses around it."""

import gzip
import json
from dataclasses import asdict, dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.document.table import Numbers
from emodels_pipeline.fields.layout import Layout, Line
from emodels_pipeline.models.main_text.features import IN_A_SMALL_PART, Columns, Lines, as_matrix
from emodels_pipeline.models.odds import expit
from emodels_pipeline.models.ranking.trees import Trees
from emodels_pipeline.models.storage import pretrained_folder

_FILE = "trees.json.gz"
# On a page that is all menus, the likeliest line is still not its text.
_LEAST_GUESS = 0.2
_LEAST_GUESS_OF_A_LIST = 0.4
_SHARE_OF_BULK = 0.8
_CONFIDENT = 0.9
_LONGEST_MARK = 40
_LEAST_TEXT = 300


@dataclass(frozen=True)
class MainTextModel:
    first: Trees
    second: Trees

    def read(self, layout: Layout) -> list[Line]:
        """Return the lines of a page's main text."""
        if not layout.lines:
            return []
        lines = Lines(layout)
        kept = choose(lines, probabilities(self.second, lines.given(probabilities(self.first, lines.own))))
        return [layout.lines[index] for index in np.flatnonzero(kept)]

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _FILE).write_bytes(gzip.compress(json.dumps(asdict(self)).encode(), mtime=0))

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = json.loads(gzip.decompress((folder / _FILE).read_bytes()))
        return cls(**{name: Trees(tuple(trees["features"]), trees["text"]) for name, trees in stored.items()})


@cache
def shipped_main_text() -> MainTextModel:
    return MainTextModel.load(pretrained_folder("main_text"))


def probabilities(trees: Trees, features: Columns) -> Numbers:
    log_odds = trees.predict(tuple(features), as_matrix(features))
    return np.asarray(expit(log_odds), float)


def choose(lines: Lines, guesses: Numbers) -> NDArray[np.bool_]:
    """Keep the lines that are nearly as likely as the bulk of the text: the clearer the page, the higher the bar."""
    bulk = np.average(guesses, weights=guesses**2 * lines.lengths)
    kept = guesses >= max(_SHARE_OF_BULK * bulk**2, _LEAST_GUESS)
    # The labels disagree about headlines, captions and the marks of adverts, so the trees cannot settle those.
    kept &= (lines.own["in caption"] < IN_A_SMALL_PART) | (guesses > _CONFIDENT)
    kept &= (lines.own["in advert"] < IN_A_SMALL_PART) | (lines.lengths > _LONGEST_MARK)
    kept &= (lines.own["after title"] != 0) & ~_past_footer(lines, kept)
    return kept | _lists_within(lines, kept, guesses) | _lists_after(lines, kept)


def _past_footer(lines: Lines, kept: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Find what follows the page's own footer, such as a notice of cookies, if the text has begun before that."""
    table, indexes = lines.table, np.arange(len(kept))
    footers = np.flatnonzero(table.tagged("footer") & table.tagged("body")[table.parents])
    end = lines.stops[footers].max(initial=0)
    has_text = lines.lengths[kept & (indexes > lines.title) & (indexes < end)].sum() > _LEAST_TEXT
    return np.asarray(has_text & (indexes >= end))


def _lists_after(lines: Lines, kept: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Find the lists without links that follow a paragraph of the text as its sibling."""
    table, after = lines.table, np.zeros_like(kept)
    is_plain = (lines.own["link"] == 0) & (lines.own["hidden"] == 0) & (lines.own["aside"] == 0)
    for index in np.flatnonzero(kept[:-1] & ~kept[1:]):
        holder = table.parents[lines.blocks[index + 1]]
        items = slice(index + 1, lines.stops[holder])
        is_sibling = table.parents[holder] == table.parents[lines.blocks[index]]
        after[items] |= table.tags[holder] in ("ul", "ol") and is_sibling and is_plain[items].all()
    return after


def _lists_within(lines: Lines, kept: NDArray[np.bool_], guesses: Numbers) -> NDArray[np.bool_]:
    """Find the lists and tables that fill a gap in the text. Links look like a menu, so they get a lower bar."""
    is_listed = (np.maximum(lines.own["in item"], lines.own["in table"]) >= IN_A_SMALL_PART) & (
        lines.own["hidden"] == 0
    )
    within = np.zeros_like(kept)
    for before, after in pairwise(np.flatnonzero(kept)):
        gap = slice(before + 1, after)
        if after > before + 1 and is_listed[gap].all():
            within[gap] = guesses[gap].mean() > _LEAST_GUESS_OF_A_LIST
    return within
