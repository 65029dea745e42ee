"""The page types' items in the Zyte API's schemas. This runs in a worker."""

from datetime import UTC, datetime
from decimal import Decimal

from emodels_pipeline.apps.server.jobs import RECORDS, ExtractedPage, Json
from emodels_pipeline.apps.server.zyte import navigation
from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.nested import mapped, pruned
from emodels_pipeline.document.values import NUMBER, parse_price
from emodels_pipeline.fields.gtin import code_type
from emodels_pipeline.fields.money import iso_currency
from emodels_pipeline.models.lists.model import next_page

# Each kind of item that a request can ask for, and the page type that reads it.
KINDS = {
    **dict.fromkeys(("productList", "productNavigation"), "productList"),
    **dict.fromkeys(("articleList", "articleNavigation"), "articleList"),
    **dict.fromkeys(("article", "pageContent"), "article"),
    "product": "product",
    "jobPosting": "jobPosting",
    "jobPostingNavigation": RECORDS,
    "forumThread": "forumPosts",
}

_PRODUCT_ROW = "name price regularPrice currency currencyRaw mainImage metadata"
_ARTICLE_ROW = "headline articleBody datePublished datePublishedRaw inLanguage authors mainImage images metadata"
# The fields of the kinds that are one item, and so have a probability.
_SINGLES = {
    "product": f"{_PRODUCT_ROW} availability sku mpn color size style description descriptionHtml aggregateRating gtin "
    "brand breadcrumbs images additionalProperties variants canonicalUrl",
    "article": f"{_ARTICLE_ROW} articleBodyHtml description dateModified dateModifiedRaw canonicalUrl breadcrumbs "
    "videos audios",
    "jobPosting": "jobTitle datePublished validThrough description descriptionHtml employmentType jobLocation "
    "hiringOrganization baseSalary metadata",
    "pageContent": "headline canonicalUrl breadcrumbs",
}


def zyte_item(kind: str, extraction: ExtractedPage) -> Json:
    item = empty_item(kind, extraction.document.page)
    fields = pruned(mapped(_fields(kind, extraction), lambda leaf: None if leaf == "" else leaf)) or {}
    metadata = item.pop("metadata") | fields.pop("metadata", {})
    return {**item, **fields, "metadata": metadata}


