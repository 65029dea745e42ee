"""Choosing a page's main list: a group of rows, a table, an array in a script, or none."""

from collections.abc import Collection, Iterator
from itertools import islice
from typing import Literal

import numpy as np

from emodels_pipeline.document import Document
from emodels_pipeline.document.structured import Markup
from emodels_pipeline.document.table import Floats, Mask
from emodels_pipeline.fields.layout import ANY_ITEM
from emodels_pipeline.models.lists.group_features import describe_groups
from emodels_pipeline.models.lists.groups import RowGroups, find_groups
from emodels_pipeline.models.lists.listing import FoundList, name_parts
from emodels_pipeline.models.lists.page import FRAME, ListPage
from emodels_pipeline.models.lists.ranges import RowRanges
from emodels_pipeline.models.lists.scripted import ScriptedList, scripted_list
from emodels_pipeline.models.lists.shown import ShownList
from emodels_pipeline.models.lists.tables import TableGrid, headed_table, main_table, read_table
from emodels_pipeline.models.lists.weights import ListWeights
from emodels_pipeline.models.odds import expit, logit
from emodels_pipeline.models.ranking.ranker import choice_probabilities

# The main list, whatever it is of or only if it is of items; a thread's posts; or what stands under an item.
ListKind = Literal["rows", "items", "posts", "comments", "reviews"]

_LIKELY = 0.5
_TABLE_CONFIDENCE = 0.9
_MOST_PARTS = 50
# The trees learned mostly from threads. Rows gain these log odds for standing where the page has its comments or
# reviews, and for having ratings or dates, which the filters and the small print there lack.
_NAMED, _RATED_OR_DATED = 1.0, 2.0
# A page that shows more text than this outside its menus is not waiting for a script to fill it.
_EMPTY_PAGE = 1500


def find_list(
    document: Document, weights: ListWeights, wanted: ListKind = "rows", heading: str = ""
) -> FoundList | None:
    """Given a `heading`, prefer the rows that stand under it or in an element of that name."""
    page = document.derived(ListPage)
    if wanted in ("rows", "items"):
        listing = _main_list(page, weights, heading, weights.fields if wanted == "rows" else ())
        return None if listing and listing.are_posts and wanted == "items" else listing
    return _posts(page, weights) if wanted == "posts" else _replies(page, weights, wanted)


def _main_list(page: ListPage, weights: ListWeights, heading: str, headers: Collection[str]) -> FoundList | None:
    """A table that has the `headers` is the list. If the trees are in doubt, a large table or a script's array is."""
    groups = find_groups(page)
    named = groups.where(_are_under(page, groups, heading)) if heading else None
    groups, features = describe_groups(page, named or groups)
    rows, confidence = _best_rows(groups, weights.rows.scores(features), one_is_right=bool(named))
    tables = _tables_of(page, rows)
    is_in_doubt = confidence < _TABLE_CONFIDENCE and len(page.document.derived(Markup).objects(*ANY_ITEM)) != 1
    if table := headed_table(page, headers) or (main_table(page) if is_in_doubt else None):
        tables, confidence = tables if table in tables else [table], max(confidence, _TABLE_CONFIDENCE)
    if tables:
        rows = RowRanges.of(page.table, [row for table in tables for row in table.rows])
    may_be_unfilled = is_in_doubt and confidence < _LIKELY and page.content_lengths.sum() < _EMPTY_PAGE
    if may_be_unfilled and (scripted := scripted_list(page.document)):
        return scripted
    if not rows:
        return None
    listing = ShownList(page, rows, confidence, weights.roles, tables)
    are_like_posts = not tables and choice_probabilities(weights.posts.scores(features)).sum() > _LIKELY
    listing.are_posts = bool(are_like_posts and not listing.is_titled())
    return listing


def _are_under(page: ListPage, groups: RowGroups, heading: str) -> Mask:
    parts = np.array(list(islice(_parts_named(page, name_parts(heading)), _MOST_PARTS))).reshape(-1, 2)
    first, last = groups.rows.start[groups.runs.heads, None], groups.rows.start[groups.runs.tails, None]
    return np.asarray(((first > parts[:, 0]) & (last < parts[:, 1])).any(1))


def _parts_named(page: ListPage, name: list[str]) -> Iterator[tuple[int, int]]:
    """Yield each heading that is the name and each element that has it, with the end of what it names."""
    table, is_heading, is_framed = page.table, page.table.marked("heading"), page.inside(*FRAME)
    for element, tag in enumerate(table.tags):
        if is_heading[element] and name_parts(table.text_of(element)) == name:
            parent = table.parents[element]
            yield element, next((later for later in table.children(parent, tag) if later > element), table.ends[parent])
        elif " ".join(name) in table.names[element] and not is_framed[element]:
            yield element, table.ends[element]


def _best_rows(groups: RowGroups, scores: Floats, one_is_right: bool = False) -> tuple[RowRanges, float]:
    """Return the rows with the best expected F1, and the probability that the page has a list at all."""
    if not groups:
        return groups.rows, 0.0
    # Any page has some element that might be a list of one, so such a list must be likelier than not.
    probabilities, sizes = choice_probabilities(scores, one_is_right), groups.runs.sizes
    probabilities *= (sizes > 1) | (probabilities > _LIKELY)
    overlaps = groups.shared_rows / (sizes[:, None] + sizes)
    return groups.rows_of(int((overlaps @ probabilities).argmax())), float(probabilities.sum())


def _posts(page: ListPage, weights: ListWeights, *regions: str) -> ShownList | None:
    """Return a thread's posts, or those in some `regions`, such as the comments."""
    groups = find_groups(page, *regions)
    groups, features = describe_groups(page, groups.where(~page.inside("form")[groups.middles]) if regions else groups)
    scores = weights.posts.scores(features) + _NAMED * bool(regions)
    rows, confidence = _best_rows(groups, scores)
    if not regions:
        # A thread is its page's main list too, and the trees for those know more of where rows begin and end.
        rows, _ = _best_rows(groups, (scores + weights.rows.scores(features)) * np.float32(0.5), one_is_right=True)
    listing = ShownList(page, rows, confidence, weights.roles, [])
    listing.are_posts = True
    return listing if rows else None


def _replies(page: ListPage, weights: ListWeights, wanted: ListKind) -> FoundList | None:
    """Return the comments or the reviews that the page shows, unless its markup has as many."""
    shown = _posts(page, weights, wanted)
    if shown and 2 * len(shown.role("rating").keys() | shown.role("date").keys()) > shown.size:
        shown.confidence = float(expit(logit(shown.confidence) + _RATED_OR_DATED))
    elif wanted == "reviews":
        shown = None
    stated = page.document.derived(Markup).objects(wanted.removesuffix("s"))
    if stated and (not shown or shown.confidence < _LIKELY or shown.size <= len(stated)):
        return ScriptedList(page.document, stated)
    return shown


def _tables_of(page: ListPage, rows: RowRanges) -> list[TableGrid]:
    """Return the tables that some rows are the rows of, if those tables have headers or merged cells."""
    table = page.table
    if not (table.tagged("tr", "tbody")[rows.start] & (table.ends[rows.start] >= rows.end)).all():
        return []
    holders = dict.fromkeys(table.nearest(table.tagged("table"))[rows.start].tolist())
    grids = [read_table(page, holder) for holder in holders if holder]
    return [grid for grid in grids if grid] if all(grids) else []
