"""AutoExtract's `product`."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.values import stated_number
from emodels_pipeline.document.vocabulary import OFFER_PARTS
from emodels_pipeline.fields.captions import phrases_of
from emodels_pipeline.fields.details import shown_scores
from emodels_pipeline.fields.gtin import code_type, product_codes
from emodels_pipeline.fields.layout import PRODUCT, Layout
from emodels_pipeline.fields.money import amounts_in, iso_currency
from emodels_pipeline.fields.pictures import gallery
from emodels_pipeline.fields.price import currencies
from emodels_pipeline.fields.shown_prices import shown_prices
from emodels_pipeline.models.page_types.body import described, described_in_markup
from emodels_pipeline.models.page_types.item import Parts, Read, answers, distinct, first
from emodels_pipeline.models.page_types.page_fields import breadcrumbs, canonical_url, pictures
from emodels_pipeline.models.page_types.page_type import PageType, Row, same_names, shipped_model
from emodels_pipeline.models.page_types.probability import probability
from emodels_pipeline.models.page_types.variants import variants

# The details have a model of their own, since no wrapper is taught them.
_DETAILS = shipped_model("product_details")
_LISTED_PRICES = 4
_LONGEST_CAPTION, _LONGEST_VALUE, _MOST_PROPERTIES = 60, 300, 100
_FEWEST_ROWS, _LONGEST_DIV_ROW = 3, 90
_CAPTION = re.compile(r"(?:[^\s:：]+ ){0,4}[^\s:：]+ ?[:：](?!/|(?<=\d:)\d)")


def _parts(layout: Layout, read: Read) -> dict[str, Parts]:
    (result,) = _DETAILS().read([layout.document], vote=False)
    details = answers(layout.document, result.item, result.evidence)
    description, html = _description(layout, details.get("productDescription"))
    return {
        "probability": probability(layout, "product") if _has_values(layout, read) else 0.0,
        "name": read.get("name"),
        "offers": [_offer(layout, read)],
        "sku": read.get("sku"),
        "mpn": read.get("mpn"),
        "gtin": _codes(layout, read.get("gtin")),
        "brand": read.get("brand"),
        "breadcrumbs": breadcrumbs(layout),
        "mainImage": details.get("productImage"),
        "images": pictures(layout, layout.subject(PRODUCT), gallery(layout))["images"],
        "description": description,
        "descriptionHtml": html,
        "aggregateRating": _rating(layout, details.get("productRating"), details.get("reviewCount")),
        "additionalProperty": _properties(layout),
        "color": details.get("productColor"),
        "size": details.get("productSize"),
        "style": details.get("productStyle"),
        "variants": variants(layout, read.get("price")),
        "canonicalUrl": canonical_url(layout),
    }


def _has_values(layout: Layout, read: Read) -> bool:
    """A heading alone is a product's only where the page lists no prices of others, as a category does."""
    if read.keys() - {"name", "brand"} or layout.subject(PRODUCT):
        return True
    return "name" in read and sum(price.cues["aside"] for price in shown_prices(layout)) < _LISTED_PRICES


def _offer(layout: Layout, read: Read) -> Parts:
    """`currencyCode` is there only where the `currency` does not tell it, as `$` does not."""
    sign, code = currencies(layout, read["price"]) if "price" in read else (None, None)
    return {
        "price": read.get("price"),
        "currency": sign,
        "currencyCode": None if sign and iso_currency(sign.value) else code,
        "regularPrice": read.get("regularPrice"),
        "availability": read.get("availability"),
    }


def _codes(layout: Layout, gtin: Mention | None) -> list[Parts]:
    """Return all the product's codes as the page gives them, with the model's evidence for the one that it chose."""
    codes = [code for _, code in product_codes(layout)]
    if gtin and (not codes or any(code.value == gtin.value for code in codes)):
        codes.insert(0, gtin)
    return [{"type": code.meaning(code_type(code.value)), "value": code} for code in distinct(codes)]


