"""AutoExtract's `productList`, `articleList`, `forumPosts`, `comments` and `reviews`. A post also has its `author`."""

from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, cast

from emodels_pipeline.document import Proof
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.result import evidence_in
from emodels_pipeline.document.values import NUMBER, stated_number
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.layout import Layout
from emodels_pipeline.fields.money import amounts_in
from emodels_pipeline.fields.person import split_names
from emodels_pipeline.models.model import Model
from emodels_pipeline.models.page_types import product
from emodels_pipeline.models.page_types.item import Parts, Read, ReadValue, answers, first
from emodels_pipeline.models.page_types.page_fields import breadcrumbs, moments
from emodels_pipeline.models.page_types.page_type import PageType, same_names

# The list finder is imported on first use, so that reading an article or a product starts sooner.
if TYPE_CHECKING:
    from emodels_pipeline.models.lists.finding import ListKind

_HIGHEST_SCORE = 10
# Each is sought in the rows' captions and classes.
_UPVOTES = ("upvotes", "votes", "likes", "score")
_TITLES = ("review_title", "heading", "subject")
_VERIFIED = r"(?i)(?<!\w)(?<!not )verified(?: (?:purchase|buyer|customer|owner|reviewer))?$"


def _model(wanted: "ListKind", fields: str, **others: Field) -> Callable[[], Model]:
    """`fields` are written as those of `--fields` are."""

    def load() -> Model:
        from emodels_pipeline.fields.schema import Schema
        from emodels_pipeline.models.lists.model import ListModel

        return ListModel.pretrained(Schema.parse(fields) | others, wanted)

    return cache(load)


def _rows(layout: Layout, read: Read, *needed: str) -> list[Read]:
    """Return the rows that have some values, each with the `probability` that it is a row of the list."""
    records, rows = read.get("records", ReadValue([], proof=[])), list[Read]()
    for record, proof in zip(records.value, cast(list[dict[str, Proof]], records.proof), strict=True):
        probability = max((leaf.confidence for leaf in evidence_in(proof)), default=0.0)
        rows.append(answers(layout.document, record, proof or {}) | {"probability": ReadValue(probability)})
    return [row for row in rows if row.keys() >= set(needed)]


def _share(rows: list[Read], name: str) -> float:
    return sum(name in row for row in rows) / (len(rows) or 1)


def _written(layout: Layout, row: Read) -> dict[str, Parts]:
    """A date that is shown only as "2 days ago" has no `datePublished`."""
    moment = first(moments(layout, [row["date"]])) if "date" in row else None
    return {"author": row.get("author"), "datePublished": moment, "datePublishedRaw": row.get("date_text")}


def _rating(row: Read) -> dict[str, Parts]:
    score = row.get("rating")
    # A row that nobody has rated may show 0, and a large number beside the stars counts the reviews.
    if not score or not 0 < (value := stated_number(score.value) or 0) <= _HIGHEST_SCORE:
        return {}
    best = next((float(number) for number in NUMBER.findall(score.text)[1:2] if number in ("5", "10")), None)
    return {"ratingValue": score.meaning(float(value)), "bestRating": score.meaning(best)}


def _count(row: Read, *names: str) -> Mention | None:
    counted = (row[name] for name in names if name in row and row[name].value.lstrip("-").isdecimal())
    return first(answer.meaning(int(answer.value)) for answer in counted)


def _pagination(layout: Layout, read: Read) -> dict[str, Parts]:
    from emodels_pipeline.models.lists.pager import previous_link

    links: dict[str, Parts] = dict.fromkeys(("paginationNext", "paginationPrevious"))
    if following := read.get("next"):
        alike = (link for link in layout.document.tree.iter("a") if link.get("href", "").strip() == following.text)
        # Both "Next" and the page's number lead there.
        texts = sorted(map(layout.text_of, alike), key=lambda text: text.value.isdigit())
        links["paginationNext"] = {"url": following, "text": first(texts)}
    if (previous := previous_link(layout.document, following.value if following else None)) is not None:
        url = layout.absolute(layout.attribute(previous, "href"))
        links["paginationPrevious"] = {"url": url, "text": layout.text_of(previous)}
    return links


def _product_list(layout: Layout, read: Read) -> dict[str, Parts]:
    rows = [row for row in _rows(layout, read, "name") if row.keys() & {"url", "price"}]
    # Some shops show no prices, but rows that have dates or no pictures either are something else.
    are_others = _share(rows, "price") < 0.2 and (_share(rows, "date") > 0.5 or _share(rows, "image") < 0.5)
    products = [] if are_others else [_product(layout, row) for row in rows]
    return {"products": products, "breadcrumbs": breadcrumbs(layout), **_pagination(layout, read)}


def _product(layout: Layout, row: Read) -> Parts:
    price = row.get("price")
    amounts = amounts_in(layout.document, *price.place) if price and price.place else []
    signs = (layout.shown(*amount.currency) for amount in amounts if amount.currency)
    offer = {"price": price, "currency": price and (first(signs) or row.get("currency"))}
    return {
        **{name: row.get(name) for name in ("url", "probability", "name")},
        "offers": [offer | {"regularPrice": row.get("old_price"), "availability": row.get("availability")}],
        "sku": row.get("sku"),
        "brand": row.get("brand") or row.get("vendor"),
        "mainImage": row.get("image"),
        "images": [row.get("image")],
        "description": row.get("description"),
        "aggregateRating": _rating(row) | {"reviewCount": _count(row, "review_count")},
    }


