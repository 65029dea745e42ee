"""What tells a page's main list from its menus, filters and carousels."""

import re
from itertools import pairwise
from urllib.parse import urlsplit
from zlib import crc32

import numpy as np

from emodels_pipeline.document.markdown_tags import HEADINGS
from emodels_pipeline.document.table import Indexes, hashed, interned
from emodels_pipeline.fields.words import lower, words
from emodels_pipeline.models.lists.group_places import page_features, position_features, surrounding_features
from emodels_pipeline.models.lists.groups import RowGroups
from emodels_pipeline.models.lists.page import FRAME, ListPage, stable_classes
from emodels_pipeline.models.lists.ranges import NamedFeatures, numbered
from emodels_pipeline.models.ranking.ranker import Features

_MOST_GROUPS = 90
_SHAPE_BUCKETS = 32
_PROSE_LENGTH = 90
_DIGITS = re.compile(r"\d+")
_COUNTED_TAGS = {
    "images": ("img",),
    "headings": HEADINGS,
    "titles": ("h1",),
    "inputs": ("input", "select", "textarea"),
    "buttons": ("button",),
    "items": ("li", "tr"),
    "paragraphs": ("p",),
    "header_cells": ("th",),
    "cells": ("td",),
}
_ASIDES = ("navigation", "footer", "aside", "carousel", "related", "overlay", "hidden")
_COMPARED = ("rows", "marks", "likeness", "likeness.least", "distinct_links", "settings", "evenness", "letters.mean")


def describe_groups(page: ListPage, groups: RowGroups) -> tuple[RowGroups, Features]:
    """Return the groups that are worth ranking, and their features."""
    if not groups:
        return groups, Features.of({}, [])
    # The root favours many rows of some length over a few sections that hold the whole page.
    lengths = groups.rows.sum_nodes(page.content_lengths + page.table.lengths / 20)
    bulk = groups.runs.total(np.sqrt(lengths)) * np.log1p(groups.marks)
    is_kept = np.argsort(np.argsort(-bulk, kind="stable")) < _MOST_GROUPS
    groups, texts = groups.where(is_kept), _text_counts(page)
    columns = {
        "rows": groups.runs.sizes,
        "bulk": bulk[is_kept],
        "marks": groups.marks,
        "spans_siblings": groups.spans_siblings,
        **_contents(page, groups, texts),
        **_likeness(page, groups),
        **_link_features(page, groups),
        **position_features(page, groups, texts),
        **surrounding_features(page, groups),
    }
    columns["evenness"] = columns["bulk"] * columns["likeness"] ** 2 * columns["distinct_texts"]
    for name in ("rows", "bulk", "marks", "evenness", "content.page_share"):
        columns[f"{name}.of_best"] = columns[name] / (columns[name].max() + 1e-9)
    columns |= _rivals(groups, columns) | _wholes_and_parts(groups, columns)
    return groups, Features.of({**columns, **page_features(page)}, list(map(page.words, groups.middles.tolist())))


def _text_counts(page: ListPage) -> NamedFeatures:
    """Return some counts for each text node."""
    letters, content, is_linked = page.table.lengths, page.content_lengths, page.nodes_inside("link")
    is_buy_button = page.nodes_inside("control") & (content > 0)
    buttons = [lower(page.texts[node][:40]) for node in np.flatnonzero(is_buy_button).tolist()]
    buying = set(filter(words("buy").search, set(buttons)))
    is_buy_button[is_buy_button] = [text in buying for text in buttons]
    return {
        "letters": letters,
        "texts": letters > 0,
        "content": content,
        "linked": letters * is_linked,
        "prose": content * (letters > _PROSE_LENGTH) * ~is_linked,
        "long_links": (content > 20) & is_linked,
        "linked_headings": page.nodes_inside("heading") & is_linked,
        "prices": page.has_amount,
        "dates": page.has_date,
        "numbers": page.has_digit & (content > 0),
        "buy_buttons": is_buy_button,
    }


def _contents(page: ListPage, groups: RowGroups, texts: NamedFeatures) -> NamedFeatures:
    rows, runs = groups.rows, groups.runs
    elements = {name: page.table.tagged(*tags) for name, tags in _COUNTED_TAGS.items()}
    elements |= {"links": page.is_link, "files": page.is_file, "elements": page.is_read}
    elements["content_links"] = page.is_link & ~page.inside(*FRAME, "header")
    counts = {name: (rows.sum_nodes(values), values.sum()) for name, values in texts.items()}
    counts |= {name: (rows.sum_elements(values), values.sum()) for name, values in elements.items()}
    columns = {}
    for name, (in_row, on_page) in counts.items():
        columns[f"{name}.mean"] = runs.mean(in_row)
        columns[f"{name}.rows"] = runs.mean(in_row > 0)
        columns[f"{name}.page_share"] = runs.total(in_row) / (on_page + 1e-9)
    for name in ("letters", "texts", "links", "images", "prices", "headings", "elements"):
        columns[f"{name}.spread"] = runs.spread(counts[name][0])
    for name in ("letters", "texts"):
        columns[f"{name}.least"] = runs.least(counts[name][0]) / columns[f"{name}.mean"]
        columns[f"{name}.most"] = runs.most(counts[name][0]) / columns[f"{name}.mean"]
    columns["linked.share"] = columns["linked.mean"] / columns["letters.mean"]
    columns["content.share"] = columns["content.mean"] / columns["letters.mean"]
    return columns


