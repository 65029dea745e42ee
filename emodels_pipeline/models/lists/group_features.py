"""What tells a page's main list from its menus, filters and carousels."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from zlib import crc32

import numpy as np
from numpy.typing import ArrayLike

from emodels_pipeline.document.structured import Markup
from emodels_pipeline.fields.layout import ARTICLE, JOB, PRODUCT
from emodels_pipeline.fields.words import lower, words
from emodels_pipeline.models.lists.chooser import Features
from emodels_pipeline.models.lists.group_rows import GroupRows, Numbers, rivals, running, wholes_and_parts
from emodels_pipeline.models.lists.groups import Group, common_ancestor
from emodels_pipeline.models.lists.outline import FRAME, REGIONS, Families, Outline

_MOST_GROUPS = 90
_SHAPE_BUCKETS = 32
_PROSE_LENGTH = 90
_PLACES = [name for name in REGIONS if name not in ("bold", "struck", "time", "screen_reader")]
_COUNTED_TAGS = {
    "images": {"img"},
    "headings": {"h1", "h2", "h3", "h4", "h5", "h6"},
    "titles": {"h1"},
    "inputs": {"input", "select", "textarea"},
    "buttons": {"button"},
    "items": {"li", "tr"},
    "paragraphs": {"p"},
    "header_cells": {"th"},
    "cells": {"td"},
}
_FAMILIES = Families(
    item=r"\b(?:item|card|tile|entry|teaser|row|hit|story|article)\b",
    product=r"\b(?:product|prod|sku|offer|price)\b",
    post=r"\b(?:post\w*|message|msg|comment|reply|answer)\b",
    result=r"\b(?:results?|search|listing)\b",
    list=r"\b(?:list|grid|items|products|posts|results|articles)\b",
    title=r"\b(?:title|name|headline|heading)\b",
    author=r"\b(?:author|user\w*|avatar|poster|byline)\b",
    section=r"\b(?:section|block|module|panel|accordion|faq|col|column)\b",
)
_DECLARED = {
    "product": PRODUCT,
    "article": (*ARTICLE, *JOB, "recipe"),
    "list": ("itemlist", "collectionpage", "searchresultspage"),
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
        **_position(outline, rows, texts),
        **_surroundings(outline, groups, rows),
    }
    columns["evenness"] = columns["bulk"] * columns["likeness"] ** 2 * columns["distinct_texts"]
    for name in ("rows", "bulk", "marks", "evenness", "content.page_share"):
        columns[f"{name}.of_best"] = columns[name] / (columns[name].max() + 1e-9)
    columns |= rivals(rows, columns["evenness"]) | wholes_and_parts(rows, columns)
    return groups, Features.of({**columns, **_page(outline)}, [_words(outline, group) for group in groups])


def _text_counts(outline: Outline) -> dict[str, Numbers]:
    """Return some counts for each text node."""
    letters = np.array([len(node.text) for node in outline.document.nodes], float)
    regions = np.array(outline.regions)[outline.owners]
    content = letters * ((regions & FRAME == 0) & (np.array(outline.owners) > 0))
    is_linked = regions & REGIONS["link"] > 0
    indexes = np.arange(len(letters))
    return {
        "letters": letters,
        "texts": np.ones(len(letters)),
        "content": content,
        "linked": letters * is_linked,
        "prose": content * (letters > _PROSE_LENGTH) * ~is_linked,
        "long_links": 1.0 * (content > 20) * is_linked,
        "prices": 1.0 * np.isin(indexes, list(outline.amounts)),
        "dates": 1.0 * np.isin(indexes, list(outline.dates)),
    }


def _contents(outline: Outline, rows: GroupRows, texts: dict[str, Numbers]) -> dict[str, Numbers]:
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


def _likeness(outline: Outline, rows: GroupRows) -> dict[str, Numbers]:
    """Measure how alike the rows' tags and classes are, and how different their texts and links."""
    kinds = [f"{tag}{classes[:1]}" for tag, classes in zip(outline.tags, outline.classes, strict=True)]
    buckets = [crc32(kind.encode()) % _SHAPE_BUCKETS for kind in kinds]
    shapes = np.sqrt(rows.of_elements(np.eye(_SHAPE_BUCKETS)[buckets]))
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    others = np.repeat(rows.total(shapes), rows.sizes, axis=0) - shapes
    cosines = (shapes * others).sum(1) / (np.linalg.norm(others, axis=1) + 1e-9)
    text_keys = rows.of_nodes([crc32(node.text.encode()) for node in outline.document.nodes])
    link_keys = rows.of_elements([crc32(outline.links.get(i, "").encode()) for i in range(len(kinds))])

    # Rows in sections that are alike have one setting. A carousel of the same cards has another.
    settings = [0]
    for parent in outline.parents[1:]:
        settings.append(crc32(kinds[parent].encode(), settings[parent]))

    def distinct(values: ArrayLike) -> Numbers:
        return np.array([len(set(part.tolist())) for part in np.split(np.asarray(values), rows.heads[1:])], float)

    return {
        "likeness": rows.mean(cosines),
        "likeness.least": rows.least(cosines),
        "likeness.first": cosines[rows.heads] - rows.mean(cosines),
        "likeness.last": cosines[rows.tails] - rows.mean(cosines),
        "elements.mean": rows.mean(rows.end - rows.start),
        "elements.spread": rows.spread(1.0 * (rows.end - rows.start)),
        "distinct_texts": distinct(text_keys) / rows.sizes,
        "distinct_links": distinct(link_keys) / rows.sizes,
        "parents": distinct(np.array(outline.parents)[rows.start]),
        "depths": distinct(np.array(outline.depths)[rows.start]),
        "kinds": distinct(np.array(buckets)[rows.start]),
        "settings": distinct(np.array(settings)[rows.start]),
    }


