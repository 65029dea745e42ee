"""The types `url` and `image`: an absolute address."""

import re
from urllib.parse import unquote, urljoin

from emodels_pipeline.document import Document
from emodels_pipeline.fields.type import FieldType

PATTERN = re.compile(r"\b(?:https?://|www\.)[^\s<>\"]{3,200}[\w/]")
NOT_A_LOCATION = re.compile(r"(?:javascript|data|mailto|tel|sms|callto):", re.IGNORECASE)
_NOT_AN_IMAGE = re.compile(r"(?i)^(?:data|javascript|mailto|tel):|^#|(?:/|\.html?|\.pdf)(?:[?#]|$)")


def absolute_url(reference: str, base: str) -> str | None:
    try:
        absolute = urljoin(base, reference.replace(" ", "%20"))
    except ValueError:
        return None
    return absolute if " " not in reference or "/" in reference else None


def base_url(document: Document) -> str:
    """Return the address that a page's links start from."""
    base = next((element.get("href") for element in document.tree.iter("base")), None)
    return absolute_url(base or "", document.url) or document.url


def linked_url(document: Document, reference: str) -> str | None:
    """Return the address that a link on a page leads to, or None if it leads to no page or file."""
    url = absolute_url(reference.strip().replace(" ", "%20"), document.derived(base_url))
    return url if url and not NOT_A_LOCATION.match(url) else None


def link_key(url: str) -> str:
    """Return what two addresses of one page share."""
    return unquote(url.partition("#")[0]).rstrip("/")


def _parse_image(text: str, url: str, locale: str) -> str | None:
    return None if _NOT_AN_IMAGE.search(text) else absolute_url(text, url)


TYPE = FieldType(
    "url", lambda text, url, locale: absolute_url(text, url), PATTERN, names=r"(?:.* )?(?:url|link|image|photo)"
)
IMAGE = FieldType("image", _parse_image)
