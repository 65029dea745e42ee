"""What tells a page's main list from its menus, filters and carousels."""

import re
from collections.abc import Sequence
from itertools import pairwise
from zlib import crc32

import numpy as np

from emodels_pipeline.document.markdown_tags import HEADINGS
from emodels_pipeline.fields.words import lower, words
from emodels_pipeline.models.lists.group_places import page_features, position_features, surrounding_features
from emodels_pipeline.models.lists.group_rows import Columns, GroupRows, rivals, wholes_and_parts
from emodels_pipeline.models.lists.groups import Group
from emodels_pipeline.models.lists.outline import FRAME, REGIONS, Outline
from emodels_pipeline.models.ranking.ranker import Features

_MOST_GROUPS = 90
_SHAPE_BUCKETS = 32
_PROSE_LENGTH = 90
_DIGITS = re.compile(r"\d+")
_COUNTED_TAGS = {
    "images": {"img"},
    "headings": set(HEADINGS),
    "titles": {"h1"},
    "inputs": {"input", "select", "textarea"},
    "buttons": {"button"},
    "items": {"li", "tr"},
    "paragraphs": {"p"},
    "header_cells": {"th"},
    "cells": {"td"},
}


def describe_groups(outline: Outline, groups: Sequence[Group]) -> tuple[list[Group], Features]:
    """Return the groups that are worth weighing, and their features."""
    if not groups:
        return [], Features.of({}, [])
    texts = _text_counts(outline)
    rows = GroupRows(groups)
    # The root favours many rows of some length over a few sections that hold the whole page.
    bulk = rows.total(np.sqrt(rows.of_nodes(texts["content"] + texts["letters"] / 20)))
    bulk *= np.log1p([len(group.marks) for group in groups])
    kept = np.argsort(-bulk, kind="stable")[:_MOST_GROUPS]
    groups = [groups[index] for index in kept]
    rows = GroupRows(groups)
    columns = {
        "rows": rows.sizes,
        "bulk": bulk[kept],
        "marks": np.array([len(group.marks) for group in groups]),
        "spans_siblings": np.array([group.spans_siblings for group in groups]),
        **_contents(outline, rows, texts),
        **_likeness(outline, rows),
        **_link_features(outline, rows),
        **position_features(outline, rows, texts),
        **surrounding_features(outline, groups, rows),
    }
    columns["evenness"] = columns["bulk"] * columns["likeness"] ** 2 * columns["distinct_texts"]
    for name in ("rows", "bulk", "marks", "evenness", "content.page_share"):
        columns[f"{name}.of_best"] = columns[name] / (columns[name].max() + 1e-9)
    columns |= rivals(rows, columns["evenness"]) | wholes_and_parts(rows, columns)
    return groups, Features.of({**columns, **page_features(outline)}, [_words(outline, group) for group in groups])


def _text_counts(outline: Outline) -> Columns:
    """Return some counts for each text node."""
    letters, indexes = outline.letters, np.arange(len(outline.letters))
    content = letters * (~outline.texts_in(FRAME) & (np.array(outline.owners) > 0))
    is_linked = outline.texts_in(REGIONS["link"])
    is_button = outline.texts_in(REGIONS["control"]) & (content > 0)
    nodes = outline.document.nodes
    buy_buttons = [index for index in np.flatnonzero(is_button) if words("buy").search(lower(nodes[index].text[:40]))]
    return {
        "letters": letters,
        "texts": np.ones(len(letters)),
        "content": content,
        "linked": letters * is_linked,
        "prose": content * (letters > _PROSE_LENGTH) * ~is_linked,
        "long_links": 1.0 * (content > 20) * is_linked,
        "linked_headings": 1.0 * (outline.texts_in(REGIONS["heading"]) & is_linked),
        "prices": 1.0 * np.isin(indexes, list(outline.amounts)),
        "dates": 1.0 * np.isin(indexes, list(outline.dates)),
        "buy_buttons": 1.0 * np.isin(indexes, buy_buttons),
    }


