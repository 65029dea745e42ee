"""The variants that a product comes in, as its markup or its scripts list them."""

from emodels_pipeline.document import Document
from emodels_pipeline.document.align import fold
from emodels_pipeline.document.structured import Node
from emodels_pipeline.fields.availability import record_availability
from emodels_pipeline.fields.gtin import GTIN_KEYS, code_type
from emodels_pipeline.fields.layout import Layout, layout_of
from emodels_pipeline.fields.price import offer_prices, script_prices
from emodels_pipeline.fields.product_data import in_markup, in_scripts
from emodels_pipeline.models.page_types.item import distinct, first
from emodels_pipeline.models.page_types.page_type import Row


def variants(document: Document) -> list[Row]:
    """Return plain values, under the names of the product's flat columns."""
    layout = layout_of(document)
    if stated := in_markup(layout).variants:
        return [_variant(layout, node, next(node.parts("offers"), Node())) for node in stated]
    listed = in_scripts(layout).variants
    return [_variant(layout, node, node) for node in listed] if len(listed) > 1 else []


def _variant(layout: Layout, product: Node, offer: Node) -> Row:
    in_script = offer is product
    codes = (code.meaning(fold(code.value).upper()) for code in product.texts(*GTIN_KEYS, "barcode"))
    parts = {
        "name": first(product.texts("name", "title")),
        **{name: first(product.texts(name)) for name in ("sku", "mpn", "color", "size")},
        "price": first(script_prices(offer) if in_script else offer_prices(offer)),
        "regularPrice": first(script_prices(offer, former=True) if in_script else offer_prices(offer, former=True)),
        "currency": first(offer.texts("priceCurrency", "priceSpecification.priceCurrency")),
        "availability": record_availability([offer]),
        "url": first(map(layout.absolute, (*product.texts("url"), *offer.texts("url")))),
        "mainImage": first(map(layout.absolute, product.texts("image", "image.url", "featured_image.src"))),
    }
    row = {name: mention.value for name, mention in parts.items() if mention}
    gtins = [{"type": kind, "value": code.value} for code in distinct(codes) if (kind := code_type(code.value))]
    return row | ({"gtin": gtins} if gtins else {})
