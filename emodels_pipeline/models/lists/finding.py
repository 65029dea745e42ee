"""Choosing a page's main list: a group of rows, a table, an array in a script, or none."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.document import Document
from emodels_pipeline.document.markdown_tags import HEADINGS
from emodels_pipeline.document.structured import Markup
from emodels_pipeline.fields.layout import ANY_ITEM
from emodels_pipeline.models.lists.chooser import chances
from emodels_pipeline.models.lists.group_features import describe_groups
from emodels_pipeline.models.lists.groups import Group, find_groups
from emodels_pipeline.models.lists.listing import Listing, name_parts
from emodels_pipeline.models.lists.outline import FRAME, REGIONS, Outline, Row
from emodels_pipeline.models.lists.scripted import ScriptedList, scripted_list
from emodels_pipeline.models.lists.shown import ShownList
from emodels_pipeline.models.lists.tables import Table, headed_table, main_table, read_table
from emodels_pipeline.models.lists.weights import Weights

# The main list, whatever it is of or only if it is of items; a thread's posts; or what stands under an item.
Wanted = Literal["rows", "items", "posts", "comments", "reviews"]

_LIKELY = 0.5
_TABLE_CONFIDENCE = 0.9
_GROUPS_COMPARED = 12
_NAMED = 2.0
_MOST_PARTS = 50
_STATED_AS = {"posts": (), "comments": ("comment",), "reviews": ("review",)}
# A page that shows more text than this outside its menus is not waiting for a script to fill it.
_EMPTY_PAGE = 1500


def find_list(document: Document, weights: Weights, wanted: Wanted = "rows", heading: str = "") -> Listing | None:
    """Given a `heading`, prefer the rows that stand under it or in an element of that name."""
    outline = Outline(document)
    if wanted not in ("rows", "items"):
        return _posts(outline, weights, wanted)
    groups = find_groups(outline)
    named = _under(outline, groups, heading) if heading else []
    groups, features = describe_groups(outline, named or groups)
    rows, confidence = _likeliest(groups, chances(weights.rows.scores(features), one_is_right=bool(named)))
    tables = _tables_of(outline, rows)
    is_open = confidence < _TABLE_CONFIDENCE and not _is_about_one_item(document)
    asked = headed_table(outline, weights.fields) if wanted == "rows" else None
    if table := asked or (main_table(outline) if is_open else None):
        tables, confidence = tables if table in tables else [table], max(confidence, _TABLE_CONFIDENCE)
    elif is_open and confidence < _LIKELY and _is_nearly_empty(outline) and (scripted := scripted_list(document)):
        return scripted
    if tables:
        rows = [outline.row(row) for table in tables for row in table.rows]
    if not rows:
        return None
    listing = ShownList(outline, rows, confidence, weights.roles, tables)
    are_like_posts = not tables and chances(weights.posts.scores(features)).sum() > _LIKELY
    listing.are_posts = bool(are_like_posts and not listing.is_titled())
    return None if listing.are_posts and wanted == "items" else listing


def _under(outline: Outline, groups: Sequence[Group], heading: str) -> list[Group]:
    said = name_parts(heading)
    parts = []
    for position, tag in enumerate(outline.tags):
        if tag in HEADINGS and name_parts(outline.text(outline.row(position))) == said:
            following = (at for at in outline.children(outline.parents[position]) if at > position)
            end = next((at for at in following if outline.tags[at] == tag), outline.ends[outline.parents[position]])
            parts.append(range(position + 1, end))
        elif " ".join(said) in outline.names[position] and not outline.regions[position] & FRAME:
            parts.append(range(position + 1, outline.ends[position]))
    inside = (g for g in groups if any(g.rows[0].start in p and g.rows[-1].start in p for p in parts[:_MOST_PARTS]))
    return list(inside)


def _likeliest(groups: Sequence[Group], probabilities: NDArray[np.float64]) -> tuple[Sequence[Row], float]:
    """Return the rows that agree best with all the likely groups, and the chance that the page has a list at all."""
    if not groups:
        return (), 0.0
    # Any page has some element that might be a list of one, so such a list must be likelier than not.
    probabilities = probabilities * [len(g.rows) > 1 or p > _LIKELY for g, p in zip(groups, probabilities, strict=True)]
    likely = np.argsort(-probabilities, kind="stable")[:_GROUPS_COMPARED]
    spans = [{(row.first, row.stop) for row in groups[index].rows} for index in likely]
    agreement = np.array([[len(one & other) / (len(one) + len(other)) for other in spans] for one in spans])
    # The trees are surer of their first choice than they have a right to be.
    best = likely[np.argmax(agreement @ np.sqrt(probabilities[likely]))]
    return groups[best].rows, float(probabilities.sum())


def _posts(outline: Outline, weights: Weights, wanted: Wanted) -> Listing | None:
    groups = find_groups(outline)
    if wanted != "posts":
        groups = [group for group in groups if outline.regions[group.marks[0]] & REGIONS[wanted]]
    groups, features = describe_groups(outline, groups)
    # The trees learned from threads, so rows that the page calls comments or reviews are given a start.
    rows, confidence = _likeliest(groups, chances(weights.posts.scores(features) + (wanted != "posts") * _NAMED))
    stated = outline.document.derived(Markup).objects(*_STATED_AS[wanted])
    if stated and (confidence < _LIKELY or len(rows) <= len(stated)):
        return ScriptedList(stated)
    return ShownList(outline, rows, confidence, weights.roles, are_posts=True) if rows else None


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


def _is_nearly_empty(outline: Outline) -> bool:
    nodes = zip(outline.document.nodes, outline.owners, strict=True)
    return sum(len(node.text) for node, owner in nodes if not outline.regions[owner] & FRAME) < _EMPTY_PAGE
