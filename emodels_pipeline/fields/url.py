"""The types `url` and `image`: an absolute address."""

import re

from emodels_pipeline.document.urls import absolute_url
from emodels_pipeline.fields.type import FieldType

PATTERN = re.compile(r"\b(?:https?://|www\.)[^\s<>\"]{3,200}[\w/]")
_NOT_AN_IMAGE = re.compile(r"(?i)^(?:data|javascript|mailto|tel):|^#|(?:/|\.html?|\.pdf)(?:[?#]|$)")


def _parse_image(text: str, url: str, locale: str) -> str | None:
    return None if _NOT_AN_IMAGE.search(text) else absolute_url(text, url)


TYPE = FieldType(
    "url", lambda text, url, locale: absolute_url(text, url), PATTERN, names=r"(?:.* )?(?:url|link|image|photo)"
)
IMAGE = FieldType("image", _parse_image)
