"""AutoExtract's `product`."""

from collections.abc import Mapping

from emodels_pipeline.document import Document, Result
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.fields.currency import iso_currency
from emodels_pipeline.fields.gtin import code_type, product_codes
from emodels_pipeline.fields.layout import PRODUCT, Layout, layout_of
from emodels_pipeline.fields.price import currencies
from emodels_pipeline.fields.shown_prices import shown_prices
from emodels_pipeline.models.page_types.item import Answer, Parts, answers, as_result, distinct
from emodels_pipeline.models.page_types.page_fields import breadcrumbs, canonical_url
from emodels_pipeline.models.page_types.page_type import PageType, Row, same_names, shipped_model
from emodels_pipeline.models.page_types.probability import probability
from emodels_pipeline.models.page_types.product_details import details
from emodels_pipeline.models.page_types.variants import variants

_KEYS = (
    *("url", "probability", "name", "offers", "sku", "mpn", "gtin", "brand", "breadcrumbs", "mainImage", "images"),
    *("description", "descriptionHtml", "aggregateRating", "additionalProperty", "color", "size", "style"),
    *("variants", "canonicalUrl"),
)
_LISTED_PRICES = 4
_PATHS = {
    **same_names("name"),
    **{column: ("offers", 0, column) for column in ("price", "currency", "regularPrice", "availability")},
    **same_names("sku", "mpn"),
    "gtin": ("gtin", 0, "value"),
    **same_names("brand", "color", "size", "mainImage", "description"),
    "rating": ("aggregateRating", "ratingValue"),
    "reviewCount": ("aggregateRating", "reviewCount"),
    **same_names("probability"),
}


def _shape(document: Document, result: Result) -> Result:
    layout, read = layout_of(document), answers(result)
    parts: dict[str, Parts] = {
        "url": document.url,
        "probability": probability(layout, "product", has_values=_has_values(layout, read)),
        "name": read.get("name"),
        "offers": [_offer(layout, read)],
        "sku": read.get("sku"),
        "mpn": read.get("mpn"),
        "gtin": _codes(layout, read.get("gtin")),
        "brand": read.get("brand"),
        "breadcrumbs": breadcrumbs(layout),
        **details(layout),
        "variants": variants(layout, read["price"].mention(document) if "price" in read else None),
        "canonicalUrl": canonical_url(layout),
    }
    return as_result(document, parts, layout.centre)


def _has_values(layout: Layout, read: Mapping[str, Answer]) -> bool:
    """A heading alone is a product's only where the page lists no prices of others, as a category does."""
    if read.keys() - {"name", "brand"} or layout.subject(PRODUCT):
        return True
    return "name" in read and sum(price.cues["aside"] for price in shown_prices(layout)) < _LISTED_PRICES


def _offer(layout: Layout, read: Mapping[str, Answer]) -> Parts:
    """`currencyCode` is there only where the `currency` does not tell it, as `$` does not."""
    price = read.get("price")
    sign, code = currencies(layout, price.mention(layout.document)) if price else (None, None)
    return {
        "price": price,
        "currency": sign,
        "currencyCode": None if sign and iso_currency(sign.value) else code,
        "regularPrice": read.get("regularPrice"),
        "availability": read.get("availability"),
    }


def _codes(layout: Layout, gtin: Answer | None) -> list[Parts]:
    """Return all the product's codes as the page gives them, with the model's evidence for the one that it chose."""
    codes: list[Mention | Answer] = [*distinct(code for _, code in product_codes(layout))]
    if gtin and (not codes or any(code.value == gtin.value for code in codes)):
        codes = [gtin, *(code for code in codes if code.value != gtin.value)]
    return [{"type": code.meaning(code_type(code.value)), "value": code} for code in codes]


def with_iso_currency(row: Row, item: Row) -> Row:
    offer = (item.get("offers") or [{}])[0]
    sign = offer.get("currency")
    return row | {"currency": offer.get("currencyCode") or (sign and iso_currency(sign)) or sign}


PAGE_TYPE = PageType("product", _KEYS, shipped_model("product"), _shape, _PATHS, adjust=with_iso_currency)
