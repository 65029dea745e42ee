"""The type `money_range`: an amount or two, such as a salary, as `80000-100000`."""

import re
from decimal import Decimal

from emodels_pipeline.document.values import NUMBER, parse_price
from emodels_pipeline.fields.type import FieldType

_SIGN = r"(?:[A-Z]{0,2}[$£€¥₹]|\b[A-Z]{3}\b|\bkr\b|zł|Kč)"
_AMOUNT = rf"({NUMBER.pattern})( ?[kK]\b)?"
_RANGE = re.compile(rf"{_AMOUNT}(?: ?{_SIGN})?(?: ?(?:[-–—~]|to|bis|à|and) ?(?:{_SIGN} ?)?{_AMOUNT})?")
PATTERN = re.compile(rf"{_SIGN} ?{_RANGE.pattern}\+?|{_RANGE.pattern} ?{_SIGN}")


def _parse(text: str, url: str, locale: str) -> str | None:
    if not (match := _RANGE.search(text)) or not (low := parse_price(match[1])):
        return None
    high = parse_price(match[3] or "") or Decimal(0)
    # In `$80-100k`, the k counts for both.
    low, high = low * (1000 if match[2] or (match[4] and low <= high) else 1), high * (1000 if match[4] else 1)
    return f"{low:f}-{high:f}" if high > low else f"{low:f}"


TYPE = FieldType("money_range", _parse, PATTERN, names=r"salary(?: range)?|pay range")
