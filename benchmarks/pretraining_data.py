"""The labelled pages that the shipped weights learn from."""

import json
import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from html import escape
from itertools import islice
from typing import Any

import pyarrow.parquet as pq

from benchmarks.harness import SHARED, VERTICALS, corpus_path, is_test_site
from benchmarks.pretrain_ranker import Task
from emodels_pipeline.document import Document, LabelledPage, Page
from emodels_pipeline.document.page import stable_hash
from emodels_pipeline.document.schema_org import labels_from_markup
from emodels_pipeline.fields.field import name_as_words
from emodels_pipeline.fields.inference import infer_field
from emodels_pipeline.models.examples import PageExample, truths_of
from emodels_pipeline.models.features.candidates import Wanted
from emodels_pipeline.models.features.table import make_table
from emodels_pipeline.models.features.tokens import TokenVectors

# Properties of the pages' own markup, and the fields that they teach.
MARKUP = {
    "Recipe": {
        "author": "author",
        "calories": "calories",
        "ratingValue": "rating",
        "ratingCount": "votes",
        "recipeCategory": "course",
        "recipeCuisine": "cuisine",
        "recipeYield": "servings",
        "proteinContent": "protein",
    },
    "Product": {"name": "name", "brand": "brand", "price": "price", "sku": "sku", "reviewCount": "reviews"},
    "Organization": {"telephone": "phone", "email": "email", "streetAddress": "address", "addressLocality": "city"},
}


def brand(site: str) -> str:
    """Return what `book-amazon` and `amazon.co.uk` have in common."""
    return re.sub(rf"^({'|'.join(VERTICALS)})-", "", site).partition(".")[0]


def sites_of(corpus: str) -> set[str]:
    return set(pq.read_table(corpus_path(corpus), columns=["site"])["site"].to_pylist())


@cache
def scored_brands() -> set[str]:
    """Return the test sites of every corpus. Many sites are in several."""
    corpora = (path.stem for path in (SHARED / "corpora").glob("*.parquet") if path.stem != "topics")
    return {brand(site) for corpus in corpora for site in sites_of(corpus) if is_test_site(site)}


def labelled_pages(corpus: str, sites: set[str], per_site: int = 10) -> Iterator[LabelledPage]:
    seen: Counter[str] = Counter()
    rows: Iterator[dict[str, Any]] = (
        row for batch in pq.ParquetFile(corpus_path(corpus)).iter_batches(32) for row in batch.to_pylist()
    )
    for row in rows:
        seen[row["site"]] += 1
        if row["site"] in sites and seen[row["site"]] <= per_site:
            yield LabelledPage(Page(row["url"], row["body"], site=row["site"]), json.loads(row["labels"]))


def usable_sites() -> dict[str, set[str]]:
    """Return each corpus's sites that no figure of `articles` or `recipes` scores or validates on.

    The brands of `swde` are left to their own verticals, so that leaving a vertical out leaves its sites out.
    """
    real = {corpus: sites_of(corpus) for corpus in ("articles", "recipes", "products")}
    scored = {brand(site) for site in real["articles"] | real["recipes"] if is_test_site(site)}
    swde = {f"swde/{vertical}": sites_of(f"swde/{vertical}") for vertical in VERTICALS}
    barred = scored | {brand(site) for sites in swde.values() for site in sites}
    return {corpus: {site for site in sites if brand(site) not in scored} for corpus, sites in swde.items()} | {
        corpus: {site for site in sites if brand(site) not in barred and not _validates(site)}
        for corpus, sites in real.items()
    }


def _validates(site: str) -> bool:
    return stable_hash(site) % 5 * 20 + stable_hash(site) // 5 % 20 in range(20, 30)


def make_task(
    name: str, pages: Iterable[LabelledPage], tokens: TokenVectors, visible_only: bool, draws: Mapping[int, int]
) -> Task:
    pages = list(pages)
    names = dict.fromkeys(field for page in pages for field in page.labels)
    fields = {field: infer_field(page.labels.get(field) for page in pages) for field in names}
    # The shared trees also serve models that skip no menus, so they must learn what those look like.
    wanted = Wanted.by(fields.values(), visible_only)._replace(skipped="nothing")
    examples = [
        PageExample(table, truths_of(page, document, table, fields))
        for page in pages
        if (table := make_table(document := Document(page.page), tokens, wanted))
    ]
    return Task(name, fields, examples, draws)


def tasks(tokens: TokenVectors) -> Iterator[Task]:
    sites = usable_sites()
    for corpus in (f"swde/{vertical}" for vertical in VERTICALS):
        if (count := len(sites[corpus])) > 0:
            draws = {0: 6 * count, 1: 9 * count * (count > 1), 2: 9 * count * (count > 2)}
            yield make_task(corpus, labelled_pages(corpus, sites[corpus]), tokens, False, draws)
            pages = map(_captioned, labelled_pages(corpus, sites[corpus]))
            yield make_task(f"{corpus}, captioned", pages, tokens, False, {0: 9, 1: 6 * (count > 1)})
    articles = islice(labelled_pages("articles", sites["articles"], 1), 500)
    yield make_task("articles", articles, tokens, False, {0: 25, 2: 25, 8: 30, 300: 120})
    recipes = list(islice(labelled_pages("recipes", sites["recipes"]), 160))
    yield make_task("recipes", recipes[:130], tokens, True, {0: 15, 2: 20, 8: 15, 100: 30})
    yield make_task("recipes with markup", recipes[130:], tokens, False, {2: 8, 15: 12})
    for type_name, fields in MARKUP.items():
        corpus = "recipes" if type_name == "Recipe" else "articles"
        pages = islice(_from_markup(labelled_pages(corpus, sites[corpus], 1), type_name, fields), 80)
        yield make_task(type_name, pages, tokens, True, {0: 30, 2: 40, 8: 20, 40: 20})


def _captioned(labelled: LabelledPage) -> LabelledPage:
    """Put a page's labels on a short page, after their names. In `swde`, no label is a part of a node."""
    chance = random.Random(labelled.page.url)
    labels = {name: label for name, label in labelled.labels.items() if label and chance.random() < 0.8}
    layout = chance.choice(["<p>{}: {}</p>", "<li>{}: {}</li>", "{}: {}<br>", "<dt>{}</dt><dd>{}</dd>"])
    facts = [
        layout.format(name_as_words(name).capitalize(), escape(label.strip(" :|"))) for name, label in labels.items()
    ]
    html = f"<h2>Details</h2><div>{''.join(chance.sample(facts, len(facts)))}</div><p>Thank you for your visit.</p>"
    page = Page.from_html(html, labelled.page.url, labelled.page.site)
    return LabelledPage(page, dict.fromkeys(labelled.labels) | labels)


def _from_markup(pages: Iterable[LabelledPage], type_name: str, fields: Mapping[str, str]) -> Iterator[LabelledPage]:
    for labelled in pages:
        if f'{type_name}"'.encode() in labelled.page.body:
            found = labels_from_markup(Document(labelled.page), type_name) or {}
            if labels := {field: found[name] for name, field in fields.items() if name in found}:
                yield LabelledPage(labelled.page, labels)
