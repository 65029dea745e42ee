"""Where each group of rows stands, and what its page says of itself: a count of results, a way to sort, a type."""

import re
from urllib.parse import urlsplit

import numpy as np

from emodels_pipeline.document.structured import Markup
from emodels_pipeline.document.table import Indexes, Numbers, running
from emodels_pipeline.document.vocabulary import KINDS
from emodels_pipeline.fields.layout import ARTICLE, JOB, PRODUCT
from emodels_pipeline.fields.words import lower, words
from emodels_pipeline.models.lists.groups import RowGroups, common_ancestors
from emodels_pipeline.models.lists.page import ListPage
from emodels_pipeline.models.lists.ranges import NamedFeatures

_REGIONS = (
    *("navigation", "header", "footer", "aside", "main", "article", "form", "control", "link", "heading", "quote"),
    *("carousel", "related", "filter", "overlay", "advert", "results", "comments", "reviews", "pager", "hidden"),
)
# The features that tell how a group's elements are named, and the kind in the vocabulary that each stands for.
_NAMED = {
    "item": "row",
    "product": "product",
    "post": "message",
    "result": "results",
    "list": "list",
    "title": "title",
    "author": "user",
    "rating": "rating",
    "section": "section",
}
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


def position_features(page: ListPage, groups: RowGroups, texts: NamedFeatures) -> NamedFeatures:
    """Measure what lies before, between and after each group's rows. `texts` has counts for each text node."""
    rows, runs = groups.rows, groups.runs
    first, stop = rows.first[runs.heads], rows.stop[runs.tails]
    columns = {}
    for name in ("content", "prose", "prices", "dates", "buy_buttons"):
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


def surrounding_features(page: ListPage, groups: RowGroups) -> NamedFeatures:
    table, runs, starts = page.table, groups.runs, groups.rows.start
    regions, middles = page.regions[starts], groups.middles
    columns: NamedFeatures = {f"in.{name}": runs.mean(regions & KINDS[name] > 0) for name in _REGIONS}
    containers = common_ancestors(table, starts[runs.heads], starts[runs.tails])
    parts = {
        "row": table.kinds[middles] | table.kinds[np.minimum(middles + 1, table.ends[middles] - 1)],
        "marks": groups.mark_kinds,
        "container": table.kinds[containers] | table.kinds[table.parents[containers]],
    }
    columns |= {f"{part}.{name}": parts[part] & KINDS[kind] > 0 for part in parts for name, kind in _NAMED.items()}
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


def page_features(page: ListPage) -> dict[str, float]:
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
