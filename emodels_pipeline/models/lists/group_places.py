"""Where each group of rows stands, and what its page says of itself: a count of results, a way to sort, a type."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import urlsplit

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.document.markdown_tags import HEADINGS
from emodels_pipeline.document.structured import Markup
from emodels_pipeline.fields.layout import ARTICLE, JOB, PRODUCT
from emodels_pipeline.fields.words import lower, words
from emodels_pipeline.models.lists.group_rows import Columns, GroupRows, running
from emodels_pipeline.models.lists.groups import Group, common_ancestor
from emodels_pipeline.models.lists.outline import REGIONS, Families, Outline

_PLACES = [name for name in REGIONS if name not in ("bold", "struck", "time", "screen_reader")]
_FAMILIES = Families(
    item=r"\b(?:item|card|tile|entry|teaser|row|hit|story|article)\b",
    product=r"\b(?:product|prod|sku|offer|price)\b",
    post=r"\b(?:post\w*|message|msg|comment|reply|answer)\b",
    result=r"\b(?:results?|search|listing)\b",
    list=r"\b(?:list|grid|items|products|posts|results|articles)\b",
    title=r"\b(?:title|name|headline|heading)\b",
    author=r"\b(?:author|user\w*|avatar|poster|byline)\b",
    rating=r"\b(?:review|rating|stars?|verified)\b",
    field=r"\b(?:form|field|input|respond)\b",
    section=r"\b(?:section|block|module|panel|accordion|faq|col|column)\b",
)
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
_SORT = re.compile(r"^(?:sort|order by|trier|ordenar|ordina|сортир|並び|排序|정렬)", re.IGNORECASE | re.MULTILINE)
_LIST_URL = re.compile(
    r"\b(?:collections?|categor\w+|catalog\w*|c|cat|browse|search|results?|tags?|topics?|archives?|list|page|q)\b"
)
_ITEM_URL = re.compile(r"/(?:products?|p|dp|item|articles?|story|threads?|20\d\d)/[^/]")
# Distances, in text nodes.
_JUST_ABOVE, _FAR = 4, 1000


def position_features(outline: Outline, rows: GroupRows, texts: Columns) -> Columns:
    """Measure what lies before, between and after each group's rows. `texts` has counts for each text node."""
    first, stop = rows.first[rows.heads], rows.stop[rows.tails]
    title = outline.nodes[outline.title].start if outline.title else 0
    columns = {}
    for name in ("content", "prose", "prices", "dates", "buy_buttons"):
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
    return columns | _controls(outline, rows)


def _controls(outline: Outline, rows: GroupRows) -> Columns:
    """A main list often has its count and a way to sort it above, and its pager below."""
    first, stop = rows.first[rows.heads], rows.stop[rows.tails]
    text, offsets = outline.document.text, [node.offset for node in outline.document.nodes]

    def nodes_of(matches: Iterable[re.Match[str]]) -> NDArray[np.intp]:
        return np.searchsorted(offsets, [match.start() for match in matches], "right") - 1

    counts = list(_STATED_SIZE.finditer(text))
    sizes = [int(count["size"] or int(count["last"]) - int(count["first"]) + 1) for count in counts]
    pagers = np.flatnonzero(outline.texts_in(REGIONS["pager"]))
    return {
        "size_is_stated": (np.isin(rows.sizes, sizes) & (rows.sizes > 2)).astype(float),
        "texts_from_count": _distance_back(first, nodes_of(counts)),
        "texts_from_sort": _distance_back(first, nodes_of(_SORT.finditer(text))),
        "texts_to_pager": _distance_back(-stop, -pagers[::-1]),
    }


def _distance_back(places: NDArray[np.intp], marks: NDArray[np.intp]) -> NDArray[np.float64]:
    """Return how far each place is past the last of some ascending marks."""
    previous = np.append(-np.inf, marks)[np.searchsorted(marks, places, "right")]
    return np.asarray(np.minimum(places - previous, _FAR))


def surrounding_features(outline: Outline, groups: Sequence[Group], rows: GroupRows) -> Columns:
    regions = np.array(outline.regions)[rows.start]
    columns = {f"in.{name}": rows.mean(regions & REGIONS[name] > 0) for name in _PLACES}
    masks = np.array([_name_masks(outline, group) for group in groups])
    for part, of_groups in zip(("row", "marks", "container"), masks.T, strict=True):
        columns |= _FAMILIES.flags(part, of_groups)
    return columns | _headings_above(outline, rows)


def _name_masks(outline: Outline, group: Group) -> list[int]:
    """Return the families of names that a group's middle row has, its marks, and the element around it."""
    middle = group.middle.start
    container = common_ancestor(outline, group.rows[0].start, group.rows[-1].start)
    parts = range(middle, min(middle + 2, outline.ends[middle])), group.marks, (container, outline.parents[container])
    return [_FAMILIES.any_of(outline.names[position] for position in part) for part in parts]


def _headings_above(outline: Outline, rows: GroupRows) -> Columns:
    headings = [position for position, tag in enumerate(outline.tags) if tag in HEADINGS and outline.nodes[position]]
    above = np.array([0, *headings])[np.searchsorted(headings, rows.start[rows.heads])].tolist()
    distances = rows.first[rows.heads] - [outline.nodes[heading].stop if heading else 0 for heading in above]
    captions = (lower(outline.text(outline.row(heading))[:80]) if heading else "" for heading in above)
    is_related = np.array([bool(words("related").search(caption)) for caption in captions])
    return {
        "heading.level": np.array([int(outline.tags[heading][1]) if heading else 0 for heading in above]),
        "heading.distance": distances,
        "heading.related": is_related & (distances <= _JUST_ABOVE),
    }


def page_features(outline: Outline) -> dict[str, float]:
    """Say what the page declares itself to be. A product or an article has carousels, and no main list."""
    markup = outline.document.derived(Markup)
    kind = " ".join(mention.value for mention in markup.meta("og:type"))
    address = urlsplit(outline.document.url.lower())
    return {
        "page.og_product": "product" in kind and "group" not in kind,
        "page.og_article": "article" in kind,
        "page.is_dated": bool(markup.meta("article:published_time")),
        "page.title_words": len(outline.text(outline.row(outline.title)).split()) if outline.title else 0,
        "page.has_pager": any(regions & REGIONS["pager"] for regions in outline.regions),
        "page.list_url": bool(_LIST_URL.search(f"{address.path}?{address.query}")),
        "page.item_url": bool(_ITEM_URL.search(address.path)),
        **{f"page.declares_{name}": len(markup.objects(*types)) for name, types in _DECLARED.items()},
    }