def _description(layout: Layout, text: Mention | None) -> list[Mention | None]:
    """Return it with its line breaks, and as HTML."""
    if text is None:
        return [None, None]
    table, (starts, ends) = layout.table, layout.table.places
    if text.place:
        holders = table.elements_of((starts == text.place[0]) & (ends == text.place[1]))
        forms = described(layout, holders[0]) if holders else None
    else:
        forms = described_in_markup(layout, layout.subject(PRODUCT))
    return [text.meaning(form.value) for form in forms] if forms else [text, None]


def _rating(layout: Layout, value: Mention | None, count: Mention | None) -> Parts:
    scales = first(layout.subject(PRODUCT).texts("aggregateRating.bestRating"), (b for _, b in shown_scores(layout)))
    best = scales and stated_number(scales.value)
    return {
        "ratingValue": value and value.meaning(float(value.value)),
        "bestRating": scales.meaning(float(best)) if value and scales and best else None,
        "reviewCount": count and count.meaning(int(count.value)),
    }


def _properties(layout: Layout) -> list[Parts]:
    listed = layout.subject(PRODUCT).parts("additionalProperty")
    stated = ((first(part.texts("name")), first(part.texts("value"))) for part in listed)
    properties: dict[str, Parts] = {}
    for name, value in (*_shown_pairs(layout), *stated):
        key = name.value.rstrip(" :：").lower() if name else ""
        is_caption = 1 < len(key) <= _LONGEST_CAPTION and key[0].isalpha()
        if name and value and is_caption and len(value.value) <= _LONGEST_VALUE and value.value.strip(" *-–"):
            properties.setdefault(key, {"name": name.meaning(key), "value": value})
    return list(properties.values())[:_MOST_PROPERTIES]


def _shown_pairs(layout: Layout) -> Iterator[tuple[Mention, Mention]]:
    """Yield the rows of two cells, and the phrases `Caption: value` near the title or among specifications."""
    table, (starts, ends) = layout.table, layout.table.places
    is_named = table.within(table.named(OFFER_PARTS["specifications"]) & ~layout.spine)
    is_plain = table.holding(table.tagged("button", "input", "select")) == 0
    may_be_pair = ~layout.is_aside & is_plain & (is_named | (starts >= layout.centre))
    # A table may be built of `<div>`s, which then have two texts each, as their neighbours do.
    is_short = (ends - starts < _LONGEST_DIV_ROW) & (table.holding(table.tagged("a")) == 0)
    has_two = table.tagged("div") & (table.sizes == 2) & is_short
    is_div_row = has_two & (np.bincount(table.parents, has_two, len(table))[table.parents] >= _FEWEST_ROWS)
    for row in np.flatnonzero(may_be_pair & (table.tagged("tr", "dt") | (is_div_row & ~layout.is_hidden))).tolist():
        element = table.elements[row]
        cells = [element, *islice(element.itersiblings("dd"), 1)] if element.tag == "dt" else element.findall("*")
        if len(cells) == 2 and cells[1].tag != "th" and is_plain[table.rows[cells[1]]]:
            yield layout.text_of(cells[0]), layout.text_of(cells[1])
    is_near = (layout.row_closeness > 0.7) & ~layout.is_hidden & ~layout.spine
    is_fact = may_be_pair & (is_near | (is_named & table.within(table.tagged("li"))))
    for line in (phrase for whole in layout.lines_in(is_fact) for phrase in phrases_of(layout, whole)):
        if (colon := _CAPTION.match(line.text)) and not amounts_in(layout.document, line.start, line.end):
            yield layout.shown(line.start, line.start + colon.end()), layout.shown(line.start + colon.end(), line.end)


def with_iso_currency(row: Row, item: Row) -> Row:
    offer = (item.get("offers") or [{}])[0]
    sign = offer.get("currency")
    return row | {"currency": offer.get("currencyCode") or (sign and iso_currency(sign)) or sign}


_PATHS = {
    **same_names("name"),
    **same_names("price", "currency", "regularPrice", "availability", under=("offers", 0)),
    **same_names("sku", "mpn"),
    "gtin": ("gtin", 0, "value"),
    **same_names("brand", "color", "size", "mainImage", "description"),
    "rating": ("aggregateRating", "ratingValue"),
    "reviewCount": ("aggregateRating", "reviewCount"),
    **same_names("probability"),
}
PAGE_TYPE = PageType("product", shipped_model("product"), _parts, _PATHS, adjust=with_iso_currency)
