"""What tells a page's main list from its menus, filters and carousels: its rows, their place, and the page."""

import re
from itertools import pairwise
from urllib.parse import urlsplit

import numpy as np

from emodels_pipeline.document.markdown_tags import HEADINGS
from emodels_pipeline.document.structured import Markup
from emodels_pipeline.document.table import Indexes, Numbers, hashed, interned, running
from emodels_pipeline.document.vocabulary import KINDS
from emodels_pipeline.fields.layout import ARTICLE, JOB, PRODUCT
from emodels_pipeline.fields.words import lower, words
from emodels_pipeline.models.lists.groups import RowGroups
from emodels_pipeline.models.lists.page import FRAME, ListPage
from emodels_pipeline.models.lists.ranges import NamedFeatures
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
_REGIONS = (
    *("navigation", "header", "footer", "aside", "main", "article", "form", "control", "link", "heading", "quote"),
    *("carousel", "related", "filter", "overlay", "advert", "results", "comments", "reviews", "pager", "hidden"),
)
# The features that tell how a group's elements are named, and the kind in the vocabulary that each stands for.
_NAMED = {"item": "row", "post": "message", "result": "results", "author": "user"}
_NAMED |= {kind: kind for kind in ("product", "list", "title", "rating", "section")}
_DECLARED = {
    "product": PRODUCT,
    "article": (*ARTICLE, *JOB, "recipe"),
    "list": ("itemlist", "collectionpage", "searchresultspage"),
}
_COUNTED = r"results?|items?|products?|entries|jobs|ergebnis|artikel|treffer|produ|résultat|article|risultat|товар|件"
# How many rows a page says that it shows: `25–48 of 310`, `24 of 310`, `24 products`.
_STATED_SIZE = re.compile(
    r"\b(?P<first>\d{1,4}) ?(?:[-–]|to|bis|à) ?(?P<last>\d{1,4}) \w{1,4} \d"
    rf"|\b(?P<size>\d{{1,4}}) ?(?:(?:of|von|sur|de|di) \d|{_COUNTED})",
    re.IGNORECASE,
)
_SORT = re.compile(r"^(?:sort|order by|trier|ordenar|ordina|сортир|並び|排序|정렬)", re.IGNORECASE)
_LIST_URL = re.compile(
    r"\b(?:collections?|categor\w+|catalog\w*|c|cat|browse|search|results?|tags?|topics?|archives?|list|page|q)\b"
)
_ITEM_URL = re.compile(r"/(?:products?|p|dp|item|articles?|story|threads?|20\d\d)/[^/]")
# Distances, in text nodes.
_JUST_ABOVE, _FAR = 4, 1000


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
        **_positions(page, groups, texts),
        **_surroundings(page, groups),
    }
    columns["evenness"] = columns["bulk"] * columns["likeness"] ** 2 * columns["distinct_texts"]
    for name in ("rows", "bulk", "marks", "evenness", "content.page_share"):
        columns[f"{name}.of_best"] = columns[name] / (columns[name].max() + 1e-9)
    columns |= _rivals(groups, columns) | _wholes_and_parts(groups, columns)
    return groups, Features.of({**columns, **_page_features(page)}, list(map(page.words, groups.middles.tolist())))


def _text_counts(page: ListPage) -> NamedFeatures:
    """Return some counts for each text node."""
    letters, content, is_linked = page.table.lengths, page.content_lengths, page.nodes_inside("link")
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


def _likeness(page: ListPage, groups: RowGroups) -> NamedFeatures:
    """Measure how alike the rows' tags and classes are, and how different their texts."""
    table, rows, runs = page.table, groups.rows, groups.runs
    buckets = hashed(table.tag_ids, page.first_classes) % _SHAPE_BUCKETS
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


def _positions(page: ListPage, groups: RowGroups, texts: NamedFeatures) -> NamedFeatures:
    """Measure what lies before, between and after each group's rows. `texts` has counts for each text node."""
    rows, runs = groups.rows, groups.runs
    first, stop = rows.first[runs.heads], rows.stop[runs.tails]
    columns = {}
    for name in ("content", "prose", "prices", "dates"):
        totals, inside = running(texts[name]), runs.total(rows.sum_nodes(texts[name]))
        columns[f"{name}.before"] = totals[first] / (totals[-1] + 1)
        columns[f"{name}.after"] = (totals[-1] - totals[stop]) / (totals[-1] + 1)
        columns[f"{name}.between"] = (totals[stop] - totals[first] - inside) / (inside + 1)
        columns[f"{name}.since_title"] = totals[first] - totals[page.table.firsts[page.title]]
        columns[f"{name}.outside"] = totals[-1] - inside
    content = running(texts["content"])
    gaps = np.maximum(content[runs.following(rows.first, 0)] - content[rows.stop], 0)
    columns["gaps"] = runs.mean(gaps > 0)
    columns["gaps.most"] = runs.most(gaps) / (runs.mean(rows.sum_nodes(texts["content"])) + 1)
    return columns | _controls(page, runs.sizes, first, stop)


