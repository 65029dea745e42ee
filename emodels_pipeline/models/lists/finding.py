"""Choosing a page's main list: a group of rows, a table, an array in a script, or none."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.document import Document
from emodels_pipeline.document.markdown_tags import HEADINGS
from emodels_pipeline.document.structured import Markup
from emodels_pipeline.fields.layout import ANY_ITEM
from emodels_pipeline.models.lists.group_features import describe_groups
from emodels_pipeline.models.lists.groups import Group, find_groups
from emodels_pipeline.models.lists.listing import Listing, name_parts
from emodels_pipeline.models.lists.outline import FRAME, REGIONS, Outline, Row
from emodels_pipeline.models.lists.scripted import ScriptedList, scripted_list
from emodels_pipeline.models.lists.shown import ShownList
from emodels_pipeline.models.lists.tables import Table, headed_table, main_table, read_table
from emodels_pipeline.models.lists.weights import Weights
from emodels_pipeline.models.odds import expit, logit
from emodels_pipeline.models.ranking.ranker import chances

# The main list, whatever it is of or only if it is of items; a thread's posts; or what stands under an item.
Wanted = Literal["rows", "items", "posts", "comments", "reviews"]

_LIKELY = 0.5
_TABLE_CONFIDENCE = 0.9
_MOST_PARTS = 50
# The trees learned mostly from threads. Rows gain these log odds for standing where the page has its comments or
# reviews, and for having ratings or dates, which the filters and the small print there lack.
_NAMED, _RATED_OR_DATED = 1.0, 2.0
# A page that shows more text than this outside its menus is not waiting for a script to fill it.
_EMPTY_PAGE = 1500


def find_list(document: Document, weights: Weights, wanted: Wanted = "rows", heading: str = "") -> Listing | None:
    """Given a `heading`, prefer the rows that stand under it or in an element of that name."""
    outline = Outline(document)
    if wanted in ("rows", "items"):
        listing = _main_list(outline, weights, heading, weights.fields if wanted == "rows" else ())
        return None if listing and listing.are_posts and wanted == "items" else listing
    return _thread(outline, weights) if wanted == "posts" else _replies(outline, weights, wanted)


def _main_list(outline: Outline, weights: Weights, heading: str, headers: Collection[str]) -> Listing | None:
    """A table that has the `headers` is the list. If the trees are in doubt, a large table or a script's array is."""
    groups = find_groups(outline)
    named = _under(outline, groups, heading) if heading else []
    groups, features = describe_groups(outline, named or groups)
    rows, confidence = _likeliest(groups, chances(weights.rows.scores(features), one_is_right=bool(named)))
    tables = _tables_of(outline, rows)
    is_in_doubt = confidence < _TABLE_CONFIDENCE and not _is_about_one_item(outline.document)
    if table := headed_table(outline, headers) or (main_table(outline) if is_in_doubt else None):
        tables, confidence = tables if table in tables else [table], max(confidence, _TABLE_CONFIDENCE)
    if tables:
        rows = [outline.row(row) for table in tables for row in table.rows]
    may_be_unfilled = is_in_doubt and confidence < _LIKELY and outline.content_length < _EMPTY_PAGE
    if may_be_unfilled and (scripted := scripted_list(outline.document)):
        return scripted
    if not rows:
        return None
    listing = ShownList(outline, rows, confidence, weights.roles, tables)
    are_like_posts = not tables and chances(weights.posts.scores(features)).sum() > _LIKELY
    listing.are_posts = bool(are_like_posts and not listing.is_titled())
    return listing


def _under(outline: Outline, groups: Sequence[Group], heading: str) -> list[Group]:
    parts = list(islice(_parts_named(outline, name_parts(heading)), _MOST_PARTS))
    return [
        group for group in groups if any(group.rows[0].start in part and group.rows[-1].start in part for part in parts)
    ]


def _parts_named(outline: Outline, name: list[str]) -> Iterator[range]:
    """Yield the elements under each heading that is the name, and those inside each element that has it."""
    for position, tag in enumerate(outline.tags):
        if tag in HEADINGS and name_parts(outline.text(outline.row(position))) == name:
            parent = outline.parents[position]
            later_headings = (sibling for sibling in outline.children(parent, tag) if sibling > position)
            yield range(position + 1, next(later_headings, outline.ends[parent]))
        elif " ".join(name) in outline.names[position] and not outline.regions[position] & FRAME:
            yield range(position + 1, outline.ends[position])


def _likeliest(groups: Sequence[Group], probabilities: NDArray[np.float64]) -> tuple[Sequence[Row], float]:
    """Return the likeliest rows, and the chance that the page has a list at all."""
    if not groups:
        return (), 0.0
    # Any page has some element that might be a list of one, so such a list must be likelier than not.
    has_several = np.array([len(group.rows) > 1 for group in groups])
    probabilities = probabilities * (has_several | (probabilities > _LIKELY))
    return groups[probabilities.argmax()].rows, float(probabilities.sum())


def _thread(outline: Outline, weights: Weights) -> Listing | None:
    groups, features = describe_groups(outline, find_groups(outline))
    rows, confidence = _likeliest(groups, chances(weights.posts.scores(features)))
    return ShownList(outline, rows, confidence, weights.roles, are_posts=True) if rows else None


def _replies(outline: Outline, weights: Weights, wanted: Wanted) -> Listing | None:
    """Return the comments or the reviews that the page shows, unless its markup has as many."""
    named = find_groups(outline, REGIONS[wanted])
    outside_forms = [group for group in named if not outline.regions[group.middle.start] & REGIONS["form"]]
    groups, features = describe_groups(outline, outside_forms)
    rows, confidence = _likeliest(groups, chances(weights.posts.scores(features) + _NAMED))
    shown = ShownList(outline, rows, confidence, weights.roles, are_posts=True)
    if 2 * len(shown.role("rating").keys() | shown.role("date").keys()) > shown.size:
        shown.confidence = float(expit(logit(confidence) + _RATED_OR_DATED))
    elif wanted == "reviews":
        shown.confidence = 0.0
    stated = outline.document.derived(Markup).objects(wanted.removesuffix("s"))
    if stated and (shown.confidence < _LIKELY or shown.size <= len(stated)):
        return ScriptedList(stated)
    return shown if shown.confidence else None


def _tables_of(outline: Outline, rows: Sequence[Row]) -> list[Table]:
    """Return the tables that some rows are the rows of, if those tables have headers or merged cells."""
    if any(outline.tags[row.start] not in ("tr", "tbody") or outline.ends[row.start] < row.end for row in rows):
        return []
    holders: Counter[int] = Counter()
    for row in rows:
        position = row.start
        while position and outline.tags[position] != "table":
            position = outline.parents[position]
        holders[position] += 1
    tables = [read_table(outline, position) for position in holders if position]
    return [table for table in tables if table] if all(tables) else []


def _is_about_one_item(document: Document) -> bool:
    return len(document.derived(Markup).objects(*ANY_ITEM)) == 1
