"""The page on which a person tries the server. Its messages say what happened, and what to do."""

from collections.abc import Iterator
from functools import partial
from importlib.resources import files
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, ValidationError

from emodels_pipeline.apps.review.saved_page import SavedPage
from emodels_pipeline.apps.server.errors import Problem, QueryError, Reason
from emodels_pipeline.apps.server.jobs import Extraction, Job, Json
from emodels_pipeline.apps.server.service import Query, Service, check_url, given_page
from emodels_pipeline.document import Evidence
from emodels_pipeline.document.result import Proof
from emodels_pipeline.sources.messages import Request
from emodels_pipeline.sources.rendering import is_empty_shell

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; frame-src 'self'; "
    "frame-ancestors 'none'"
)
_PASTE = "Open the page in your browser, and paste its HTML here."
_ADVICE: dict[Reason, str] = {
    "dns": "Check its spelling.",
    "connection": "Check the address and its port, and that the site is up.",
    "tls": "Try it with http://, or paste the page's HTML here.",
    "timeout": "Try again in a while.",
    "cut": "Try again in a while.",
    "redirects": _PASTE,
    "busy": "Try again in a moment.",
}
_STATUS_ADVICE = {
    404: "The site has no page at this address (HTTP status 404). Check the URL.",
    410: "The site has removed this page (HTTP status 410).",
    401: f"The site asks for a login (HTTP status 401). {_PASTE}",
    403: f"The site refuses this server (HTTP status 403). {_PASTE}",
    429: "The site asks for fewer requests (HTTP status 429). Try again in a while.",
}
_LIST_OF = {"product": "productList", "article": "articleList"}

routes = APIRouter(include_in_schema=False)


class _Form(BaseModel):
    pageType: str
    url: str = ""
    html: str | None = None


def _serve(name: str, media_type: str) -> Response:
    content = files(__package__).joinpath("static", name).read_bytes()
    return Response(content, media_type=media_type, headers={"Content-Security-Policy": _POLICY})


@routes.get("/")
def home() -> Response:
    return _serve("page.html", "text/html")


@routes.get("/page/page.js")
def script() -> Response:
    return _serve("page.js", "text/javascript")


@routes.get("/page/page.css")
def style() -> Response:
    return _serve("page.css", "text/css")


async def answer(service: Service, sent: Any) -> Json:
    """Return the item with its values' places in the page, or an `error`."""
    try:
        form = _Form.model_validate(sent)
    except ValidationError as error:
        raise Problem("malformed-request", "Send a pageType, and a url or html.") from error
    try:
        if form.url or form.html is None:
            check_url(form.url)
        source = Request(form.url, follow_refresh=True) if form.html is None else given_page(form.url, form.html)
        outcome = await service.answer(Query("page", source, Job(form.pageType, partial(_view, form.pageType))))
    except QueryError as error:
        return {"error": f"{error.detail} {_ADVICE.get(error.reason, '')}".strip()}
    if outcome.answer is None:
        status = outcome.reply.status
        return {"error": _STATUS_ADVICE.get(status, f"The site failed with HTTP status {status}. Try again later.")}
    return outcome.answer.fields | outcome.warning


def _view(page_type: str, extraction: Extraction) -> Json:
    """This runs in a worker."""
    saved = SavedPage(extraction.document)
    item = {name: value for name, value in extraction.item.items() if name != "articleBodyRaw" and value != ""}
    values = [
        {"name": name, "value": value}
        | (
            {"confidence": evidence.confidence, "path": evidence.path, "place": saved.place(evidence)}
            if evidence
            else {}
        )
        for name, value, evidence in _leaves(item, extraction.result.evidence, "")
    ]
    return {"item": item, "values": values, "page": saved.as_json(), "warning": _warning(page_type, extraction)}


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


def _warning(page_type: str, extraction: Extraction) -> str | None:
    if extraction.shows_item:
        return None
    if is_empty_shell(extraction.document):
        return (
            "This page is an empty shell that its scripts fill in. Start the server with --render auto, or copy the "
            "HTML from your browser's inspector and paste it here."
        )
    singles = {listed: single for single, listed in _LIST_OF.items()}
    if page_type in _LIST_OF:
        advice = f"If it lists several, choose {_LIST_OF[page_type]}. Otherwise try another page type."
    elif page_type in singles:
        advice = f"If it shows only one, choose {singles[page_type]}. Otherwise try another page type."
    else:
        advice = "Try another page type."
    return f"This does not look like a page of the type {page_type}, so do not trust these values. {advice}"