def _shape_buckets(page: ListPage) -> Indexes:
    """Put each element in one of a few buckets, by its tag and its first class."""
    table = page.table
    _, firsts, kinds = np.unique(hashed(table.tag_ids, page.first_classes), return_index=True, return_inverse=True)
    steps = ([table.tags[at], *stable_classes(table.elements[at].get("class", ""))[:1]] for at in firsts.tolist())
    return np.array([crc32(".".join(step).encode()) % _SHAPE_BUCKETS for step in steps])[kinds]


def _likeness(page: ListPage, groups: RowGroups) -> NamedFeatures:
    """Measure how alike the rows' tags and classes are, and how different their texts."""
    table, rows, runs, buckets = page.table, groups.rows, groups.runs, _shape_buckets(page)
    shapes = np.sqrt(rows.sum_elements(np.eye(_SHAPE_BUCKETS, dtype=np.float32)[buckets] * page.is_read[:, None]))
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    others = runs.total(shapes)[runs.ids] - shapes
    cosines = (shapes * others).sum(1) / (np.linalg.norm(others, axis=1) + 1e-9)
    # Rows in sections that are alike have one setting. A carousel of the same cards has another.
    settings = table.paths(buckets[table.parents])
    return {
        "likeness": runs.mean(cosines),
        "likeness.least": runs.least(cosines),
        "likeness.first": cosines[runs.heads] - runs.mean(cosines),
        "likeness.last": cosines[runs.tails] - runs.mean(cosines),
        "distinct_texts": runs.distinct(rows.sum_nodes(hashed(interned(page.texts)[1]))) / runs.sizes,
        "parents": runs.distinct(table.parents[rows.start]),
        "depths": runs.distinct(table.depths[rows.start]),
        "kinds": runs.distinct(buckets[rows.start]),
        "settings": runs.distinct(settings[rows.start]),
    }


def _link_features(page: ListPage, groups: RowGroups) -> NamedFeatures:
    """The rows of a list lead to pages of one kind, and each to one page. A menu's links lead anywhere."""
    rows, runs, links = groups.rows, groups.runs, np.array([*page.hrefs, len(page.table)])
    paths = [href.partition("?")[0].rstrip("/") for href in (*page.hrefs.values(), "")]
    following = np.searchsorted(links, rows.start)
    first_links = np.where(links[following] < rows.end, following, -1)
    folders = interned(_DIGITS.sub("", path.rpartition("/")[0]) for path in paths)[1]
    slugs = np.array([len(path.rpartition("/")[2]) for path in paths])
    keys, repeats = np.zeros((2, len(page.table)), np.intp)
    addresses = interned((*page.hrefs.values(), ""))[1]
    keys[links[:-1]] = hashed(addresses[:-1])
    in_menus = np.bincount(addresses, np.append(page.inside("navigation", "header", "footer")[links[:-1]], 0))
    here = urlsplit(page.document.url).path.rstrip("/") + "/"
    # A card often links to its page twice, from the picture and from the title.
    repeats[links[1:-1]] = [path == previous for previous, path in pairwise(paths[:-1])]
    return {
        "distinct_links": runs.distinct(rows.sum_elements(keys)) / runs.sizes,
        "link.folders": runs.distinct(folders[first_links]) / runs.sizes,
        "link.in_menus": runs.mean(in_menus[addresses[first_links]]),
        "link.below_page": runs.mean(np.array([len(here) > 1 and here in path for path in paths])[first_links]),
        "link.leads": runs.mean(page.nodes_inside("link")[rows.first]),
        "link.slug": runs.mean(slugs[first_links]),
        "link.repeated": runs.mean(rows.sum_elements(repeats) > 0),
        "link.others": runs.mean(rows.sum_elements(page.is_link - repeats)),
    }


def _rivals(groups: RowGroups, columns: NamedFeatures) -> NamedFeatures:
    """Compare each group with those that cover much the same part of the page, and with those elsewhere."""
    sizes, strength = groups.runs.sizes, columns["evenness"]
    first, stop = groups.rows.first[groups.runs.heads], groups.rows.stop[groups.runs.tails]
    shared = np.minimum(stop[:, None], stop) - np.maximum(first[:, None], first)
    is_near = shared > 0.6 * np.maximum((stop - first)[:, None], stop - first)
    return {
        "rival.near": strength / ((is_near * strength).max(1) + 1e-9),
        "rival.elsewhere": ((shared <= 0) * strength).max(1) / (strength + 1e-9),
        "rival.rows": sizes / sizes[(is_near * (strength + 1e-9)).argmax(1)],
        "rival.same_size": (is_near & (sizes[:, None] == sizes)).sum(1),
    }


def _wholes_and_parts(groups: RowGroups, columns: NamedFeatures) -> NamedFeatures:
    """Compare each group with one that has its rows and more like them, and with one that has only some of them."""
    sizes, texts = groups.runs.sizes, numbered(hashed(groups.rows.first, groups.rows.stop))
    members = np.zeros((len(sizes), texts.max() + 1), np.float32)
    members[groups.runs.ids, texts] = 1
    is_part = (members @ members.T >= 0.9 * sizes[:, None]) & (sizes[:, None] < sizes)
    asides = np.sum([columns[f"in.{name}"] for name in _ASIDES], axis=0)
    compared: NamedFeatures = {}
    for side, relation in (("whole", is_part), ("part", is_part.T)):
        has_other, other = relation.any(1), (relation * columns["evenness"]).argmax(1)
        compared |= {f"{side}.{name}": has_other * columns[name][other] / (columns[name] + 1e-9) for name in _COMPARED}
        compared[f"{side}.aside"] = has_other * (asides[other] - asides)
    return compared
