"""AutoExtract's `productList` and `articleList`."""

from emodels_pipeline.document import Document, Result
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.layout import Layout, layout_of
from emodels_pipeline.fields.money import amounts
from emodels_pipeline.fields.person import split_names
from emodels_pipeline.models.page_types.item import Parts, as_result
from emodels_pipeline.models.page_types.listed import Read, count, dates, list_model, pagination, rating, rows_of
from emodels_pipeline.models.page_types.page_fields import breadcrumbs
from emodels_pipeline.models.page_types.page_type import PageType, same_names
from emodels_pipeline.models.page_types.product import with_iso_currency

_TEXT = Field()
_LINK = Field("url", normalised=True)
_PRICE = Field("price", normalised=True)
_NUMBER = Field("number", normalised=True)
_PAGINATION = ("paginationNext", "paginationPrevious")


def _share(rows: list[tuple[Read, float]], name: str) -> float:
    return sum(name in row for row, _ in rows) / (len(rows) or 1)


def _product_list(document: Document, result: Result) -> Result:
    layout = layout_of(document)
    rows = [
        (row, probability) for row, probability in rows_of(result) if "name" in row and row.keys() & {"url", "price"}
    ]
    # Some shops show no prices, but rows that have dates or no pictures either are something else.
    if _share(rows, "price") < 0.2 and (_share(rows, "date") > 0.5 or _share(rows, "image") < 0.5):
        rows = []
    signs = {amount.place[1]: amount.currency for amount in amounts(document)}
    products: list[Parts] = []
    for row, probability in rows:
        place = row["price"].mention(document).place if "price" in row else None
        sign = place and signs.get(place[1])
        offer = {
            "price": row.get("price"),
            "currency": layout.shown(*sign) if sign else row.get("price") and row.get("currency"),
            "regularPrice": row.get("old_price"),
            "availability": row.get("availability"),
        }
        products.append(
            {
                "url": row.get("url"),
                "probability": probability,
                "name": row["name"],
                "offers": [offer],
                "sku": row.get("sku"),
                "brand": row.get("brand") or row.get("vendor"),
                "mainImage": row.get("image"),
                "images": [row.get("image")],
                "description": row.get("description"),
                "aggregateRating": rating(row) | {"reviewCount": count(row, "review_count")},
            }
        )
    parts = {"url": document.url, "products": products, "breadcrumbs": breadcrumbs(layout)}
    return as_result(document, parts | pagination(layout, result), layout.centre)


def _article_list(document: Document, result: Result) -> Result:
    layout = layout_of(document)
    rows = [(row, probability) for row, probability in rows_of(result) if row.keys() >= {"name", "url"}]
    articles = [_article(layout, *row) for row in rows] if _share(rows, "price") < 0.5 else []
    return as_result(document, {"url": document.url, "articles": articles, **pagination(layout, result)}, layout.centre)


def _article(layout: Layout, row: Read, probability: float) -> Parts:
    author = row.get("author")
    return {
        "url": row["url"],
        "probability": probability,
        "headline": row["name"],
        **dates(layout, row),
        "author": author,
        "authorsList": author and [author.meaning(name) for name in split_names(author.value)],
        "inLanguage": layout.document.locale[:2] or None,
        "mainImage": row.get("image"),
        "images": [row.get("image")],
        "articleBody": row.get("summary"),
    }


PRODUCT_LIST = PageType(
    "productList",
    ("url", "products", "breadcrumbs", *_PAGINATION),
    list_model(
        "items",
        **dict.fromkeys(("name", "currency", "sku", "brand", "vendor", "description", "date"), _TEXT),
        **dict.fromkeys(("url", "image"), _LINK),
        **dict.fromkeys(("price", "old_price"), _PRICE),
        **dict.fromkeys(("rating", "review_count"), _NUMBER),
        availability=Field("availability", normalised=True),
    ),
    _product_list,
    {
        **same_names("url", "name"),
        **{column: ("offers", 0, column) for column in ("price", "currency", "regularPrice", "availability")},
        **same_names("sku", "brand", "mainImage", "description"),
        "rating": ("aggregateRating", "ratingValue"),
        "reviewCount": ("aggregateRating", "reviewCount"),
        **same_names("probability"),
    },
    rows="products",
    adjust=with_iso_currency,
)
ARTICLE_LIST = PageType(
    "articleList",
    ("url", "articles", *_PAGINATION),
    list_model(
        "items",
        **dict.fromkeys(("name", "date", "date_text", "summary"), _TEXT),
        **dict.fromkeys(("url", "image"), _LINK),
        author=Field("person", normalised=True),
        price=_PRICE,
    ),
    _article_list,
    same_names(
        "url", "headline", "datePublished", "datePublishedRaw", "author", "mainImage", "articleBody", "probability"
    ),
    rows="articles",
)
