"""The addresses that a page's links lead to."""

import re
from urllib.parse import unquote, urljoin

from emodels_pipeline.document.document import Document

NOT_A_LOCATION = re.compile(r"(?:javascript|data|mailto|tel|sms|callto):", re.IGNORECASE)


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
