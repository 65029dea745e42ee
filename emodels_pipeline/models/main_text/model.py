"""Trees guess which lines are a page's main text, and a few rules settle what the labels disagree about."""

from functools import cache
from itertools import pairwise

import numpy as np

from emodels_pipeline.document.table import Mask, Numbers
from emodels_pipeline.fields.layout import Layout, Line
from emodels_pipeline.models.main_text.features import IN_A_SMALL_PART, Lines
from emodels_pipeline.models.odds import expit
from emodels_pipeline.models.ranking.ranker import read_trees
from emodels_pipeline.models.ranking.trees import Trees
from emodels_pipeline.models.storage import pretrained_folder

# On a page that is all menus, the likeliest line is still not its text.
_LEAST_GUESS = 0.2
_LEAST_GUESS_OF_A_LIST = 0.4
_SHARE_OF_BULK = 0.7
_CONFIDENT = 0.9
_LONGEST_MARK = 40
_LEAST_TEXT = 300


@cache
def shipped_main_text() -> Trees:
    trees: Trees = read_trees(pretrained_folder("main_text") / "trees.json.gz")
    return trees


def main_lines(layout: Layout) -> list[Line]:
    """Return the lines that are nearly as likely as the bulk of the text: the clearer the page, the higher the bar."""
    if not layout.lines:
        return []
    lines = Lines(layout)
    features = lines.features
    guesses = expit(shipped_main_text().predict(tuple(features), lines.matrix()))
    bulk = np.average(guesses, weights=guesses**2 * lines.lengths)
    kept = guesses >= max(_SHARE_OF_BULK * bulk**2, _LEAST_GUESS)
    kept &= (features["in caption"] < IN_A_SMALL_PART) | (guesses > _CONFIDENT)
    kept &= (features["in advert"] < IN_A_SMALL_PART) | (lines.lengths > _LONGEST_MARK)
    kept &= (features["after title"] != 0) & ~_past_footer(lines, kept)
    kept |= _lists_within(lines, kept, guesses) | _lists_after(lines, kept)
    return [layout.lines[index] for index in np.flatnonzero(kept)]


def _past_footer(lines: Lines, kept: Mask) -> Mask:
    """Find what follows the page's own footer, such as a notice of cookies, if the text has begun before that."""
    table, indexes = lines.table, np.arange(len(kept))
    footers = np.flatnonzero(table.tagged("footer") & table.tagged("body")[table.parents])
    end = lines.stops[footers].max(initial=0)
    has_text = lines.lengths[kept & (indexes > lines.title) & (indexes < end)].sum() > _LEAST_TEXT
    return np.asarray(has_text & (indexes >= end))


def _lists_after(lines: Lines, kept: Mask) -> Mask:
    """Find the lists without links that follow a paragraph of the text as its sibling."""
    table, features, after = lines.table, lines.features, np.zeros_like(kept)
    is_plain = features["link"] + features["hidden"] + features["aside"] == 0
    for index in np.flatnonzero(kept[:-1] & ~kept[1:]):
        holder = table.parents[lines.blocks[index + 1]]
        items = slice(index + 1, lines.stops[holder])
        is_sibling = table.parents[holder] == table.parents[lines.blocks[index]]
        after[items] |= table.tags[holder] in ("ul", "ol") and is_sibling and is_plain[items].all()
    return after


def _lists_within(lines: Lines, kept: Mask, guesses: Numbers) -> Mask:
    """Find the lists and tables that fill a gap in the text. Links look like a menu, so they get a lower bar."""
    features, within = lines.features, np.zeros_like(kept)
    is_listed = (np.maximum(features["in item"], features["in table"]) >= IN_A_SMALL_PART) & (features["hidden"] == 0)
    for before, after in pairwise(np.flatnonzero(kept)):
        gap = slice(before + 1, after)
        if after > before + 1 and is_listed[gap].all():
            within[gap] = guesses[gap].mean() > _LEAST_GUESS_OF_A_LIST
    return within
