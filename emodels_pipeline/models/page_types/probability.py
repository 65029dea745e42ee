"""How likely a page is to be of a type: a logistic model over a few signals that need no other model.

`python -m benchmarks.fit_page_types` fits the weights of `article` and `product`.
"""

import json
import math
import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from statistics import fmean

import numpy as np

from emodels_pipeline.document.dates import find_dates
from emodels_pipeline.fields.availability import buy_buttons
from emodels_pipeline.fields.captions import captioned
from emodels_pipeline.fields.layout import ARTICLE, JOB, PRODUCT, Layout
from emodels_pipeline.fields.shown_prices import shown_prices
from emodels_pipeline.fields.type import score
from emodels_pipeline.fields.words import words

WEIGHTS_FILE = "probability.json"

# No labelled job pages were at hand to fit these.
_JOB_WEIGHTS = {
    "bias": -4.5,
    "markup_subject": 5.0,
    "job_sections": 4.5,
    "job_captions": 4.0,
    "apply": 2.5,
    "job_address": 1.0,
    "markup_article": -2.0,
    "markup_product": -2.0,
}
_BYLINE_HINT = re.compile(r"author|byline")
_PARAGRAPH = 100
_TOLD_APART = ("product", "article", "jobPosting")
_UNLIKELY, _LIKELY, _USUAL_SHARE = 0.2, 0.7, 0.75
_STOCK = ("in_stock", "out_of_stock", "pre_order")


@cache
def _weights() -> dict[str, dict[str, float]]:
    fitted = json.loads(files(__package__).joinpath(WEIGHTS_FILE).read_text(encoding="utf-8"))
    return {**fitted, "jobPosting": _JOB_WEIGHTS}


def probability(layout: Layout, page_type: str) -> float:
    return likelihood(score(signals(layout, page_type), _weights()[page_type]))


def likelihood(odds: float) -> float:
    return round(1 / (1 + math.exp(-odds)), 4)


def signals(layout: Layout, page_type: str) -> dict[str, float]:
    """Return what speaks for or against a page type, each from 0 to about 1."""
    own = {"article": _article_signals, "product": _product_signals, "jobPosting": _job_signals}[page_type]
    return {name: float(value) for name, value in (_common_signals(layout) | own(layout)).items()}


def _many(count: float, typical: float) -> float:
    return math.log1p(min(count, 4 * typical)) / math.log1p(typical)


def _common_signals(layout: Layout) -> dict[str, float]:
    markup, path = layout.markup, layout.url_path.lower()
    kind = " ".join(mention.value.lower() for mention in markup.meta("og:type"))
    prose = sum(size for line in layout.lines_in(layout.is_main) if (size := len(line.text.encode())) >= _PARAGRAPH)
    return {
        "markup_article": bool(markup.objects("article", "blogposting")),
        "markup_product": bool(markup.objects("product", "productgroup")),
        "markup_list": bool(markup.objects("collectionpage", "itemlist", "searchresultspage")),
        "markup_forum": bool(markup.objects("discussionforumposting", "qapage")),
        "tagged_article": "article" in kind,
        "tagged_product": kind.endswith(("product", "item")),
        "prose": _many(prose / 300, 20),
        "prose_share": prose / (len(layout.lower.encode()) or 1),
        "short_address": len(path) < 12,
        "worded_address": min(path.rstrip("/").rpartition("/")[2].count("-"), 6) / 6,
    }


def _article_signals(layout: Layout) -> dict[str, float]:
    document, url = layout.document, layout.document.url.lower()
    near = document.text[max(layout.centre - 200, 0) : layout.centre + 600]
    named = np.flatnonzero(layout.table.named(_BYLINE_HINT) & (layout.table.sizes > 0))
    return {
        "markup_subject": bool(layout.subject(ARTICLE)),
        "dated": any(find_dates(near, document.locale)),
        "tagged_date": bool(layout.markup.meta("article:published_time")),
        "byline": any(layout.node_closeness[layout.table.firsts[named]] > 0.6),
        "many_bylines": _many(max(len(named) - 5, 0), 30),
        "one_article_tag": layout.table.tagged("article").sum() == 1,
        "titled_at_length": min(len(layout.title), 60) / 60,
        "article_address": bool(re.search(r"/(?:blogs?|news|articles?|posts?|stor(?:y|ies)|20\d\d)/.", url)),
        "other_address": bool(re.search(r"forum|thread|/t/|docs?[./]|/services?\b|/products?/|community", url)),
    }


def _product_signals(layout: Layout) -> dict[str, float]:
    prices = [price for price in shown_prices(layout) if price.amount.currency]
    return {
        "markup_subject": bool(layout.subject(PRODUCT)),
        "price": max([0, *(price.weight for price in prices)]) / 5,
        "many_prices": _many(max(len({price.amount.value for price in prices if price.weight > 1}) - 3, 0), 10),
        "buy_button": bool(buy_buttons(layout)),
        "stock": any(words(name).search(layout.lower, layout.centre, layout.centre + 2000) for name in _STOCK),
        "sku": bool(words("sku").search(layout.lower, layout.centre, layout.centre + 4000)),
        "product_address": bool(re.search(r"/(?:products?|p|dp|items?|itm|ip)/.|\d{6}", layout.document.url.lower())),
    }


def _job_signals(layout: Layout) -> dict[str, float]:
    sections = {match[0] for match in words("job_sections").finditer(layout.lower)}
    captions = [any(captioned(layout, name)) for name in ("company", "location", "salary", "employment", "posted")]
    labels = (line.text for line in layout.lines if len(line.text) < 40)
    return {
        "markup_subject": bool(layout.subject(JOB)),
        "job_sections": min(len(sections), 5) / 5,
        "job_captions": min(sum(captions) + bool(words("employment_kind").search(layout.lower)), 4) / 4,
        "apply": any(map(words("apply").match, labels)),
        "job_address": bool(re.search(r"job|career|vacanc|stellen|emploi|empleo", layout.document.url.lower())),
    }


def usual_page_type(layouts: Iterable[Layout]) -> str | None:
    shares = [[probability(layout, name) >= 0.5 for name in _TOLD_APART] for layout in layouts]
    usual = zip(_TOLD_APART, map(fmean, zip(*shares, strict=True)), strict=False)
    return next((name for name, share in usual if share >= _USUAL_SHARE), None)


def is_of_another_type(layout: Layout, page_type: str) -> bool:
    others = (probability(layout, name) for name in _TOLD_APART if name != page_type)
    return probability(layout, page_type) < _UNLIKELY and any(other >= _LIKELY for other in others)
