"""AutoExtract's protocol: an array of queries in, an array of results out. Clients match its error strings."""

import asyncio
import secrets
import time
from functools import partial
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from emodels_pipeline.apps.server.errors import QueryError
from emodels_pipeline.apps.server.jobs import ExtractedPage, Job, Json
from emodels_pipeline.apps.server.service import Service, check_url, page_source
from emodels_pipeline.autoextract.constants import API_MAX_BATCH
from emodels_pipeline.config.environment import installed_version
from emodels_pipeline.document.language import page_language
from emodels_pipeline.document.page import site_of

MAX_URL_LENGTH = 4096

_RELEASE = installed_version()
_NO_RESPONSE = "Downloader error: No response (network5)"
_ERRORS = {
    "url": "malformed url",
    "scheme": "non-HTTP schemas are not allowed",
    "private": "Extraction not permitted for this URL",
    "tls": "Downloader error: SSLError",
    "proxy": "Proxy error: econnrefused",
    "tunnel": "Proxy error: ssl_tunnel_error",
    "timeout": "Downloader error: GlobalTimeoutError",
    "redirects": "Downloader error: TooManyRedirects",
    "size": "Downloader error: PageTooLarge",
    "busy": "Domain {domain} is occupied, please retry in 5.0 seconds",
    "deadline": "query timed out",
    "page_type": "unknown page type",
    **dict.fromkeys(("file", "unreadable", "extraction"), "Extraction failed"),
}


class UserQuery(BaseModel, strict=True, frozen=True):
    """One page to extract. Other fields are echoed and ignored, and a null is the same as no field."""

    url: str = Field(description=f"http or https, of at most {MAX_URL_LENGTH} UTF-16 units.")
    pageType: str = Field(description="One of the names at /v1/page-types.")
    meta: str = Field("", max_length=4096, description="Anything of the client's, to be echoed.")
    articleBodyRaw: bool = Field(True, description="Include the source HTML of an article's body.")
    fullHtml: bool = Field(False, description="Add the page's source as `html`.")
    customHtml: str | None = Field(None, max_length=2_000_000, description="Read this, and download nothing.")
    evidence: bool = Field(False, description="Add each value's `evidence`, and the `markdown` that it points into.")


class Echo(BaseModel):
    id: str
    domain: str
    userQuery: Json = Field(description="The query as it was sent.")


class QueryResult(BaseModel, extra="allow"):
    """One query's result. The item is under its page type's name, unless there is an `error`."""

    query: Echo
    article: Json | None = None
    product: Json | None = None
    jobPosting: Json | None = None
    webPage: Json | None = Field(None, description="The page's languages, as `inLanguages`.")
    algorithmVersion: str | None = None
    html: str | None = Field(None, description="With `fullHtml`.")
    evidence: Json | None = Field(None, description="With `evidence`.")
    markdown: str | None = Field(None, description="With `evidence`.")
    warning: str | None = Field(None, description="The page is an empty shell, or is not whole.")
    error: str | None = Field(None, description="One of the protocol's error strings.")
    detail: str | None = Field(None, description="The error's cause, for a person.")


def problem_body(problem: QueryError) -> Json:
    return {"title": problem.detail, "type": f"http://errors.xod.scrapinghub.com/{problem.reason}.html"}


async def answer(service: Service, queries: Any) -> list[Json]:
    if not isinstance(queries, list) or not all(isinstance(query, dict) for query in queries):
        raise QueryError("malformed-request", 'The request must be an array like [{"url": ..., "pageType": ...}].')
    if not queries:
        raise QueryError("empty-request", "The request holds no query.")
    if len(queries) > API_MAX_BATCH:
        raise QueryError("queries-limit-reached", f"Limit of {API_MAX_BATCH} queries per request exceeded")
    return await asyncio.gather(*(_answer_one(service, sent) for sent in queries))


async def _answer_one(service: Service, sent: Json) -> Json:
    """Return the query's result, or its error."""
    domain = site_of(sent["url"].strip()) if isinstance(sent.get("url"), str) else ""
    identity = f"{time.time_ns() // 10**6}-{secrets.token_hex(8)}"
    row: Json = {"query": {"id": identity, "domain": domain, "userQuery": sent}}
    try:
        query = _validated(sent)
        job = Job(query.pageType, partial(_result, query.model_copy(update={"customHtml": None})))
        reply, fields, _ = await service.answer("autoextract", page_source(query.url, query.customHtml), job)
    except QueryError as error:
        if error.reason == "query":
            return row | {"error": error.detail}
        return row | {"error": _ERRORS.get(error.reason, _NO_RESPONSE).format(domain=domain), "detail": error.detail}
    return row | (fields if reply.status < 300 else {"error": f"Downloader error: http{reply.status}"})


def _validated(sent: Json) -> UserQuery:
    if not isinstance(url := sent.get("url"), str):
        raise QueryError("url", "The query needs a url, as a string.")
    if len(url.encode("utf-16-le", "surrogatepass")) > 2 * MAX_URL_LENGTH:
        raise QueryError("query", f"URL cannot be longer than {MAX_URL_LENGTH} UTF-16 characters")
    check_url(url)
    try:
        return UserQuery.model_validate({name: _whole(value) for name, value in sent.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        raise QueryError("query", f"malformed query: {'.'.join(map(str, fault['loc']))}: {fault['msg']}") from error


def _whole(value: object) -> object:
    """Mend half of a surrogate pair, which is what cutting a string in JavaScript or Java can leave."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def _result(query: UserQuery, extraction: ExtractedPage) -> Json:
    """This runs in a worker."""
    document, item = extraction.document, extraction.item
    if not document.text and not extraction.shows_item:
        detail = extraction.warning.get("warning", "The page has no text.")
        return {"error": "Downloader error: No visible elements", "detail": detail}
    if not query.articleBodyRaw and extraction.version is None:
        item.pop("articleBodyRaw", None)
    language = item.get("inLanguage") if query.pageType == "article" else page_language(document)
    row: Json = {
        query.pageType: item,
        "webPage": {"inLanguages": [{"code": language}]} if language else {},
        "algorithmVersion": _RELEASE if extraction.version is None else f"{_RELEASE}+{extraction.version}",
        **extraction.warning,
    }
    if query.fullHtml:
        row["html"] = document.page.decode()
    if query.evidence:
        row |= {"evidence": extraction.result.as_json()["evidence"], "markdown": document.markdown}
    return row
