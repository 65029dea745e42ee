"""Making a page's references absolute, and telling when two lead to one page."""

from collections.abc import Callable
from functools import cache
from urllib.parse import unquote

from emodels_pipeline.document import Document
from emodels_pipeline.fields.url import absolute_url, base_url


def resolver(document: Document) -> Callable[[str], str | None]:
    """Return a function that gives a reference's web address, or None if it leads to no page."""
    base = base_url(document)

    @cache
    def absolute(reference: str) -> str | None:
        url = absolute_url(reference.strip().replace(" ", "%20"), base)
        return url if url and not url.lower().startswith(("javascript:", "data:", "mailto:", "tel:")) else None

    return absolute


def link_key(url: str) -> str:
    return unquote(url.partition("#")[0]).rstrip("/")
