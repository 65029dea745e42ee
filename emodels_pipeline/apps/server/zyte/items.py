"""The page types' items in the Zyte API's schemas. This runs in a worker."""

from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, NamedTuple

from emodels_pipeline.apps.server.jobs import RECORDS, ExtractedPage, Json
from emodels_pipeline.apps.server.zyte import navigation
from emodels_pipeline.apps.server.zyte.request import Kind
from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.values import NUMBER, parse_price
from emodels_pipeline.fields.currency import iso_currency
from emodels_pipeline.fields.gtin import code_type
from emodels_pipeline.models.lists.model import next_page


class ItemType(NamedTuple):
    """The page type that reads it, and its fields from that type's item. A single item has a probability."""

    page_type: str
    fields: Callable[[Json, ExtractedPage], Json]
    is_single: bool = False


def zyte_item(kind: Kind, extraction: ExtractedPage) -> Json:
    item = empty_item(kind, extraction.document.page)
    fields = _without_empty(ITEM_TYPES[kind].fields(extraction.item, extraction)) or {}
    item["metadata"] |= fields.pop("metadata", {})
    return {"url": item["url"], **fields, "metadata": item["metadata"]}


def empty_item(kind: Kind, page: Page) -> Json:
    metadata: Json = {"dateDownloaded": f"{page.fetched_at or datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}
    return {"url": page.url, "metadata": metadata | ({"probability": 0.0} if ITEM_TYPES[kind].is_single else {})}


def _without_empty(value: Any) -> Any:
    if isinstance(value, dict):
        parts = {name: _without_empty(part) for name, part in value.items()}
        return {name: part for name, part in parts.items() if part is not None} or None
    if isinstance(value, list):
        return [part for part in map(_without_empty, value) if part is not None] or None
    return None if value == "" else value


def _same(item: Json, *names: str) -> Json:
    return {name: item.get(name) for name in names}


def _metadata(item: Json) -> Json:
    return {"metadata": _same(item, "probability")}


def _media(urls: list[str] | None) -> list[Json]:
    return [{"url": url} for url in urls or ()]


def _breadcrumbs(item: Json) -> list[Json]:
    return [{"name": crumb.get("name"), "url": crumb.get("link")} for crumb in item.get("breadcrumbs", ())]


def _gtins(item: Json) -> list[Json]:
    return [gtin | {"type": gtin["type"].replace("ean13", "gtin13")} for gtin in item.get("gtin", ())]


def _currency(sum_of_money: Json, document: Document) -> Json:
    sign = sum_of_money.get("currency")
    code = sum_of_money.get("currencyCode") or (sign and iso_currency(sign, document.locale))
    return {"currency": code, "currencyRaw": sign}


def _offer(item: Json) -> Json:
    return next(iter(item.get("offers", ())), {})


def _offered(item: Json, document: Document) -> Json:
    """Return what a product has in a list, too."""
    offer = _offer(item)
    return {
        **_same(item, "name"),
        **_same(offer, "price", "regularPrice"),
        **_currency(offer, document),
        "mainImage": {"url": item.get("mainImage")},
        **_metadata(item),
    }


def _product(item: Json, extraction: ExtractedPage) -> Json:
    offered = _offered(item, extraction.document)
    return {
        **offered,
        **_same(_offer(item), "availability"),
        **_same(item, "sku", "mpn", "color", "size", "style", "description", "descriptionHtml", "aggregateRating"),
        "gtin": _gtins(item),
        "brand": {"name": item.get("brand")},
        "breadcrumbs": _breadcrumbs(item),
        "images": _media(item.get("images")),
        "additionalProperties": item.get("additionalProperty"),
        "variants": [_variant(variant, offered["currency"]) for variant in item.get("variants", ())],
        **_same(item, "canonicalUrl"),
    }


def _variant(variant: Json, currency: str | None) -> Json:
    codes = [{"type": code_type(variant["gtin"]), "value": variant["gtin"]}] if "gtin" in variant else []
    return {
        "currency": currency if "price" in variant else None,
        **variant,
        "gtin": _gtins({"gtin": codes}),
        "mainImage": {"url": variant.get("mainImage")},
    }


def _product_list(item: Json, extraction: ExtractedPage) -> Json:
    document = extraction.document
    following = item.get("paginationNext", {})
    return {
        "categoryName": navigation.category_name(document),
        "breadcrumbs": _breadcrumbs(item),
        "products": [_same(row, "url") | _offered(row, document) for row in item.get("products", ())],
        "paginationNext": _same(following, "url", "text"),
        "pageNumber": navigation.page_number(document.url, following.get("url")),
    }


def _reported(item: Json) -> Json:
    """Return what an article has in a list, too."""
    names = item.get("authorsList") or [item.get("author")]
    return {
        **_same(item, "headline", "articleBody", "datePublished", "datePublishedRaw", "inLanguage"),
        "authors": [{"name": name, "nameRaw": item.get("author") or name} for name in names if name],
        "mainImage": {"url": item.get("mainImage")},
        "images": _media(item.get("images")),
        **_metadata(item),
    }


def _article(item: Json, _: ExtractedPage) -> Json:
    return {
        **_reported(item),
        **_same(item, "articleBodyHtml", "description", "dateModified", "dateModifiedRaw", "canonicalUrl"),
        "breadcrumbs": _breadcrumbs(item),
        "videos": _media(item.get("videoUrls")),
        "audios": _media(item.get("audioUrls")),
    }


def _article_list(item: Json, _: ExtractedPage) -> Json:
    return {"articles": [_same(row, "url") | _reported(row) for row in item.get("articles", ())]}


def _job_posting(item: Json, extraction: ExtractedPage) -> Json:
    salary = item.get("baseSalary", {})
    return {
        "jobTitle": item.get("title"),
        "datePublished": item.get("datePosted"),
        **_same(item, "validThrough", "description", "descriptionHtml", "employmentType", "jobLocation"),
        "hiringOrganization": {"name": item.get("hiringOrganization", {}).get("raw")},
        "baseSalary": {
            "raw": salary.get("raw"),
            **_salary_range(salary),
            **_currency(salary, extraction.document),
        },
        **_metadata(item),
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


def _forum_thread(item: Json, extraction: ExtractedPage) -> Json:
    posts = [
        {
            "url": extraction.document.url,
            **_same(post, "text", "datePublished"),
            "reactions": {
                "likes": post.get("upvoteCount"),
                "dislikes": post.get("downvoteCount"),
                "replies": post.get("replyCount"),
            },
        }
        for post in item.get("posts", ())
    ]
    return {"topic": item.get("topic"), "posts": posts}


def _paged_links(rows: list[Json], name: str, following: Json, document: Document) -> Json:
    links = {row["url"]: {"url": row["url"], "name": row.get(name), **_metadata(row)} for row in rows if row.get("url")}
    return {
        "items": list(links.values()),
        "nextPage": {"url": following.get("url"), "name": following.get("text")},
        "pageNumber": navigation.page_number(document.url, following.get("url")),
    }


def _with_categories(fields: Json, document: Document) -> Json:
    categories = navigation.subcategories(
        document, [link["url"] for link in fields["items"]], fields["nextPage"]["url"]
    )
    return {"categoryName": navigation.category_name(document), **fields, "subCategories": categories}


def _product_navigation(item: Json, extraction: ExtractedPage) -> Json:
    document = extraction.document
    rows = item.get("products") or navigation.priced_links(document)
    return _with_categories(_paged_links(rows, "name", item.get("paginationNext", {}), document), document)


def _article_navigation(item: Json, extraction: ExtractedPage) -> Json:
    fields = _paged_links(item.get("articles", []), "headline", item.get("paginationNext", {}), extraction.document)
    return _with_categories(fields, extraction.document)


def _job_posting_navigation(item: Json, extraction: ExtractedPage) -> Json:
    return _paged_links(item.get("records") or [], "name", {"url": item.get("next")}, extraction.document)


def _page_content(item: Json, extraction: ExtractedPage) -> Json:
    document = extraction.document
    return {
        "title": " ".join((document.tree.findtext(".//title") or "").split()),
        **_same(item, "headline", "canonicalUrl"),
        "itemMain": item.get("articleBody"),
        "itemMainXPath": navigation.holder_path(document, extraction.result.evidence.get("articleBody")),
        "breadcrumbs": _breadcrumbs(item),
        **navigation.menus(document),
        "nextPage": {"url": next_page(document)},
        "metadata": {"probability": float(bool(item.get("articleBody")))},
    }


ITEM_TYPES: dict[Kind, ItemType] = {
    "product": ItemType("product", _product, is_single=True),
    "productList": ItemType("productList", _product_list),
    "productNavigation": ItemType("productList", _product_navigation),
    "article": ItemType("article", _article, is_single=True),
    "articleList": ItemType("articleList", _article_list),
    "articleNavigation": ItemType("articleList", _article_navigation),
    "jobPosting": ItemType("jobPosting", _job_posting, is_single=True),
    "jobPostingNavigation": ItemType(RECORDS, _job_posting_navigation),
    "forumThread": ItemType("forumPosts", _forum_thread),
    "pageContent": ItemType("article", _page_content, is_single=True),
}
