"""The type `phone`: its digits, after a `+` if the page gives the country's code."""

import re

from emodels_pipeline.document.dates import parse_date
from emodels_pipeline.fields.type import FieldType

PATTERN = re.compile(
    r"(?<![\w.,/-])(?=(?:[^\w\n]{0,3}\d){8})(?:\+\d{1,3}[ .-]?)?\(?\d{1,5}\)?(?:[ ./-]{1,2}\d{2,8}){1,4}\b"
)
_WHOLE = re.compile(r"(?:tel:)?(\+?)([0-9( ][0-9 ()./–·-]{5,24}[0-9])")
# E.164 allows 15 digits.
_DIGITS = range(7, 16)


def _parse(text: str, url: str, locale: str) -> str | None:
    if (match := _WHOLE.fullmatch(text)) is None or parse_date(text):
        return None
    # In `+44 (0)20`, the zero is dialled only without the country's code.
    digits = re.sub(r"\(0\)|\D" if match[1] else r"\D", "", match[2])
    return match[1] + digits if len(digits) in _DIGITS else None


TYPE = FieldType("phone", _parse, PATTERN, names=r"(?:.* )?(?:(?:tele)?phone|tel|fax|mobile)(?: number| no)?")
