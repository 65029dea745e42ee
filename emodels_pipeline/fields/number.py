"""The type `number`: a decimal string, whichever marks the page uses."""

from emodels_pipeline.document.values import NUMBER, parse_price
from emodels_pipeline.fields.details import RATING, REVIEW_COUNT
from emodels_pipeline.fields.type import FieldType


def _parse(text: str, url: str, locale: str) -> str | None:
    # Digits alone may be a code, whose leading zeros matter.
    if text.isascii() and text.isdigit():
        return text
    amount = parse_price(text)
    return None if amount is None else f"{amount:f}"


TYPE = FieldType("number", _parse, NUMBER, (RATING, REVIEW_COUNT))
