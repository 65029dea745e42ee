"""Which of a page's amounts is its product's price, by where and how it is shown and by what the markup says."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from emodels_pipeline.document.values import parse_price
from emodels_pipeline.page_types.amounts import Amount, amounts
from emodels_pipeline.page_types.findings import Claim, Found, first, weigh
from emodels_pipeline.page_types.markup import Thing
from emodels_pipeline.page_types.survey import Survey, hints
from emodels_pipeline.page_types.words import words

_PRICE_HINT = re.compile(r"price|\b(?:preis|prix|precio|prezzo|preco|prijs|pris|cena|fiyat|money)\b")
_CURRENT_HINT = re.compile(r"\b(?:sales?|current|now|final|special|new|our|actual|offer|main|selling|discounted)\b")
_FORMER_HINT = re.compile(
    r"\b(?:old|was|strike\w*|compare|rrp|msrp|uvp|list|original|previous|before|crossed|through)\b"
)
_OTHER_HINT = re.compile(
    r"\b(?:shipping|delivery|sav(?:e|ings?)|unit price|installments?|monthly|financ\w+|coupon|warranty)\b"
)
_IN_SCRIPT = re.compile(r"""[pP]rice["']?\s?[:=]\s?["']?(\d{1,9}(?:\.\d{1,4})?)(?![\d,]\d)""")
_RANGE_START = re.compile(r"\d\W{0,2} ?(?:[-–]|to) ?$")
_CAPTION_TAGS = ("th", "td", "dt", "label", "h4", "h5", "h6")
_MOST_AMOUNTS = 3000
_DOUBT = 2.0
# A former price stands within this many characters of the present one.
_BESIDE = 120


class Shown(NamedTuple):
    """An amount on the page, its weight as the price, and whether it is marked as a former one or as without tax."""

    amount: Amount
    weight: float
    is_former: bool
    is_net: bool


@lru_cache(maxsize=1)
def shown_prices(survey: Survey) -> list[Shown]:
    judged = (_judge(survey, amount) for amount in amounts(survey.document) if amount.value > 0)
    prices = list(islice(filter(None, judged), _MOST_AMOUNTS))
    prices = [_beside(price, prices[max(index - 2, 0) : index + 3]) for index, price in enumerate(prices)]
    # Of two prices that look alike, the one that the reader meets first is the product's.
    leading = next((price for price in prices if price.weight > 3), None)
    return [price._replace(weight=price.weight + 0.5) if price is leading else price for price in prices]


def _beside(price: Shown, neighbours: list[Shown]) -> Shown:
    """A "regular price" is a former one only if a lower one is beside it."""
    value, start = price.amount.value, price.amount.start
    lower = (other for other in neighbours if other.amount.value < value and abs(other.amount.start - start) < _BESIDE)
    if price.is_former and not any(other.weight > price.weight and other.is_net == price.is_net for other in lower):
        return price._replace(weight=price.weight + 2.7, is_former=False)
    return price


def _caption(survey: Survey, start: int) -> str:
    """Return the words just before a place. At the start of a line, they are those of a caption above it."""
    before = survey.lower[max(start - 25, 0) : start]
    if before.endswith("\n"):
        above = survey.surroundings(survey.element_at(start - 2), 2)
        if before.endswith(":\n") or any(element.tag in _CAPTION_TAGS for element in above):
            before = before[:-1]
    return re.split(r"\d|\n", before)[-1]


def _judge(survey: Survey, amount: Amount) -> Shown | None:
    element = survey.element_at(amount.start)
    around = list(survey.surroundings(element, 4))
    near, wider = (" ".join(map(hints, around[:levels])) for levels in (2, 4))
    start, end = _with_currency(amount)
    before = survey.lower[max(start - 40, 0) : start].rpartition("\n")[2]
    after = survey.lower[end : end + 40].partition("\n")[0]
    prose = len(re.findall(r"[^\W\d]", before + after))
    caption = _caption(survey, start)
    is_captioned = bool(words("price").search(caption[-12:]))
    if not amount.currency and (prose > 8 or "%" in after[:2] or not (is_captioned or _PRICE_HINT.search(near))):
        return None
    is_struck = any(e.tag in ("del", "s", "strike") or "line-through" in e.get("style", "") for e in around)
    is_net = bool(words("without_tax").search(f"{caption} {after[:12]}"))
    is_former = bool(
        is_struck
        or (_FORMER_HINT.search(near) and not _CURRENT_HINT.search(hints(element)))
        or words("was_price").search(caption)
    )
    is_other = bool(
        _OTHER_HINT.search(near)
        or words("not_price_before").search(caption)
        or words("not_price_after").match(after.lstrip(" +"))
        or re.search(r"(?:^|\()[−-]$|\+ ?$|\d ?x (?:de )?$", before)
    )
    weight = (
        3.5 * survey.closeness(amount.start)
        + (1.0 if amount.currency else -0.5)
        + 1.2 * bool(is_captioned or _PRICE_HINT.search(wider))
        + 0.5 * bool(_CURRENT_HINT.search(near))
        - 1.0 * (prose > 25)
        - 1.0 * bool(_RANGE_START.search(before))
        - 1.5 * (element in survey.hidden)
        - 3.5 * (element in survey.aside)
        - 3.0 * is_other
        - 3.0 * is_former
        - 1.0 * is_struck
        - 0.4 * is_net
    )
    return Shown(amount, weight, is_former and not is_other, is_net)


def _with_currency(amount: Amount) -> tuple[int, int]:
    start, end = amount.currency or (amount.start, amount.end)
    return min(start, amount.start), max(end, amount.end)


def _found(amount: Amount) -> Found:
    return Found(f"{amount.value:f}", _with_currency(amount))


def _stated(values: Iterable[Found]) -> Iterator[Found]:
    """Read the markup's prices, where a lone dot is a decimal point whatever follows it."""
    for found in values:
        amount = Decimal(found.value) if re.fullmatch(r"\d+\.\d+", found.value) else parse_price(found.value)
        if amount and 0 < amount < 10**15:
            yield found.meaning(f"{amount:f}" if len(found.value.partition(".")[2]) <= 2 else _rounded(amount))


def _rounded(amount: Decimal) -> str:
    """Drop the padding of `12.5000` and the noise of `299.99000000000001`."""
    return re.sub(r"0{1,2}$", "", f"{amount:.4f}")


def _claims(survey: Survey, offers: list[Thing], shown: list[Shown]) -> Iterator[Claim]:
    routes = ("price", "priceSpecification.price", "lowPrice")
    stated = list(_stated(found for offer in offers for found in offer.texts(*routes)))
    tagged = list(_stated(survey.markup.meta("product:sale_price:amount", "product:price:amount", "og:price:amount")))
    former = {price.amount.value for price in shown if price.is_former and price.weight > -1}
    former -= {price.amount.value for price in shown if not price.is_former and price.weight > 3}
    for index, found in enumerate([*stated, *tagged]):
        # Markup that gives the crossed-out price was written before the sale.
        weight = 1.0 if Decimal(found.value) in former else 3.5 if index == 0 else 3.0
        yield Claim("markup", weight, found)
    for price in shown:
        # However poorly it is placed, an amount that the page shows confirms the markup's.
        yield Claim("text", max(price.weight, 0.0 if price.is_former else 1.2), _found(price.amount))
    for match in islice((match for script in survey.scripts() for match in _IN_SCRIPT.finditer(script)), 20):
        yield Claim("script", 0.5, Found(match[1], path="script", text=match[1]))


def read_price(survey: Survey, offers: list[Thing], shown: list[Shown]) -> dict[str, Found | None]:
    """Return an offer's price, its currency, and the regular price if this one is lower."""
    price = weigh(_claims(survey, offers, shown), _DOUBT, key=Decimal)
    if price is None:
        return {}
    value, centre = Decimal(price.value), price.place[0] if price.place else survey.centre
    nearest = sorted(shown, key=lambda other: abs(other.amount.start - centre))
    signs = (other.amount.currency for other in nearest if other.amount.value == value)
    currency = first(
        (survey.shown(*sign) for sign in signs if sign),
        (found for offer in offers for found in offer.texts("priceCurrency", "priceSpecification.priceCurrency")),
        survey.markup.meta("product:price:currency", "og:price:currency"),
    )
    regular = first(
        _found(other.amount)
        for other in nearest
        if other.is_former and other.amount.value > value and abs(other.amount.start - centre) < _BESIDE
        if survey.is_main(survey.element_at(other.amount.start))
    )
    return {"price": price, "currency": currency, "regularPrice": regular}