def _article_list(layout: Layout, read: Read) -> dict[str, Parts]:
    rows = _rows(layout, read, "name", "url")
    articles = [_article(layout, row) for row in rows] if _share(rows, "price") < 0.5 else []
    return {"articles": articles, **_pagination(layout, read)}


def _article(layout: Layout, row: Read) -> Parts:
    author = row.get("author")
    return {
        "url": row["url"],
        "probability": row["probability"],
        "headline": row["name"],
        **_written(layout, row),
        "authorsList": author and [author.meaning(name) for name in split_names(author.value)],
        "inLanguage": layout.document.locale[:2] or None,
        "mainImage": row.get("image"),
        "images": [row.get("image")],
        "articleBody": row.get("summary"),
    }


def _forum_posts(layout: Layout, read: Read) -> dict[str, Parts]:
    posts = _comments(layout, read)["comments"]
    topic = {"name": layout.heading or first(layout.page_titles)} if posts else None
    return {"topic": topic, "posts": posts, **_pagination(layout, read)}


def _comments(layout: Layout, read: Read) -> dict[str, Parts]:
    return {"comments": [_post(layout, row) for row in _rows(layout, read, "text")]}


def _post(layout: Layout, row: Read) -> Parts:
    return {
        "text": row["text"],
        **_written(layout, row),
        "upvoteCount": _count(row, *_UPVOTES),
        "downvoteCount": _count(row, "downvotes"),
        "replyCount": _count(row, "reply_count"),
        "probability": row["probability"],
    }


def _reviews(layout: Layout, read: Read) -> dict[str, Parts]:
    rows = _rows(layout, read, "text")
    # A heading that most reviews have is a caption.
    counts = Counter(title.value for title in map(_review_title, rows) if title)
    captions = {title for title, count in counts.items() if count > max(1, len(rows) / 2)}
    return {"reviews": [_review(layout, row, captions) for row in rows], **_pagination(layout, read)}


def _review_title(row: Read) -> Mention | None:
    from emodels_pipeline.models.lists.shown import SCORE

    others = [row[name].value for name in ("author", "text", "date_text") if name in row]
    headings = (row[name] for name in _TITLES if name in row)
    return first(heading for heading in headings if heading.value not in others and not SCORE.search(heading.value))


def _review(layout: Layout, row: Read, captions: set[str]) -> Parts:
    title = _review_title(row)
    return {
        "name": title if title and title.value not in captions else None,
        "reviewBody": row["text"],
        "reviewRating": _rating(row),
        **_written(layout, row),
        "votedHelpful": _count(row, "helpful"),
        "votedUnhelpful": _count(row, "unhelpful"),
        "isVerified": row["verified"].meaning(True) if "verified" in row else None,
        "probability": row["probability"],
    }


_OFFER = "price:price,old_price:price,rating:number,review_count:number,availability:availability"
_WRITTEN = "text,author,date,date_text"
_VOTES = ",".join(f"{name}:number" for name in (*_UPVOTES, "downvotes"))
_SCORES = "rating:number,helpful:number,unhelpful:number"
_PRODUCTS = _model("items", f"name,currency,sku,brand,vendor,description,date,url:url,image:url,{_OFFER}")
_ARTICLES = _model("items", "name,date,date_text,summary,url:url,image:url,author:person,price:price")
_POSTS = _model("posts", f"{_WRITTEN},{_VOTES},reply_count:number")
_COMMENTS = _model("comments", f"{_WRITTEN},{_VOTES}")
_REVIEWS = _model("reviews", f"{_WRITTEN},{','.join(_TITLES)},{_SCORES}", verified=Field(pattern=_VERIFIED))

_DATES = ("datePublished", "datePublishedRaw")
_OF_POSTS = ("author", *_DATES, "text", "upvoteCount", "downvoteCount")
_PRODUCT_PATHS = same_names("url") | {
    column: steps for column, steps in product.PAGE_TYPE.paths.items() if column not in ("mpn", "gtin", "color", "size")
}
_ARTICLE_PATHS = same_names("url", "headline", *_DATES, "author", "mainImage", "articleBody", "probability")
_REVIEW_PATHS = {
    **same_names("author", *_DATES, "name", "reviewBody"),
    "rating": ("reviewRating", "ratingValue"),
    **same_names("votedHelpful", "votedUnhelpful", "isVerified", "probability"),
}
PAGE_TYPES = (
    PageType("productList", _PRODUCTS, _product_list, _PRODUCT_PATHS, "products", product.with_iso_currency),
    PageType("articleList", _ARTICLES, _article_list, _ARTICLE_PATHS, "articles"),
    PageType("forumPosts", _POSTS, _forum_posts, same_names(*_OF_POSTS, "replyCount", "probability"), "posts"),
    PageType("comments", _COMMENTS, _comments, same_names(*_OF_POSTS, "probability"), "comments"),
    PageType("reviews", _REVIEWS, _reviews, _REVIEW_PATHS, "reviews"),
)
