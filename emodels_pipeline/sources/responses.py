"""The page in a Scrapy response."""

from scrapy.http import Response, TextResponse

from emodels_pipeline.document.page import Page
from emodels_pipeline.errors import without_passwords


def page_of(response: Response, url: str = "") -> Page:
    """Return a response's page, under `url` if one is given, and with the site that its request names."""
    site = str(response.request.meta.get("emodels_site") or "") if response.request else ""
    if isinstance(response, TextResponse):
        # Scrapy has already settled the encoding, perhaps because the spider told it.
        body, content_type = response.text.encode(errors="replace"), "text/html; charset=utf-8"
    else:
        body, content_type = response.body, (response.headers.get("Content-Type") or b"").decode("latin-1")
    return Page(without_passwords(url or response.url), body, content_type, response.status, site=site)