def _contents(outline: Outline, rows: GroupRows, texts: Columns) -> Columns:
    counts = {name: (rows.of_nodes(values), values.sum()) for name, values in texts.items()}
    elements = {name: [tag in tags for tag in outline.tags] for name, tags in _COUNTED_TAGS.items()}
    elements["links"] = [position in outline.links for position in range(len(outline.tags))]
    counts |= {name: (rows.of_elements(values), sum(values)) for name, values in elements.items()}
    columns = {}
    for name, (in_row, on_page) in counts.items():
        columns[f"{name}.mean"] = rows.mean(in_row)
        columns[f"{name}.rows"] = rows.mean(in_row > 0)
        columns[f"{name}.page_share"] = rows.total(in_row) / (on_page + 1e-9)
    for name in ("letters", "texts", "links", "images", "prices", "headings"):
        columns[f"{name}.spread"] = rows.spread(counts[name][0])
    for name in ("letters", "texts"):
        columns[f"{name}.least"] = rows.least(counts[name][0]) / columns[f"{name}.mean"]
        columns[f"{name}.most"] = rows.most(counts[name][0]) / columns[f"{name}.mean"]
    columns["linked.share"] = columns["linked.mean"] / columns["letters.mean"]
    columns["content.share"] = columns["content.mean"] / columns["letters.mean"]
    return columns


def _likeness(outline: Outline, rows: GroupRows) -> Columns:
    """Measure how alike the rows' tags and classes are, and how different their texts and links."""
    buckets = [_key(kind) % _SHAPE_BUCKETS for kind in outline.kinds]
    shapes = np.sqrt(rows.of_elements(np.eye(_SHAPE_BUCKETS)[buckets]))
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    others = np.repeat(rows.total(shapes), rows.sizes, axis=0) - shapes
    cosines = (shapes * others).sum(1) / (np.linalg.norm(others, axis=1) + 1e-9)
    text_keys = rows.of_nodes([_key(node.text) for node in outline.document.nodes])
    link_keys = np.zeros(len(buckets))
    link_keys[list(outline.links)] = list(map(_key, outline.links.values()))
    # Rows in sections that are alike have one setting. A carousel of the same cards has another.
    settings = [0]
    for parent in outline.parents[1:]:
        settings.append(hash((buckets[parent], settings[parent])))
    return {
        "likeness": rows.mean(cosines),
        "likeness.least": rows.least(cosines),
        "likeness.first": cosines[rows.heads] - rows.mean(cosines),
        "likeness.last": cosines[rows.tails] - rows.mean(cosines),
        "elements.mean": rows.mean(rows.end - rows.start),
        "elements.spread": rows.spread(1.0 * (rows.end - rows.start)),
        "distinct_texts": rows.distinct(text_keys) / rows.sizes,
        "distinct_links": rows.distinct(rows.of_elements(link_keys)) / rows.sizes,
        "parents": rows.distinct(np.array(outline.parents)[rows.start]),
        "depths": rows.distinct(np.array(outline.depths)[rows.start]),
        "kinds": rows.distinct(np.array(buckets)[rows.start]),
        "settings": rows.distinct(np.array(settings)[rows.start]),
    }


def _link_features(outline: Outline, rows: GroupRows) -> Columns:
    """The rows of a list lead to pages of one kind, and each to one page. A menu's links lead anywhere."""
    positions = np.array([*outline.links, len(outline.tags)])
    paths = [href.partition("?")[0].rstrip("/") for href in (*outline.links.values(), "")]
    following = np.searchsorted(positions, rows.start)
    first_links = np.where(positions[following] < rows.end, following, len(paths) - 1)
    folders = np.array([_key(_DIGITS.sub("", path.rpartition("/")[0])) for path in paths])
    slugs = np.array([len(path.rpartition("/")[2]) for path in paths])
    # A card often links to its page twice, from the picture and from the title.
    is_link, repeats = np.zeros(len(outline.tags)), np.zeros(len(outline.tags))
    is_link[positions[:-1]] = 1
    repeats[positions[1:-1]] = [path == previous for previous, path in pairwise(paths[:-1])]
    return {
        "link.folders": rows.distinct(folders[first_links]) / rows.sizes,
        "link.slug": rows.mean(slugs[first_links]),
        "link.repeated": rows.mean(rows.of_elements(repeats) > 0),
        "link.others": rows.mean(rows.of_elements(is_link - repeats)),
    }


def _key(text: str) -> int:
    return crc32(text.encode())


def _words(outline: Outline, group: Group) -> set[str]:
    middle = group.middle.start
    return {f"tag:{outline.tags[middle]}", *(f"class:{word}" for word in outline.names[middle].split())}
