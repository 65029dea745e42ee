"""The type `price`. The price of an item is what an ordinary shopper pays now for it, new and with tax."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import islice

from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Node
from emodels_pipeline.document.values import parse_price, stated_number
from emodels_pipeline.fields import money
from emodels_pipeline.fields.layout import Layout
from emodels_pipeline.fields.product_data import in_markup, in_scripts
from emodels_pipeline.fields.shown_prices import BESIDE, PLAUSIBLE, SHOWN_PRIOR, shown_prices
from emodels_pipeline.fields.type import Claim, FieldType, Role

_IN_SCRIPTS = (
    *("salePrice", "sale_price", "currentPrice", "finalPrice", "price", "price.current", "price.current.value"),
    *("price.value", "price.amount", "priceRange.minVariantPrice.amount"),
)
_FORMER_IN_SCRIPTS = ("compare_at_price", "compareAtPrice", "compareAtPrice.amount", "listPrice", "originalPrice")
# Shopify's products and variants have one of these keys, and count in cents.
_IN_CENTS = frozenset({"handle", "public_title", "compare_at_price"})

_PRIOR = {
    "bias": -2.0,
    **{f"text.{cue}": weight for cue, weight in SHOWN_PRIOR.items()},
    # However poorly it is placed, an amount that the page shows confirms the markup's.
    "text.anywhere": 1.2,
    "markup.stated": 3.0,
    "markup.first": 0.5,
    # Markup that gives the crossed-out price was written before the sale.
    "markup.superseded": -3.0,
    "script.stated": 0.5,
    "script.first": 0.2,
    "script.page_has_no_price": 2.5,
}


def stated_prices(mentions: Iterable[Mention], in_cents: bool = False) -> Iterator[Mention]:
    for mention in mentions:
        amount = stated_number(mention.value)
        if amount and 0 < amount < 10**15:
            amount = amount.scaleb(-2) if in_cents and mention.value.isdigit() else amount
            # This drops the padding of `12.5000` and the noise of `299.99000000000001`.
            is_long = len(f"{amount:f}".partition(".")[2]) > 2
            yield mention.meaning(re.sub(r"0{1,2}$", "", f"{amount:.4f}") if is_long else f"{amount:f}")


def offer_prices(offer: Node, former: bool = False) -> Iterator[Mention]:
    """Yield the prices in an offer's markup: those that hold for anyone now, or else the former ones."""
    if not former:
        yield from stated_prices(offer.texts("price"))
    specifications = [part for part in offer.parts("priceSpecification") if _is_former(part) == former]
    for part in specifications:
        if not _is_special(part, alone=len(specifications) == 1):
            yield from stated_prices(part.texts("price"))
    if not former:
        yield from stated_prices(offer.texts("lowPrice"))


def _is_former(specification: Node) -> bool:
    return any(re.search(r"(?i)strikethrough|list|msrp|srp", kind.value) for kind in specification.texts("priceType"))


def _is_special(specification: Node, alone: bool) -> bool:
    """Tell whether a price is for members or an instalment or, beside another, for a measure or without tax."""
    kinds = " ".join(mention.value for mention in specification.texts("priceComponentType", "valueAddedTaxIncluded"))
    if any(specification.parts("validForMemberTier")) or any(specification.parts("billingDuration")):
        return True
    is_partial = any(specification.parts("referenceQuantity")) or "false" in kinds.lower()
    return bool(re.search("Installment|Downpayment|Subscription", kinds)) or (is_partial and not alone)


def script_prices(record: Node, former: bool = False) -> Iterator[Mention]:
    in_cents = isinstance(record.data, dict) and not _IN_CENTS.isdisjoint(record.data)
    return stated_prices(record.texts(*(_FORMER_IN_SCRIPTS if former else _IN_SCRIPTS)), in_cents)


def _in_scripts(layout: Layout, former: bool = False) -> Iterator[Mention]:
    return (price for record in in_scripts(layout).offers[:20] for price in script_prices(record, former))


