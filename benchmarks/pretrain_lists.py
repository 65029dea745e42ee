"""Rebuild the shipped list model: `python -m benchmarks.pretrain_lists [FOLDER]`."""

import argparse
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urljoin

import numpy as np
from lxml.html import tostring

from benchmarks.harness import corpus_rows, is_test_site
from benchmarks.made_up_lists import made_up_directory, made_up_pages
from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.structured import Markup
from emodels_pipeline.document.table import Mask
from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.lists.group_features import describe_groups
from emodels_pipeline.models.lists.groups import find_groups
from emodels_pipeline.models.lists.labels import LabelledList, next_choices
from emodels_pipeline.models.lists.page import ListPage
from emodels_pipeline.models.lists.scripted import ScriptedList
from emodels_pipeline.models.lists.shown import role_candidates
from emodels_pipeline.models.lists.weights import ListWeights
from emodels_pipeline.models.ranking.ranker import Choice, Ranker
from emodels_pipeline.models.storage import pretrained_folder

SOURCES = (
    *("lists", "directories", "results", "forums", "pagers"),
    *("shops", "news", "articles", "collections", "reviews", "made-up", "framed"),
)
RANKED_ROLES = ("name", "url", "price", "date", "author", "text")
# `lists` is the only corpus of its kind, and the labels of `collections` and `reviews` are only hints.
_WEIGHTS = {"lists": 2.0, "collections": 0.5, "reviews": 0.4, "made-up": 0.4, "framed": 0.5}
# `directories` counts as much as `lists` only for finding the rows, since its names mislead on other lists.
_WEIGHTS_FOR_ROWS = _WEIGHTS | {"directories": 2.0}
# How many pages of each type in `articles` teach that a page has no list.
_ITEM_PAGES = {"product": 100, "article": 130, "documentation": 30}
# The least that a group must have of some features to pass for the list of a page with no labelled records.
_HINTED = {"rows": 4, "links.rows": 0.8, "distinct_links": 0.8, "content.share": 0.5, "likeness": 0.8, "texts.mean": 2}
_CUT_EVERY = 5
_PLACEHOLDER = "[the list]"
_TYPED = {"url": Field("url", normalised=True), "price": Field("price", normalised=True)}
# The roles that the rows of each kind of list are known to lack. The corpora label only some of those that they have.
_LACKS = {
    "productList": ("date", "author"),
    "articleList": ("price",),
}
_REPLIES = ("comments", "reviews")
_POSTS = ("forumPosts", "posts", "comments")
# A search result's `text` is all of its row.
_TAUGHT = {"results": (), **dict.fromkeys(_POSTS, ("author", "date", "text"))}
# For each set of trees: the rounds, the number of sites that must use a word, and LightGBM's parameters.
_SETTINGS: dict[str, tuple[int, int, dict[str, float]]] = {
    "rows": (450, 15, {"feature_fraction": 0.2, "extra_trees": True}),
    "posts": (250, 15, {"feature_fraction": 0.2, "num_leaves": 8, "extra_trees": True}),
    "next": (200, 15, {"num_leaves": 6, "min_data_in_leaf": 10, "extra_trees": True}),
    "price": (60, 99, {"num_leaves": 4}),
    "url": (300, 12, {"learning_rate": 0.08, "num_leaves": 8, "extra_trees": True}),
    "role": (100, 12, {"learning_rate": 0.12, "num_leaves": 8}),
}
_PRIORS = {
    "rows": {
        "heading.related": -4.0,
        "in.related": -1.5,
        "in.carousel": -1.0,
        "in.filter": -1.5,
        "in.navigation": -2.0,
        "in.footer": -2.0,
    },
    # Few lists are labelled with prices, so those trees only correct the price type's own weights.
    "price": {"is_amount": 5.5, "price.weight": 1.0, "price.behind": -1.0},
    "next": {
        "rel_next": 3.0,
        "declared_alone": 1.0,
        "next_text": 1.0,
        "only_next": 1.5,
        "next_label": 1.0,
        "next_name": 1.0,
        "one_arrow": 1.0,
        "more": 0.5,
        "steps_on": 1.5,
        "steps_back": -2.0,
        "more_of_this_list": 1.5,
        "follows_current": 2.0,
        "follows_url": 0.5,
        "url_step_of_one": 1.0,
        "url_names_page": 0.5,
        "in_pager": 0.5,
        "previous": -3.0,
        "previous_name": -1.0,
        "end": -2.0,
        "end_name": -1.0,
        "other_thing": -2.0,
        "other_thing_around": -0.5,
        "disabled": -2.0,
    },
}

