"""AutoExtract's `forumPosts`, `comments` and `reviews`. Each row also has its `author`."""

from collections import Counter
from collections.abc import Sequence

from emodels_pipeline.document import Document, Result
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.layout import Layout, layout_of
from emodels_pipeline.models.lists.rules import SCORE
from emodels_pipeline.models.page_types.item import Answer, Parts, as_result, first
from emodels_pipeline.models.page_types.listed import Read, count, dates, list_model, pagination, rating, rows_of
from emodels_pipeline.models.page_types.page_type import PageType, same_names

_NUMBER = Field("number", normalised=True)
_WRITTEN = dict.fromkeys(("text", "author", "date", "date_text"), Field())
# Each is sought in the rows' captions and classes.
_UPVOTES = ("upvotes", "votes", "likes", "score")
_VOTES = dict.fromkeys((*_UPVOTES, "downvotes"), _NUMBER)
_TITLES = ("review_title", "heading", "subject")
_COLUMNS = ("author", "datePublished", "datePublishedRaw")


def _post(layout: Layout, row: Read, probability: float) -> dict[str, Parts]:
    return {
        "text": row.get("text"),
        "author": row.get("author"),
        **dates(layout, row),
        "upvoteCount": count(row, *_UPVOTES),
        "downvoteCount": count(row, "downvotes"),
        "replyCount": count(row, "reply_count"),
        "probability": probability,
    }


def _posts(layout: Layout, result: Result) -> list[Parts]:
    return [_post(layout, row, probability) for row, probability in rows_of(result) if "text" in row]


def _forum_posts(document: Document, result: Result) -> Result:
    layout = layout_of(document)
    posts = _posts(layout, result)
    topic = {"name": layout.heading or first(layout.page_titles)} if posts else None
    parts = {"url": document.url, "topic": topic, "posts": posts}
    return as_result(document, parts | pagination(layout, result), layout.centre)


def _comments(document: Document, result: Result) -> Result:
    layout = layout_of(document)
    return as_result(document, {"url": document.url, "comments": _posts(layout, result)}, layout.centre)


def _review_titles(rows: Sequence[Read]) -> list[Answer | None]:
    """Return each review's own heading. One that gives the score, or that most reviews have, is a caption."""
    titles = []
    for row in rows:
        others = [row[name].value for name in ("author", "text", "date_text") if name in row]
        headings = (row[name] for name in _TITLES if name in row and row[name].value not in others)
        titles.append(next((heading for heading in headings if not SCORE.search(heading.value)), None))
    counts = Counter(title.value for title in titles if title)
    return [title if title and counts[title.value] <= max(1, len(rows) / 2) else None for title in titles]


def _review(layout: Layout, row: Read, probability: float, title: Answer | None) -> Parts:
    return {
        "name": title,
        "reviewBody": row["text"],
        "reviewRating": rating(row),
        "author": row.get("author"),
        **dates(layout, row),
        "votedHelpful": count(row, "helpful"),
        "votedUnhelpful": count(row, "unhelpful"),
        "isVerified": row["verified"].meaning(True) if "verified" in row else None,
        "probability": probability,
    }


def _reviews(document: Document, result: Result) -> Result:
    layout = layout_of(document)
    rows = [(row, probability) for row, probability in rows_of(result) if "text" in row]
    titles = _review_titles([row for row, _ in rows])
    reviews = [_review(layout, row, probability, title) for (row, probability), title in zip(rows, titles, strict=True)]
    return as_result(document, {"url": document.url, "reviews": reviews, **pagination(layout, result)}, layout.centre)


FORUM_POSTS = PageType(
    "forumPosts",
    ("url", "topic", "posts", "paginationNext", "paginationPrevious"),
    list_model("posts", **_WRITTEN, **_VOTES, reply_count=_NUMBER),
    _forum_posts,
    same_names(*_COLUMNS, "text", "upvoteCount", "downvoteCount", "replyCount", "probability"),
    rows="posts",
)
COMMENTS = PageType(
    "comments",
    ("url", "comments"),
    list_model("comments", **_WRITTEN, **_VOTES),
    _comments,
    same_names(*_COLUMNS, "text", "upvoteCount", "downvoteCount", "probability"),
    rows="comments",
)
REVIEWS = PageType(
    "reviews",
    ("url", "reviews", "paginationNext", "paginationPrevious"),
    list_model(
        "reviews",
        **_WRITTEN,
        **dict.fromkeys(_TITLES, Field()),
        **dict.fromkeys(("rating", "helpful", "unhelpful"), _NUMBER),
        verified=Field(pattern=r"(?i)(?<!\w)(?<!not )verified(?: (?:purchase|buyer|customer|owner|reviewer))?$"),
    ),
    _reviews,
    {
        **same_names(*_COLUMNS, "name", "reviewBody"),
        "rating": ("reviewRating", "ratingValue"),
        **same_names("votedHelpful", "votedUnhelpful", "isVerified", "probability"),
    },
    rows="reviews",
)
