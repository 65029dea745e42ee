"""Numbers as pages write them, and the shape of a text."""

import re
from decimal import Decimal

from price_parser.parser import parse_number

NUMBER = re.compile(r"(?<!\d)(?:\d{1,3}(?:[ \xa0\u202f'’]\d{3})++(?!\d)(?:[.,]\d++)?|\d++(?:[.,]\d++)*+)")
PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,8})(?:\.\d+)?")
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d\S*)?")
_UNAMBIGUOUS = re.compile(r"[0-9]+(?:\.[0-9][0-9]?)?")
_MINUS = re.compile(r"(?<![\w.,])(?<![\d$€£] )[-−]$")


def parse_price(text: str) -> Decimal | None:
    """Return the first number in a text, whichever marks it uses for thousands and decimals."""
    match = NUMBER.search(text)
    if match is None:
        return None
    if _UNAMBIGUOUS.fullmatch(match[0]):
        amount: Decimal | None = Decimal(match[0])
    else:
        digits = re.sub(r"[^\d.,]", "", match[0])
        amount = parse_number(digits, digits[1] if digits.startswith(("0.", "0,")) else None)
    return -amount if amount and _MINUS.search(text[max(match.start() - 3, 0) : match.start()]) else amount


def stated_number(text: str) -> Decimal | None:
    """Return a number in markup or a script, where a lone dot is a decimal point whatever follows it."""
    return Decimal(text) if re.fullmatch(r"-?[0-9]{1,30}\.[0-9]{1,30}", text) else parse_price(text)


def shape(text: str) -> str:
    """Return the text's pattern: `Aa` for a capitalised word, `9` for a run of digits, marks as they are."""
    classes = ("9" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in text)
    return re.sub(r"(.)\1+", r"\1", "".join(classes))