Choices = dict[str, list[Choice]]


class Example(NamedTuple):
    """`records` and `next` are None where they are not known. `next` has every address that is right."""

    page: Page
    kind: str
    records: list[dict[str, Any]] | None
    next: list[str] | None


def page_of(row: Mapping[str, Any]) -> Page:
    return Page(row["url"], row["body"], site=row["site"])


def examples(source: str) -> Iterator[Example]:
    if source == "made-up":
        for url, html, kind, records, following in made_up_pages():
            yield Example(Page.from_html(html, url), kind, records, [following] if following else [])
    elif source == "framed":
        yield from _framed_directories()
    elif source == "articles":
        rows = _training_rows(source)
        for kind, count in _ITEM_PAGES.items():
            of_kind = [row for row in rows if row["page_type"] == kind]
            yield from (Example(page_of(row), "item", [], None) for row in of_kind[:: max(1, len(of_kind) // count)])
    elif source == "reviews":
        rows = [row for corpus in ("shops", "products", "recipes") for row in _training_rows(corpus)]
        yield from filter(None, (_marked_up_reviews(row) for row in rows if b"reviewBody" in row["body"]))
    else:
        yield from map(_example, _training_rows(source))


def _training_rows(corpus: str) -> list[dict[str, Any]]:
    return [row for row in corpus_rows(corpus) if not is_test_site(row["site"])]


def _framed_directories() -> Iterator[Example]:
    """Set a generated list in place of each service page's main text, so that it has real menus for its rivals."""
    for number, row in enumerate(row for row in _training_rows("articles") if row["page_type"] == "service"):
        page = ListPage(Document(page_of(row)))
        nodes = np.flatnonzero(_in_main_text(page, row) & (page.table.lengths > 40) & (page.content_lengths > 0))
        holder = page.table.elements[page.table.holders(nodes[:1], nodes[-1:])[0]] if len(nodes) else None
        if holder is not None and holder.tag not in ("html", "body"):
            holder[:], holder.text = [], _PLACEHOLDER
            main, records = made_up_directory(number, urljoin(row["url"], "/").rstrip("/"))
            html = tostring(page.document.tree, encoding="unicode").replace(_PLACEHOLDER, main)
            yield Example(Page.from_html(html, row["url"], row["site"]), "rows", records, None)


def _in_main_text(page: ListPage, row: Mapping[str, Any]) -> Mask:
    main_text = " ".join((row["main_text"] or "").lower().split())
    return np.array([len(text) > 11 and text.lower() in main_text for text in page.texts], bool)


def _marked_up_reviews(row: Mapping[str, Any]) -> Example | None:
    """The reviews in a page's markup label those that it shows."""
    document = Document(page_of(row))
    stated = ScriptedList(document, document.derived(Markup).objects("review"))
    texts, authors = stated.role("text"), stated.role("author")
    records = [
        {"text": texts[number].mentions[0].value, "author": authors[number].mentions[0].value}
        for number in sorted(texts.keys() & authors.keys())
    ]
    return Example(page_of(row), "comments", records, None) if records else None


def _example(row: Mapping[str, Any]) -> Example:
    labels = json.loads(row["labels"])
    if not labels.keys() & {"records", "next"}:
        return Example(page_of(row), "item", [], [])
    kind, records = row.get("kind", ""), labels.get("records")
    urls = [labels.get("next"), *json.loads(row.get("accept") or "{}").get("next", [])]
    records = records and [dict.fromkeys(_LACKS.get(kind, ())) | record for record in records]
    return Example(page_of(row), kind, records, list(filter(None, urls)) if "next" in labels else None)


def choices_in(source: str) -> Choices:
    """Return what a corpus teaches each set of trees."""
    choices = {"rows": _hinted_lists()} if source == "collections" else _labelled_choices(source)
    for name, found in choices.items():
        weight = (_WEIGHTS_FOR_ROWS if name == "rows" else _WEIGHTS).get(source, 1.0)
        found[:] = [choice._replace(weight=weight) for choice in found]
    return choices


def _labelled_choices(source: str) -> Choices:
    choices: Choices = defaultdict(list)
    for number, (page, kind, records, following) in enumerate(examples(source)):
        document = Document(page)
        if following is not None:
            choices["next"] += next_choices(document, following)
        if records is None:
            continue
        listed = LabelledList(document, records, *_REPLIES * (kind == "comments"))
        # Markup often has only some of the reviews, so it cannot teach which rows are the list.
        groups = listed.groups if source != "reviews" else []
        if groups and listed.records and number % _CUT_EVERY == 0 and source not in ("made-up", "framed"):
            groups = [*groups, *_with_one_row(page, listed)]
        for choice in groups:
            choices["rows"] += [choice] if kind != "comments" else []
            choices["posts"].append(choice if kind in _POSTS else _no_posts(choice, kind))
        candidates = role_candidates(listed.cells)
        for role in _TAUGHT.get(kind, ("name", "url", "price", "date", "author")):
            choices[role] += listed.choices(role, _TYPED.get(role, Field()), candidates[role])
    return choices


def _hinted_lists() -> list[Choice]:
    """Learn from the listings in `articles`, which have no records but a main text.

    Any long group will do whose rows are alike, link to pages of their own, and have prices or are in that text.
    """
    labelled = {row["url"] for row in corpus_rows("lists")}
    choices = []
    for row in _training_rows("articles"):
        if row["page_type"] not in ("collection", "listing") or row["url"] in labelled:
            continue
        page = ListPage(Document(page_of(row)))
        groups, features = describe_groups(page, find_groups(page))
        if not groups:
            continue
        in_main_text = groups.runs.mean(groups.rows.sum_nodes(_in_main_text(page, row)) > 0)
        right = np.all([features[name] >= least for name, least in _HINTED.items()], axis=0)
        right &= np.maximum(in_main_text, features["prices.rows"]) >= 0.8
        if right.any():
            right &= 2 * features["rows"] >= features["rows"][right].max()
            choices.append(Choice(row["site"], features, right))
    return choices


def _with_one_row(page: Page, listed: LabelledList) -> list[Choice]:
    """Cut a list down to one row, as its last page may be."""
    rows, (kept, record) = listed.cells.rows, next(iter(listed.records.items()))
    root = deepcopy(listed.cells.page.document.tree)
    elements = list(root.iter("*"))
    for number, (start, end) in enumerate(zip(rows.start, rows.end, strict=True)):
        for element in elements[start:end] if number != kept else ():
            if element.getparent() is not None:
                element.drop_tree()
    cut = LabelledList(Document(Page.from_html(tostring(root, encoding="unicode"), page.url, page.site)), [record])
    return [choice for choice in cut.groups if (choice.features["rows"][choice.right] == 1).all()]


def _no_posts(choice: Choice, kind: str) -> Choice:
    """An item's page may have comments or reviews, so it teaches only that the item itself is no post."""
    features = choice.features
    if kind == "item" and len(features):
        features = features.take(np.flatnonzero(features["rows"] == 1).tolist())
    return Choice(choice.site, features, np.zeros(len(features), bool))


def fitted(name: str, sources: Sequence[Choices], is_used: Callable[[str], bool]) -> Ranker:
    rounds, word_sites, parameters = _SETTINGS.get(name, _SETTINGS["role"])
    choices = [choice for source in sources for choice in source.get(name, ()) if is_used(choice.site)]
    return Ranker(prior=_PRIORS.get(name, {})).taught(choices, rounds, word_sites, **parameters)


def pretrain(sources: Sequence[Choices], is_used: Callable[[str], bool] = bool) -> ListWeights:
    """Fit all the trees to the sites that pass a test."""
    rows, posts, following = (fitted(name, sources, is_used) for name in ("rows", "posts", "next"))
    return ListWeights(rows, posts, following, {role: fitted(role, sources, is_used) for role in RANKED_ROLES})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=pretrained_folder("lists"))
    pretrain([choices_in(source) for source in SOURCES]).save(parser.parse_args().folder)


if __name__ == "__main__":
    main()
