"""Numbers as pages write them, and the shape of a text."""

import re
from decimal import Decimal

from price_parser.parser import parse_number

NUMBER = re.compile(r"(?<!\d)(?:\d{1,3}(?:[ \xa0\u202f'’]\d{3})++(?!\d)(?:[.,]\d++)?|\d++(?:[.,]\d++)*+)")
_MINUS = re.compile(r"(?<![\w.,])(?<![\d$€£] )[-−]$")


def parse_price(text: str) -> Decimal | None:
    """Return the first number in a text, whichever marks it uses for thousands and decimals."""
    match = NUMBER.search(text)
    if match is None:
        return None
    digits = re.sub(r"[^\d.,]", "", match[0])
    amount = parse_number(digits, digits[1] if digits.startswith(("0.", "0,")) else None)
    return -amount if amount and _MINUS.search(text[max(match.start() - 3, 0) : match.start()]) else amount
