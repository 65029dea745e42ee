"""The amounts of money that a page shows, also those that its tags cut into pieces."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from emodels_pipeline.document import Document, TextNode
from emodels_pipeline.document.align import Slice
from emodels_pipeline.document.values import NUMBER, parse_price

_CODES = (
    "USD|EUR|GBP|CAD|AUD|NZD|CHF|JPY|CNY|RMB|HKD|TWD|SGD|KRW|INR|PKR|BDT|LKR|IDR|MYR|PHP|THB|VND|SEK|NOK|DKK|ISK|PLN|CZK"
    "|HUF|RON|BGN|HRK|RSD|RUB|UAH|BYN|KZT|TRY|ILS|NIS|AED|SAR|QAR|KWD|EGP|MAD|ZAR|NGN|KES|BRL|MXN|ARS|CLP|COP|PEN"
)
_SIGNS = r"[€£¥￥₹₽₩₪₺₴₫฿₱₦₸৳]"
_PREFIXES = r"(?:US|CA|AU|NZ|HK|NT|MX|[ACRS]) ?\$|Rs\.?|Rp\.?|RM|R|S/\.?|[Kk]r\.?|Fr\.|KSh"
_BEFORE = re.compile(rf"((?<![^\W\d])(?:{_CODES}|{_PREFIXES})|\$|{_SIGNS})\s?$")
_AFTER = re.compile(
    rf"(?:[.,][-–—]{{1,2}})?\s?((?:\$|{_SIGNS})(?!\d)|[円元원]|:-|(?:{_CODES}|[Ee]uros?|zł|Kč|Ft|[Ll]ei|kr|kn|TL|din|đ"
    r"|руб|р(?=\.)|грн|лв|тг|ש\"ח|ر\.س|د\.إ|ريال|درهم|جنيه|تومان|บาท)(?![^\W\d]))"
)
_CENTS = re.compile(rf"\s?[.,]?\s?(?P<sign>\$|{_SIGNS})?\s?(?P<cents>\d\d)(?![\d%]|[.,]\d)")
_MOST_DIGITS = 16


class Amount(NamedTuple):
    """A number at `start:end` of the document's text, and the place of the currency beside it, if any."""

    value: Decimal
    start: int
    end: int
    currency: Slice | None


def amounts(document: Document) -> Iterator[Amount]:
    text, done = document.text, 0
    nodes = {node.offset: node for node in document.nodes}
    for node in document.nodes:
        for match in NUMBER.finditer(node.text):
            start, end = node.offset + match.start(), node.offset + match.end()
            if start < done or end - start > _MOST_DIGITS or (value := parse_price(match[0])) is None:
                continue
            after = _sign_after(text, end)
            cents = None if re.search(r"[.,]\d\d?$", match[0]) else _CENTS.match(text, end)
            if cents and _are_cents(cents, nodes):
                value, end = Decimal(f"{int(value)}.{cents['cents']}"), cents.end()
                after = cents.span("sign") if cents["sign"] else _sign_after(text, end)
            # In `10 € 12 €`, the first sign is not the second number's.
            sign = _sign_before(text, max(start - 6, done), start) or after
            done = max(end, sign[1]) if sign else end
            yield Amount(value, start, end, sign)


def _sign_before(text: str, earliest: int, start: int) -> Slice | None:
    """Find the currency before a number. On another line, it must stand alone."""
    match = _BEFORE.search(text, earliest, start)
    is_joined = match and ("\n" not in match[0] or text[max(match.start() - 1, 0)] == "\n")
    return match.span(1) if match and is_joined else None


def _sign_after(text: str, end: int) -> Slice | None:
    match = _AFTER.match(text, end)
    is_joined = match and ("\n" not in match[0] or text[match.end() : match.end() + 1] in ("\n", ""))
    return match.span(1) if match and is_joined else None


def _are_cents(match: re.Match[str], nodes: dict[int, TextNode]) -> bool:
    """Tell whether two digits after a whole number are its cents: `19€99`, or in a tag of their own."""
    if re.fullmatch(r"€\d\d", match[0]):
        return True
    node = next((nodes[i] for i in range(match.start("cents"), match.start() - 1, -1) if i in nodes), None)
    if node is None or not re.fullmatch(r"\W*\d\d(?:\W*| ?\w{1,3})", node.text):
        return False
    is_named = re.search(r"cent|decimal|fraction|sup", f"{node.element.tag!s} {node.element.get('class')}".lower())
    return bool(is_named or re.fullmatch(r"\d\d|\s?[.,]\s?\d\d", match[0]))