def _position(outline: Outline, rows: GroupRows, texts: dict[str, Numbers]) -> dict[str, Numbers]:
    first, stop = rows.first[rows.heads], rows.stop[rows.tails]
    titles = [nodes.start for tag, nodes in zip(outline.tags, outline.nodes, strict=True) if tag == "h1" and nodes]
    title = titles[0] if titles else 0
    columns = {}
    for name in ("content", "prose", "prices"):
        totals, inside = running(texts[name]), rows.total(rows.of_nodes(texts[name]))
        columns[f"{name}.before"] = totals[first] / (totals[-1] + 1)
        columns[f"{name}.after"] = (totals[-1] - totals[stop]) / (totals[-1] + 1)
        columns[f"{name}.between"] = (totals[stop] - totals[first] - inside) / (inside + 1)
        columns[f"{name}.since_title"] = totals[first] - totals[title]
        columns[f"{name}.outside"] = totals[-1] - inside
    content = running(texts["content"])
    gaps = np.append(content[rows.first[1:]] - content[rows.stop[:-1]], 0)
    gaps[rows.tails] = 0
    columns["gaps"] = rows.mean(gaps > 0)
    columns["gaps.most"] = rows.most(gaps) / (rows.mean(rows.of_nodes(texts["content"])) + 1)
    pagers = np.flatnonzero(np.array(outline.regions)[outline.owners] & REGIONS["pager"])
    following = np.append(pagers, 10**6)[np.searchsorted(pagers, stop)]
    columns["texts_to_pager"] = np.minimum(following - stop, 1000)
    return columns


def _surroundings(outline: Outline, groups: Sequence[Group], rows: GroupRows) -> dict[str, Numbers]:
    regions = np.array(outline.regions)[rows.start]
    columns = {f"in.{name}": rows.mean(regions & REGIONS[name] > 0) for name in _PLACES}
    named: dict[str, list[Sequence[int]]] = {"row": [], "marks": [], "container": []}
    for group in groups:
        middle = group.rows[len(group.rows) // 2].start
        container = common_ancestor(outline, group.rows[0].start, group.rows[-1].start)
        named["row"].append(range(middle, min(middle + 2, outline.ends[middle])))
        named["marks"].append(group.marks)
        named["container"].append((container, outline.parents[container]))
    for part, of_groups in named.items():
        masks = np.array(
            [reduce(or_, (_FAMILIES.mask(outline.names[at]) for at in elements)) for elements in of_groups]
        )
        columns |= {f"{part}.{family}": 1.0 * (masks & bit > 0) for family, bit in _FAMILIES.bits.items()}
    headings = [i for i, tag in enumerate(outline.tags) if tag in _COUNTED_TAGS["headings"] and outline.nodes[i]]
    above = [([0, *headings])[index] for index in np.searchsorted(headings, rows.start[rows.heads])]
    columns["heading.level"] = np.array([int(outline.tags[i][1]) if i else 0 for i in above])
    columns["heading.distance"] = rows.first[rows.heads] - np.array([outline.nodes[i].stop if i else 0 for i in above])
    captions = (lower(outline.text(outline.row(i))[:80]) if i else "" for i in above)
    columns["heading.related"] = np.array([bool(words("related").search(caption)) for caption in captions])
    return columns


def _page(outline: Outline) -> dict[str, float]:
    """Say what the page declares itself to be. A product or an article has carousels, and no main list."""
    markup = outline.document.derived(Markup)
    kind = " ".join(mention.value for mention in markup.meta("og:type"))
    return {
        "page.og_product": "product" in kind and "group" not in kind,
        "page.og_article": "article" in kind,
        "page.has_title": "h1" in outline.tags,
        "page.has_pager": any(regions & REGIONS["pager"] for regions in outline.regions),
        **{f"page.declares_{name}": len(markup.objects(*types)) for name, types in _DECLARED.items()},
    }


def _words(outline: Outline, group: Group) -> set[str]:
    middle = group.rows[len(group.rows) // 2].start
    return {f"tag:{outline.tags[middle]}", *(f"class:{word}" for word in outline.names[middle].split())}
