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

from emodels_pipeline.fields.layout import Layout, Line
from emodels_pipeline.models.main_text.features import Features, Lines, as_matrix
from emodels_pipeline.models.main_text.outline import Numbers, Outline
from emodels_pipeline.models.ranking.trees import Trees
from emodels_pipeline.models.storage import pretrained_folder

_FILE = "trees.json.gz"
# On a page that is all menus, the likeliest line is still not its text.
_LEAST_CHANCE = 0.2
_LEAST_CHANCE_OF_A_LIST = 0.4
_SHARE_OF_BULK = 0.8
_SURE = 0.9
# A name on an element that holds more of the page than this describes the page, and not the line.
_SMALL_PART = 0.2
_LONGEST_MARK = 40


@dataclass(frozen=True)
class MainTextModel:
    first: Trees
    second: Trees

    def read(self, layout: Layout) -> list[Line]:
        """Return the lines of a page's main text."""
        if not layout.lines:
            return []
        lines = Lines(Outline.of(layout))
        kept = choose(lines, chances(self.second, lines.given(chances(self.first, lines.own))))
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


def chances(trees: Trees, features: Features) -> Numbers:
    log_odds = trees.predict(tuple(features), as_matrix(features))
    return np.asarray(1 / (1 + np.exp(-log_odds)), float)


def choose(lines: Lines, chances: Numbers) -> NDArray[np.bool_]:
    """Keep the lines that are nearly as likely as the bulk of the text: the clearer the page, the higher the bar."""
    bulk = np.average(chances, weights=chances**2 * lines.lengths)
    kept = chances >= max(_SHARE_OF_BULK * bulk**2, _LEAST_CHANCE)
    # The labels disagree about headlines, captions and the marks of adverts, so the trees cannot settle those.
    kept &= (lines.own["in caption"] > _SMALL_PART) | (chances > _SURE)
    kept &= (lines.own["in advert"] > _SMALL_PART) | (lines.lengths > _LONGEST_MARK)
    kept &= lines.own["after title"] != 0
    return kept | _lists_within(lines, kept, chances) | _lists_after(lines, kept)


def _lists_after(lines: Lines, kept: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Find the lists without links that follow a paragraph of the text as its sibling."""
    outline, after = lines.outline, np.zeros_like(kept)
    is_plain = (lines.own["link"] == 0) & (lines.own["hidden"] == 0) & (lines.own["aside"] == 0)
    for index in np.flatnonzero(kept[:-1] & ~kept[1:]):
        holder = outline.parents[lines.blocks[index + 1]]
        items = slice(index + 1, outline.stops[holder])
        is_sibling = outline.parents[holder] == outline.parents[lines.blocks[index]]
        after[items] |= outline.tags[holder] in ("ul", "ol") and is_sibling and is_plain[items].all()
    return after


def _lists_within(lines: Lines, kept: NDArray[np.bool_], chances: Numbers) -> NDArray[np.bool_]:
    """Find the lists and tables that fill a gap in the text. Links look like a menu, so they get a lower bar."""
    is_listed = (np.minimum(lines.own["in item"], lines.own["in table"]) < _SMALL_PART) & (lines.own["hidden"] == 0)
    within = np.zeros_like(kept)
    for before, after in pairwise(np.flatnonzero(kept)):
        gap = slice(before + 1, after)
        if after > before + 1 and is_listed[gap].all():
            within[gap] = chances[gap].mean() > _LEAST_CHANCE_OF_A_LIST
    return within
