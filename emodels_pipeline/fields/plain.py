"""The plain types: `text`, which any value has, `number`, `boolean`, and the absolute addresses `url` and `image`."""

import re

from emodels_pipeline.document.urls import absolute_url
from emodels_pipeline.document.values import NUMBER, parse_price
from emodels_pipeline.fields.code import MPN, SKU
from emodels_pipeline.fields.details import COLOR, DESCRIPTION, RATING, REVIEW_COUNT, SIZE, STYLE
from emodels_pipeline.fields.names import BRAND, TITLE, WORKPLACE
from emodels_pipeline.fields.pictures import MAIN_IMAGE
from emodels_pipeline.fields.type import FieldType

TRUE, FALSE = "true", "false"
# Other words than these for yes and no are learned from labels.
_WORDS = {
    TRUE: "true yes ja oui sí si sì sim tak ano igen evet kyllä да так 是 はい あり ✓ ✔",
    FALSE: "false no nein non não nee nej nei nie ne nem hayır ei нет ні 否 いいえ なし ✗ ✘",
}
_TRUTHS = {word: value for value, words in _WORDS.items() for word in words.split()}
WEB_ADDRESS = re.compile(r"\b(?:https?://|www\.)[^\s<>\"]{3,200}[\w/]")
_NOT_AN_IMAGE = re.compile(r"(?i)^(?:data|javascript|mailto|tel):|^#|(?:/|\.html?|\.pdf)(?:[?#]|$)")


def _number(text: str, url: str, locale: str) -> str | None:
    # Digits alone may be a code, whose leading zeros matter.
    if text.isascii() and text.isdigit():
        return text
    amount = parse_price(text)
    return None if amount is None else f"{amount:f}"


def _image(text: str, url: str, locale: str) -> str | None:
    return None if _NOT_AN_IMAGE.search(text) else absolute_url(text, url)


_TEXT_ROLES = (TITLE, BRAND, SKU, MPN, WORKPLACE, DESCRIPTION, MAIN_IMAGE, COLOR, SIZE, STYLE)
_LINKS = r"(?:.* )?(?:url|link|image|photo)"

TEXT = FieldType("text", lambda text, url, locale: text, roles=_TEXT_ROLES)
DECIMAL = FieldType("number", _number, NUMBER, (RATING, REVIEW_COUNT))
BOOLEAN = FieldType("boolean", lambda text, url, locale: _TRUTHS.get(text.lower().rstrip(".")))
URL = FieldType("url", lambda text, url, locale: absolute_url(text, url), WEB_ADDRESS, names=_LINKS)
IMAGE = FieldType("image", _image)
