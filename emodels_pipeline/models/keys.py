"""Keys: the numbers by which a label is matched with the candidates that spell it."""

import re
import unicodedata
from collections.abc import Container
from html import unescape
from zlib import crc32

from emodels_pipeline.document.align import fold
from emodels_pipeline.document.dates import date_readings
from emodels_pipeline.document.values import parse_price
from emodels_pipeline.fields.field import Field

_BETWEEN_DIGITS = re.compile(r"(?<=\d)\W+(?=\d)")
_FRACTION = re.compile("[¼-¾⅐-⅞]")


def text_hash(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def value_key(text: str) -> int:
    """Hash a text so that its spellings agree, as `1½` and `1 1/2` do, though `1.5` and `15` do not. No key is 0."""
    plain = text if text.isascii() else unicodedata.normalize("NFKC", _FRACTION.sub(r" \g<0>", text))
    return text_hash(fold(_BETWEEN_DIGITS.sub("x", plain))) + 1


def number_key(text: str) -> int:
    amount = parse_price(text)
    return 0 if amount is None else text_hash(f"{amount.normalize():f}") + 1


def label_key(text: str, field: Field, on_page: Container[int] = ()) -> int:
    """Return the key of a field's value. The keys that are `on_page` settle `03/04/2025`."""
    if field.normalised and field.kind in ("number", "price") and not field.pattern:
        return number_key(text)
    if field.normalised and field.kind == "date" and (days := date_readings(text)):
        return max((value_key(day.isoformat()) for day in days), key=on_page.__contains__)
    return value_key((field.normalised and field.normalise(text)) or unescape(text))
