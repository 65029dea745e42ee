"""The page on which a person tries the server. Its messages say what happened, and what to do."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from pydantic import BaseModel, ValidationError

from emodels_pipeline.apps.server.errors import QueryError
from emodels_pipeline.apps.server.jobs import ExtractedPage, Job, Json
from emodels_pipeline.apps.server.service import Service, check_url, page_source, page_types
from emodels_pipeline.apps.web.saved_page import SavedPage
from emodels_pipeline.document import Evidence, Page, Proof
from emodels_pipeline.models.page_types import PAGE_TYPES

_PASTE = "Open the page in your browser, and paste its HTML here."
_ADVICE = {
    "dns": "Check its spelling.",
    "connection": "Check the address and its port, and that the site is up.",
    "tls": "Try it with http://, or paste the page's HTML here.",
    "timeout": "Try again in a while.",
    "cut": "Try again in a while.",
    "redirects": _PASTE,
    "busy": "Try again in a moment.",
}
_STATUS_ADVICE = {
    400: "The site does not understand this address. Check it, above all what follows its ? mark.",
    404: "The site has no page at this address. Check the URL.",
    410: "The site has removed this page.",
    401: f"The site asks for a login. {_PASTE}",
    408: "The site was too slow. Try again in a while.",
    429: "The site asks for fewer requests. Try again in a while.",
    451: f"The site withholds this page for legal reasons, perhaps only in the server's country. {_PASTE}",
}
_OTHER_TYPES = {
    **{single: f"If it lists several, choose {single}List." for single in ("product", "article")},
    **{f"{single}List": f"If it shows only one, choose {single}." for single in ("product", "article")},
}
# An address with a port, an IP address or a name with no dot is seldom served over TLS.
_LOCAL_ADDRESS = re.compile(r"(?:[^/]*:\d+|[\d.]+|\[.*]|[^./]+)(?:[/?#]|$)")


class _Form(BaseModel):
    pageType: str
    url: str = ""
    html: str | None = None

    @property
    def address(self) -> str:
        url = self.url.strip()
        return url if "://" in url or not url else f"{'http' if _LOCAL_ADDRESS.match(url) else 'https'}://{url}"


def choices() -> Json:
    """The built-in page types are offered even if the champions cannot be listed."""
    try:
        return {"names": list(page_types())}
    except QueryError as error:
        return {"names": list(PAGE_TYPES), "warning": f"Your own models cannot be listed. {error.detail}"}


async def answer(service: Service, sent: Any) -> Json:
    """Return the item with its values' places in the page, or an `error`."""
    try:
        form = _Form.model_validate(sent)
    except ValidationError as error:
        raise QueryError("malformed-request", "Send a pageType, and a url or html.") from error
    try:
        if (url := form.address) or form.html is None:
            check_url(url)
        job = Job(form.pageType, partial(_view, form.pageType))
        reply, fields, _ = await service.answer("page", page_source(url, form.html), job)
    except QueryError as error:
        return {"error": f"{error.detail} {_ADVICE.get(error.reason, '')}".strip()}
    if (status := reply.status) >= 300:
        other = f"The site refuses this server. {_PASTE}" if status < 500 else "The site has failed. Try again later."
        return {"error": f"HTTP status {status}. {_STATUS_ADVICE.get(status, other)}"}
    return fields


def _view(page_type: str, extraction: ExtractedPage) -> Json:
    """This runs in a worker."""
    if what := _other_than_html(extraction.document.page):
        return {"error": f"This is {what}, and not a web page. Give the address or the HTML of a page."}
    saved = SavedPage(extraction.document)
    item = {name: value for name, value in extraction.item.items() if name != "articleBodyRaw" and value != ""}
    values = [
        {"name": name, "value": value, "places": saved.places(at, value) if at else []}
        | ({"confidence": at.confidence, "path": at.path} if at else {})
        for name, value, at in _leaves(item, extraction.result.evidence, "")
    ]
    return {"item": item, "values": values, "page": saved.as_json(), "doubt": _doubt(page_type, extraction)}


def _other_than_html(page: Page) -> str | None:
    opening = page.decode().lstrip()[:1]
    if opening in ("{", "["):
        return "JSON"
    media_type = page.content_type.partition(";")[0].lower()
    is_other = media_type and "html" not in media_type and (opening != "<" or "xml" in media_type)
    return "an empty reply" if not opening else f"a file of the type {media_type}" if is_other else None


def _leaves(value: object, proof: Proof, name: str) -> Iterator[tuple[str, object, Evidence | None]]:
    """Evidence has the shape of the item, so the two are walked together."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _leaves(part, proof.get(key) if isinstance(proof, dict) else None, f"{name}.{key}".lstrip("."))
    elif isinstance(value, list):
        proofs = dict(enumerate(proof)) if isinstance(proof, list) else {}
        for index, part in enumerate(value):
            yield from _leaves(part, proofs.get(index), f"{name}[{index}]")
    else:
        yield name, value, proof if isinstance(proof, Evidence) else None


def _doubt(page_type: str, extraction: ExtractedPage) -> str | None:
    if extraction.shows_item:
        return None
    if extraction.warning:
        return f"{extraction.warning['warning']} Or copy its HTML from your browser's inspector, and paste it here."
    advice = f"{_OTHER_TYPES[page_type]} Otherwise try" if page_type in _OTHER_TYPES else "Try"
    return f"This does not look like a page of the type {page_type}, so do not trust these values. {advice} another."
