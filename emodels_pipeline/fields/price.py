"""The types `price` and `money_range`. An item's price is what an ordinary shopper pays now, new and with tax."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple

from emodels_pipeline.document import Document
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Node
from emodels_pipeline.document.values import ISO_DATE, parse_price, stated_number
from emodels_pipeline.fields import money
from emodels_pipeline.fields.availability import buy_buttons
from emodels_pipeline.fields.layout import Layout
from emodels_pipeline.fields.money import iso_currency
from emodels_pipeline.fields.product_data import in_markup, in_scripts, offer_has
from emodels_pipeline.fields.shown_prices import BESIDE, PLAUSIBLE, SHOWN_PRIOR, shown_prices
from emodels_pipeline.fields.type import FieldType, Role, RoleCandidate

_IN_SCRIPTS = (
    *("salePrice", "sale_price", "currentPrice", "finalPrice", "price", "price.current", "price.current.value"),
    *("price.value", "price.amount", "priceRange.minVariantPrice.amount", "display_price"),
)
_FORMER_IN_SCRIPTS = (
    *("compare_at_price", "compareAtPrice", "compareAtPrice.amount", "listPrice", "originalPrice"),
    *("regularPrice", "regular_price", "display_regular_price"),
)
# Shopify's products and variants have one of these keys, and count in cents.
_IN_CENTS = frozenset({"handle", "public_title", "compare_at_price"})
_PRICE_TYPE = re.compile("(?i)(?P<former>strikethrough|list|srp)|(?P<sale>sale)|(?P<regular>regular)")
_BY_BUTTON = 60

_PRIOR = {
    "bias": -2.0,
    **{f"text.{cue}": weight for cue, weight in SHOWN_PRIOR.items()},
    # However poorly it is placed, an amount that the page shows confirms the markup's.
    "text.anywhere": 1.2,
    "text.by_button": 0.7,
    "markup.stated": 3.0,
    "markup.first": 0.5,
    # Markup that gives the crossed-out price was written before the sale.
    "markup.superseded": -3.0,
    "script.stated": 0.5,
    "script.first": 0.2,
    "script.page_has_no_price": 2.5,
}


class StatedPrices(NamedTuple):
    current: list[Mention]
    former: list[Mention]


def stated_prices(mentions: Iterable[Mention], in_cents: bool = False) -> Iterator[Mention]:
    for mention in mentions:
        amount = stated_number(mention.value)
        if amount and 0 < amount < 10**15:
            amount = amount.scaleb(-2) if in_cents and mention.value.isdigit() else amount
            # This drops the padding of `12.5000` and the noise of `299.99000000000001`.
            is_long = len(f"{amount:f}".partition(".")[2]) > 2
            yield mention.meaning(re.sub(r"0{1,2}$", "", f"{amount:.4f}") if is_long else f"{amount:f}")


def offer_prices(offer: Node, document: Document) -> StatedPrices:
    """Return the prices in an offer's markup. A sale's price supersedes the others while it lasts."""
    today = (document.page.fetched_at or datetime.now(UTC)).date().isoformat()
    parts = [part for part in offer.parts("priceSpecification") if not _is_conditional(part)]
    # Shops leave dates to run out, so they only choose among prices. So do tax and measures.
    parts = [part for part in parts if _is_valid(part, today)] or parts
    parts = [part for part in parts if not any(part.parts("referenceQuantity"))] or parts
    parts = [part for part in parts if not offer_has(part, "valueAddedTaxIncluded", "false")] or parts
    kinds = defaultdict(list, plain=list(stated_prices(offer.texts("price"))))
    for part in parts:
        kind = _PRICE_TYPE.search(" ".join(mention.value for mention in part.texts("priceType")))
        kinds[str(kind.lastgroup) if kind else "plain"] += stated_prices(part.texts("price"))
    current = kinds["sale"] or kinds["plain"] or kinds["regular"] or list(stated_prices(offer.texts("lowPrice")))
    return StatedPrices(current, kinds["former"] + kinds["regular"] + (kinds["plain"] if kinds["sale"] else []))


def _is_conditional(specification: Node) -> bool:
    """Tell whether a price is a charge or an instalment, or is for members or for buying in bulk."""
    kinds = [*specification.types, *(kind.value for kind in specification.texts("priceComponentType", "priceType"))]
    least = stated_prices(specification.texts("eligibleQuantity.minValue", "eligibleQuantity.value"))
    return (
        any(re.search("Charge|Installment|Downpayment|Subscription|Fee|Invoice", kind) for kind in kinds)
        or any(any(specification.parts(name)) for name in ("validForMemberTier", "billingDuration"))
        or any(Decimal(quantity.value) > 1 for quantity in least)
    )


def _is_valid(specification: Node, today: str) -> bool:
    start, end = (
        next((day.value[:10] for day in specification.texts(name) if ISO_DATE.fullmatch(day.value)), today)
        for name in ("validFrom", "validThrough")
    )
    return start <= today <= end


def script_prices(record: Node) -> StatedPrices:
    in_cents = isinstance(record.data, dict) and not _IN_CENTS.isdisjoint(record.data)
    current, former = (list(stated_prices(record.texts(*keys), in_cents)) for keys in (_IN_SCRIPTS, _FORMER_IN_SCRIPTS))
    return StatedPrices(current, former)


def _price_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    shown = shown_prices(layout)
    stated = [mention for offer in in_markup(layout).offers for mention in offer_prices(offer, layout.document).current]
    stated += stated_prices(layout.markup.meta("product:sale_price:amount", "product:price:amount", "og:price:amount"))
    superseded = {price.amount.value for price in shown if price.is_superseded and price.weight > -1}
    superseded -= {price.amount.value for price in shown if not price.is_superseded and price.weight > PLAUSIBLE}
    for index, mention in enumerate(stated):
        cues = {"stated": 1, "first": index == 0, "superseded": Decimal(mention.value) in superseded}
        yield RoleCandidate("markup", mention, cues)
    buttons = [layout.table.place(row)[0] for row in buy_buttons(layout)]
    for price in shown:
        is_by_button = any(0 <= start - price.amount.end < _BY_BUTTON for start in buttons)
        yield RoleCandidate("text", price.mention, {**price.cues, "by_button": is_by_button})
        yield RoleCandidate("text", price.mention, {"anywhere": not price.is_former})
    if not stated and len({price.amount.value for price in shown if price.weight > PLAUSIBLE}) != 1:
        has_none = all(price.weight < 2 or price.cues["aside"] for price in shown)
        scripted = (price for record in in_scripts(layout).offers[:20] for price in script_prices(record).current)
        for index, mention in enumerate(scripted):
            cues = {"stated": 1, "first": index == 0, "page_has_no_price": has_none and index == 0}
            yield RoleCandidate("script", mention, cues)


def _former_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    if (price := PRICE.best(layout)) is None:
        return
    value, centre = Decimal(price.value), layout.start_of(price)
    for other in shown_prices(layout):
        distance = abs(other.amount.start - centre) / BESIDE
        if distance < 1 and other.lacks("hidden", "aside") and other.is_former and other.amount.value > value:
            yield RoleCandidate("text", other.mention, {"beside": 1, "distance": distance})
    stated = [old for offer in in_markup(layout).offers[:1] for old in offer_prices(offer, layout.document).former]
    records = [] if price.place else in_scripts(layout).offers[:20]
    scripted = [old for record in records for old in script_prices(record).former]
    for source, mentions in (("markup", stated), ("script", scripted[:1])):
        yield from (RoleCandidate(source, old, {"stated": 1}) for old in mentions if Decimal(old.value) > value)


def currencies(layout: Layout, price: Mention) -> tuple[Mention | None, Mention | None]:
    """Return a price's currency as the page writes it, and as its ISO code."""
    value, centre = Decimal(price.value), layout.start_of(price)
    signs = [other.currency for other in money.amounts(layout.document) if other.currency and other.value == value]
    shown = layout.shown(*min(signs, key=lambda sign: abs(sign[0] - centre))) if signs else None
    # A page may have an offer for each country, and shows one of them.
    offers = [part for offer in in_markup(layout).offers for part in (offer, *offer.parts("priceSpecification"))]
    offers.sort(key=lambda offer: all(Decimal(own.value) != value for own in stated_prices(offer.texts("price"))))
    stated = [
        *(code for offer in offers for code in offer.texts("priceCurrency")),
        *layout.markup.meta("product:price:currency", "og:price:currency"),
    ]
    if not (stated or (shown and iso_currency(shown.value))):
        stated += in_scripts(layout).offer_texts("currency", "currencyCode", "price.currency", "price.currencyCode")
    # A sign that can mean only one currency outranks markup that was written for another country's shoppers.
    readings = [(shown, ""), *((mention, "") for mention in stated[:1]), (shown, layout.document.locale)]
    codes = (m.meaning(code) for m, locale in readings if m and (code := iso_currency(m.value, locale)))
    return shown or next(iter(stated), None), next(codes, None)


def _parse(text: str, url: str, locale: str) -> str | None:
    priced = money.PRICE.search(text)
    amount = parse_price(priced[0] if priced else text) if priced or len(text) <= 40 else None
    return None if amount is None or amount < 0 else f"{amount:f}"


PRICE = Role(
    "price",
    r"(?:(?:product|item|current|sale|selling|final|new|offer|our|discounted) )?price(?: now| current| amount| value)?",
    _price_candidates,
    _PRIOR,
    Decimal,
)
FORMER_PRICE = Role(
    "former_price",
    r"(?:old|former|regular|original|previous|was|list|strike\w*|struck|compare at) price|price (?:old|was|before)"
    r"|rrp|.*\b(?:struck|crossed) out price\b.*",
    _former_candidates,
    {"bias": -1.0, "text.beside": 4.0, "text.distance": -1.0, "markup.stated": 3.5, "script.stated": 2.5},
    Decimal,
)
TYPE = FieldType("price", _parse, money.PRICE, (PRICE, FORMER_PRICE))
RANGE = FieldType("money_range", money.parse_range, money.PRICED_RANGE, names=r"salary(?: range)?|pay range")