def _price_claims(layout: Layout) -> Iterator[Claim]:
    shown = shown_prices(layout)
    stated = [mention for offer in in_markup(layout).offers for mention in offer_prices(offer)]
    stated += stated_prices(layout.markup.meta("product:sale_price:amount", "product:price:amount", "og:price:amount"))
    superseded = {price.amount.value for price in shown if price.is_superseded and price.weight > -1}
    superseded -= {price.amount.value for price in shown if not price.is_superseded and price.weight > PLAUSIBLE}
    for index, mention in enumerate(stated):
        yield Claim(
            "markup", mention, {"stated": 1, "first": index == 0, "superseded": Decimal(mention.value) in superseded}
        )
    for price in shown:
        yield Claim("text", price.mention, price.cues)
        yield Claim("text", price.mention, {"anywhere": not price.is_former})
    has_none = not stated and all(price.weight < 2 or price.cues["aside"] for price in shown)
    for index, mention in enumerate(_in_scripts(layout)):
        yield Claim("script", mention, {"stated": 1, "first": index == 0, "page_has_no_price": has_none and index == 0})


def _former_claims(layout: Layout) -> Iterator[Claim]:
    if (price := PRICE.best(layout)) is None:
        return
    value, centre = Decimal(price.value), price.place[0] if price.place else layout.centre
    for other in shown_prices(layout):
        distance = abs(other.amount.start - centre) / BESIDE
        if (
            other.is_former
            and other.amount.value > value
            and distance < 1
            and layout.is_main(layout.element_at(other.amount.start))
        ):
            yield Claim("text", other.mention, {"beside": 1, "distance": distance})
    stated = (mention for offer in in_markup(layout).offers[:1] for mention in offer_prices(offer, former=True))
    in_script = () if price.place else islice(_in_scripts(layout, former=True), 1)
    for witness, mentions in (("markup", stated), ("script", in_script)):
        yield from (Claim(witness, mention, {"stated": 1}) for mention in mentions if Decimal(mention.value) > value)


def currencies(layout: Layout, price: Mention) -> tuple[Mention | None, Mention | None]:
    """Return a price's currency as the page writes it, and as its ISO code."""
    value, centre = Decimal(price.value), price.place[0] if price.place else layout.centre
    signs = [other.currency for other in money.amounts(layout.document) if other.currency and other.value == value]
    shown = layout.shown(*min(signs, key=lambda sign: abs(sign[0] - centre))) if signs else None
    stated = [
        *in_markup(layout).offer_texts("priceCurrency", "priceSpecification.priceCurrency"),
        *layout.markup.meta("product:price:currency", "og:price:currency"),
    ] or [*in_scripts(layout).offer_texts("currency", "currencyCode", "price.currency", "price.currencyCode")]
    # A sign that can mean only one currency outranks markup that was written for another country's shoppers.
    readings = [(shown, ""), *((mention, "") for mention in stated[:1]), (shown, layout.document.locale)]
    codes = (m.meaning(code) for m, locale in readings if m and (code := money.iso_currency(m.value, locale)))
    return shown or next(iter(stated), None), next(codes, None)


def _parse(text: str, url: str, locale: str) -> str | None:
    priced = money.PRICE.search(text)
    amount = parse_price(priced[0] if priced else text) if priced or len(text) <= 40 else None
    return None if amount is None or amount < 0 else f"{amount:f}"


PRICE = Role(
    "price",
    r"(?:(?:product|item|current|sale|selling|final|new|offer|our|discounted) )?price(?: now| current| amount| value)?",
    _price_claims,
    _PRIOR,
    Decimal,
)
FORMER_PRICE = Role(
    "former_price",
    r"(?:old|former|regular|original|previous|was|list|strike\w*|struck|compare at) price|price (?:old|was|before)"
    r"|rrp|.*\b(?:struck|crossed) out price\b.*",
    _former_claims,
    {"bias": -1.0, "text.beside": 4.0, "text.distance": -1.0, "markup.stated": 3.5, "script.stated": 2.5},
    Decimal,
)
TYPE = FieldType("price", _parse, money.PRICE, (PRICE, FORMER_PRICE))
