"""The variants that a product comes in, as its markup, its scripts or its option lists have them."""

from collections.abc import Iterable
from decimal import Decimal
from typing import TypeAlias

from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Node
from emodels_pipeline.fields import gtin
from emodels_pipeline.fields.availability import record_availability
from emodels_pipeline.fields.layout import Layout
from emodels_pipeline.fields.price import offer_prices, script_prices
from emodels_pipeline.fields.product_data import in_markup, script_variants
from emodels_pipeline.models.page_types.item import first
from emodels_pipeline.models.page_types.option_lists import listed_variants

Variant: TypeAlias = dict[str, Mention]


def variants(layout: Layout, price: Mention | None) -> list[Variant]:
    """Return two or more variants, or none. Their keys are columns of the product's table."""
    markup = in_markup(layout)
    offers = markup.all_offers if len(markup.all_offers) > 1 and not markup.variants else ()
    sources = [
        [_stated(layout, node, next(node.parts("offers"), node)) for node in markup.variants],
        [] if markup.variants else _scripted(layout, price),
        [_filled(variant) for variant in listed_variants(layout, price)] if price else [],
        [_stated(layout, next(offer.parts("itemOffered"), offer), offer) for offer in offers],
    ]
    # One source may have a variant's name, and another its stock.
    by_sku = {variant["sku"].value: variant for source in sources for variant in source if "sku" in variant}
    for source in sources:
        joined = [by_sku[variant["sku"].value] | variant if "sku" in variant else variant for variant in source]
        if len(named := _named_apart(joined)) > 1 and any("price" in variant for variant in named):
            return named
    return []


def _scripted(layout: Layout, price: Mention | None) -> list[Variant]:
    """Scripts may count in cents without saying so. The price that the page shows tells."""
    found = [_stated(layout, node, None) for node in script_variants(layout)]
    amounts = {Decimal(variant["price"].value) for variant in found if "price" in variant}
    if price and Decimal(price.value) not in amounts and 100 * Decimal(price.value) in amounts:
        for variant in found:
            for key in variant.keys() & {"price", "regularPrice"}:
                variant[key] = variant[key].meaning(f"{Decimal(variant[key].value) / 100:.2f}")
    return found


def _stated(layout: Layout, product: Node, offer: Node | None) -> Variant:
    """Read a variant in the markup, with its offer, or in a script."""
    prices = offer_prices(offer, layout.document) if offer else script_prices(product)
    offer, price = offer or product, first(prices.current)
    codes = product.texts(*gtin.GTIN_KEYS, "barcode")
    return _filled(
        {
            "name": first(product.texts("public_title", "name", "title"), _joined(product.parts("attributes"))),
            "price": price,
            "currency": first(offer.texts("priceCurrency", "priceSpecification.priceCurrency", "price.currencyCode")),
            "regularPrice": price and first(old for old in prices.former if Decimal(old.value) > Decimal(price.value)),
            "availability": record_availability([offer]),
            **{name: first(product.texts(name), offer.texts(name)) for name in ("sku", "mpn", "color", "size")},
            "gtin": first(code.meaning(gtin.TYPE.parse(code.value, "", "")) for code in codes),
            "url": first(map(layout.absolute, (*product.texts("url"), *offer.texts("url")))),
            "mainImage": first(map(layout.absolute, product.texts("image", "image.url", "featured_image.src"))),
        }
    )


def _filled(parts: dict[str, Mention | None]) -> Variant:
    return {name: mention for name, mention in parts.items() if mention and mention.value}


def _joined(tables: Iterable[Node]) -> Iterable[Mention]:
    """Yield `blue / M` for an object such as `{"color": "blue", "size": "M"}`."""
    for table in tables:
        text = " / ".join(filter(None, (part.text for _, part in table.own_properties())))
        yield Mention(text, path=table.path, text=text)


def _named_apart(found: list[Variant]) -> list[Variant]:
    """Name the variants by the first of their parts that tell them apart. Sellers' offers have no such parts."""
    for keys in (("name",), ("name", "color", "size"), ("name", "sku")):
        parts = [[variant[key] for key in keys if key in variant] for variant in found]
        names = [own[0].meaning(" / ".join(part.value for part in own)) for own in parts if own]
        if len({name.value for name in names}) == len(found):
            return [variant | {"name": name} for name, variant in zip(names, found, strict=True)]
    return list({variant["name"].value: variant for variant in reversed(found) if "name" in variant}.values())[::-1]