def _controls(page: ListPage, sizes: Indexes, first: Indexes, stop: Indexes) -> NamedFeatures:
    """A main list often has its count and a way to sort it above, and its pager below."""
    table = page.table
    counts = list(_STATED_SIZE.finditer(table.text))
    stated = [int(count["size"] or int(count["last"]) - int(count["first"]) + 1) for count in counts]
    sorts = [line for line, text in enumerate(table.line_texts) if _SORT.match(text)]
    return {
        "size_is_stated": np.isin(sizes, stated) & (sizes > 2),
        "texts_from_count": _distance_back(first, table.nodes_at([count.start() for count in counts])),
        "texts_from_sort": _distance_back(first, table.nodes_at(table.line_starts[sorts])),
        "texts_to_pager": _distance_back(-stop, -np.flatnonzero(page.nodes_inside("pager"))[::-1]),
    }


def _distance_back(places: Indexes, marks: Indexes) -> Numbers:
    """Return how far each place is past the last of some ascending marks."""
    previous = np.append(-np.inf, marks)[np.searchsorted(marks, places, "right")]
    return np.asarray(np.minimum(places - previous, _FAR))


def _surroundings(page: ListPage, groups: RowGroups) -> NamedFeatures:
    table, runs, starts = page.table, groups.runs, groups.rows.start
    regions, middles = page.regions[starts], groups.middles
    columns: NamedFeatures = {f"in.{name}": runs.mean(regions & KINDS[name] > 0) for name in _REGIONS}
    of_rows = table.kinds[middles] | table.kinds[np.minimum(middles + 1, table.ends[middles] - 1)]
    for part, kinds in (("row", of_rows), ("marks", groups.mark_kinds)):
        columns |= {f"{part}.{name}": kinds & KINDS[kind] > 0 for name, kind in _NAMED.items()}
    return columns | _headings_above(page, starts[runs.heads])


def _headings_above(page: ListPage, starts: Indexes) -> NamedFeatures:
    table = page.table
    headings = np.flatnonzero(table.marked("heading") & (table.sizes > 0))
    above = np.append(0, headings)[np.searchsorted(headings, starts)]
    distances = table.firsts[starts] - table.stops[above] * (above > 0)
    just_above = set(above[distances <= _JUST_ABOVE].tolist()) - {0}
    related = [heading for heading in just_above if words("related").search(lower(table.text_of(heading)[:80]))]
    return {
        "heading.level": np.array([int(table.tags[heading][1]) if heading else 0 for heading in above.tolist()]),
        "heading.distance": distances,
        "heading.related": np.isin(above, related) & (distances <= _JUST_ABOVE),
    }


def _page_features(page: ListPage) -> dict[str, float]:
    """Say what the page declares itself to be. A product or an article has carousels, and no main list."""
    markup = page.document.derived(Markup)
    kind = " ".join(mention.value for mention in markup.meta("og:type"))
    address = urlsplit(page.document.url.lower())
    return {
        "page.og_product": "product" in kind and "group" not in kind,
        "page.og_article": "article" in kind,
        "page.is_dated": bool(markup.meta("article:published_time")),
        "page.title_words": len(page.table.text_of(page.title).split()) if page.title else 0,
        "page.has_pager": bool(page.inside("pager").any()),
        "page.list_url": bool(_LIST_URL.search(f"{address.path}?{address.query}")),
        "page.item_url": bool(_ITEM_URL.search(address.path)),
        **{f"page.declares_{name}": len(markup.objects(*types)) for name, types in _DECLARED.items()},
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
    sizes = groups.runs.sizes
    is_part = (groups.shared_rows >= 0.9 * sizes[:, None]) & (sizes[:, None] < sizes)
    asides = np.sum([columns[f"in.{name}"] for name in _ASIDES], axis=0)
    compared: NamedFeatures = {}
    for side, relation in (("whole", is_part), ("part", is_part.T)):
        has_other, other = relation.any(1), (relation * columns["evenness"]).argmax(1)
        compared |= {f"{side}.{name}": has_other * columns[name][other] / (columns[name] + 1e-9) for name in _COMPARED}
        compared[f"{side}.aside"] = has_other * (asides[other] - asides)
    return compared