def empty_item(kind: str, page: Page) -> Json:
    metadata: Json = {"dateDownloaded": f"{page.fetched_at or datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}
    return {"url": page.url, "metadata": metadata | ({"probability": 0.0} if kind in _SINGLES else {})}


def _fields(kind: str, extraction: ExtractedPage) -> Json:
    item, document = extraction.item, extraction.document
    following = item.get("paginationNext", {"url": item.get("next")})
    match kind:
        case "productList":
            return {
                "categoryName": navigation.category_name(document),
                **_converted(item, "breadcrumbs", document),
                "products": [_converted(row, f"url {_PRODUCT_ROW}", document) for row in item.get("products", ())],
                "paginationNext": {"url": following.get("url"), "text": following.get("text")},
                "pageNumber": navigation.page_number(document.url, following.get("url")),
            }
        case "articleList":
            return {"articles": [_converted(row, f"url {_ARTICLE_ROW}", document) for row in item.get("articles", ())]}
        case "forumThread":
            posts = (_converted(post, "text datePublished reactions", document) for post in item.get("posts", ()))
            return {"topic": item.get("topic"), "posts": [{"url": document.url, **post} for post in posts]}
        case "productNavigation":
            return _with_categories(item.get("products") or navigation.priced_links(document), following, document)
        case "articleNavigation":
            return _with_categories(item.get("articles", []), following, document)
        case "jobPostingNavigation":
            return _paged_links(item.get("records") or [], following, document)
        case "pageContent":
            return _converted(item, _SINGLES[kind], document) | {
                "title": " ".join((document.tree.findtext(".//title") or "").split()),
                "itemMain": item.get("articleBody"),
                "itemMainXPath": navigation.holder_path(document, extraction.result.evidence.get("articleBody")),
                **navigation.menus(document),
                "nextPage": {"url": next_page(document)},
                "metadata": {"probability": float(bool(item.get("articleBody")))},
            }
    return _converted(item, _SINGLES[kind], document)


def _converted(item: Json, names: str, document: Document) -> Json:
    """Return some fields of an item or a row. Zyte's name for a field has one shape, whatever the kind of item."""
    offer, salary = next(iter(item.get("offers", ())), Json()), item.get("baseSalary", {})
    currency, authors = _currency(offer, document), item.get("authorsList") or [item.get("author")]
    reactions = {"likes": "upvoteCount", "dislikes": "downvoteCount", "replies": "replyCount"}
    fields = {
        **item,
        **offer,
        **currency,
        "mainImage": {"url": item.get("mainImage")},
        "images": [{"url": url} for url in item.get("images", ())],
        "videos": [{"url": url} for url in item.get("videoUrls", ())],
        "audios": [{"url": url} for url in item.get("audioUrls", ())],
        "breadcrumbs": [{"name": crumb.get("name"), "url": crumb.get("link")} for crumb in item.get("breadcrumbs", ())],
        "gtin": [_gtin(**code) for code in item.get("gtin", ())],
        "brand": {"name": item.get("brand")},
        "additionalProperties": item.get("additionalProperty"),
        "variants": [_variant(variant, currency["currency"]) for variant in item.get("variants", ())],
        "authors": [{"name": name, "nameRaw": item.get("author") or name} for name in authors if name],
        "datePublished": item.get("datePublished") or item.get("datePosted"),
        "jobTitle": item.get("title"),
        "hiringOrganization": {"name": item.get("hiringOrganization", {}).get("raw")},
        "baseSalary": {"raw": salary.get("raw"), **_salary_range(salary), **_currency(salary, document)},
        "reactions": {name: item.get(count) for name, count in reactions.items()},
        "metadata": {"probability": item.get("probability")},
    }
    return {name: fields.get(name) for name in names.split()}


def _currency(sum_of_money: Json, document: Document) -> Json:
    sign = sum_of_money.get("currency")
    code = sum_of_money.get("currencyCode") or (sign and iso_currency(sign, document.locale))
    return {"currency": code, "currencyRaw": sign}


def _gtin(type: str, value: str) -> Json:
    return {"type": type.replace("ean13", "gtin13"), "value": value}


def _variant(variant: Json, currency: str | None) -> Json:
    return {
        "currency": currency if "price" in variant else None,
        **variant,
        "gtin": [_gtin(code_type(variant["gtin"]) or "", variant["gtin"])] if "gtin" in variant else None,
        "mainImage": {"url": variant.get("mainImage")},
    }


def _salary_range(salary: Json) -> Json:
    """The page type gives a range's lower end, and its text has the upper. A lone sum goes in `valueMax`."""
    if (value := salary.get("value")) is None:
        return {}
    lowest = Decimal(str(value))
    figures = [figure for match in NUMBER.finditer(salary.get("raw", "")) if (figure := parse_price(match[0]))]
    # In `$80-100k`, both figures are in thousands.
    scale = lowest / figures[0] if figures else 0
    if len(figures) > 1 and scale in (1, 1000) and figures[1] > figures[0]:
        return {"valueMin": f"{lowest.normalize():f}", "valueMax": f"{(figures[1] * scale).normalize():f}"}
    return {"valueMax": f"{lowest.normalize():f}"}


def _paged_links(rows: list[Json], following: Json, document: Document) -> Json:
    links = {}
    for row in (row for row in rows if row.get("url")):
        name = row.get("name") or row.get("headline")
        links[row["url"]] = {"url": row["url"], "name": name, "metadata": {"probability": row.get("probability")}}
    return {
        "items": list(links.values()),
        "nextPage": {"url": following.get("url"), "name": following.get("text")},
        "pageNumber": navigation.page_number(document.url, following.get("url")),
    }


def _with_categories(rows: list[Json], following: Json, document: Document) -> Json:
    fields = _paged_links(rows, following, document)
    categories = navigation.subcategories(document, [link["url"] for link in fields["items"]], following.get("url"))
    return {"categoryName": navigation.category_name(document), **fields, "subCategories": categories}
