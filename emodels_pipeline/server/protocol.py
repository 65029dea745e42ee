"""The protocol's queries and its two kinds of error. Clients match the error strings, so they never change."""

import json
from typing import Any, NoReturn
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from emodels_pipeline.autoextract._batch import Row
from emodels_pipeline.autoextract.constants import API_MAX_BATCH
from emodels_pipeline.sources.messages import Cause, DownloadError

MAX_URL_LENGTH = 4096

_STATUSES = {
    "malformed-json": 400,
    "empty-request": 400,
    "malformed-request": 400,
    "unauthorized": 401,
    "unknown-uri": 404,
    "method-not-allowed": 405,
    "request-timeout": 408,
    "queries-limit-reached": 413,
    "request-too-large": 413,
    "unrecognized-content-type": 415,
    "rate-limit-exceeded": 429,
}

_DOWNLOAD_ERRORS: dict[Cause, str] = {
    "timeout": "Downloader error: GlobalTimeoutError",
    "redirects": "Downloader error: TooManyRedirects",
    "scheme": "non-HTTP schemas are not allowed",
    "proxy": "Proxy error: econnrefused",
    "tunnel": "Proxy error: ssl_tunnel_error",
    "tls": "Downloader error: SSLError",
    "url": "malformed url",
    "size": "Downloader error: PageTooLarge",
    "private": "Extraction not permitted for this URL",
}


class Problem(Exception):
    """The request is refused as a whole."""

    def __init__(self, slug: str, title: str) -> None:
        super().__init__(title)
        self.status = _STATUSES[slug]
        self.body = {"title": title, "type": f"http://errors.xod.scrapinghub.com/{slug}.html"}


class QueryError(Exception):
    """One query failed. `error` is the protocol's string, and `detail` tells a person more."""

    def __init__(self, error: str, detail: str = "") -> None:
        super().__init__(error, detail)
        self.fields = {"error": error} | ({"detail": detail} if detail else {})


class Query(BaseModel):
    """One page to extract. Other fields are echoed and ignored, and a null is the same as no field."""

    model_config = ConfigDict(strict=True, frozen=True)

    url: str = Field(description=f"http or https, of at most {MAX_URL_LENGTH} UTF-16 units.")
    pageType: str = Field(description="article, product, jobPosting, or the name of a dataset that has a champion.")
    meta: str = Field("", max_length=4096, description="Anything of the client's, to be echoed.")
    articleBodyRaw: bool = Field(True, description="Include the source HTML of an article's body.")
    fullHtml: bool = Field(False, description="Add the page's source as `html`.")
    customHtml: str | None = Field(None, max_length=2_000_000, description="Read this, and download nothing.")
    evidence: bool = Field(False, description="Add each value's `evidence`, and the `markdown` that it points into.")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


def read_request(body: bytes | bytearray) -> list[Row]:
    """Return the request's queries as they were sent."""
    try:
        queries = json.loads(body, parse_constant=_refuse_constant) if body.strip() else []
    except (ValueError, RecursionError) as error:
        raise Problem("malformed-json", f"The request is not JSON: {error}.") from error
    if not isinstance(queries, list) or not all(isinstance(query, dict) for query in queries):
        raise Problem("malformed-request", 'The request must be an array of objects: [{"url": ..., "pageType": ...}].')
    if not queries:
        raise Problem("empty-request", "The request holds no query.")
    if len(queries) > API_MAX_BATCH:
        raise Problem("queries-limit-reached", f"Limit of {API_MAX_BATCH} queries per request exceeded")
    return queries


def read_query(sent: Row) -> Query:
    _check_url(sent.get("url"))
    try:
        return Query.model_validate({name: _whole(value) for name, value in sent.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        raise QueryError(f"malformed query: {'.'.join(map(str, fault['loc']))}: {fault['msg']}") from error


def _whole(value: object) -> object:
    """Mend half of a surrogate pair, which is what cutting a string in JavaScript or Java can leave."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def _check_url(url: Any) -> None:
    if not isinstance(url, str):
        raise QueryError("malformed url", "The query needs a url, as a string.")
    if len(url.encode("utf-16-le", "surrogatepass")) > 2 * MAX_URL_LENGTH:
        raise QueryError(f"URL cannot be longer than {MAX_URL_LENGTH} UTF-16 characters")
    try:
        parts = urlsplit(url.strip())
        if parts.scheme not in ("", "http", "https"):
            raise QueryError("non-HTTP schemas are not allowed")
        if not (parts.scheme and parts.hostname) or " " in parts.hostname or parts.port == 0:
            raise QueryError("malformed url", "A URL starts with http:// or https://, and a host.")
    except ValueError as error:
        raise QueryError("malformed url", str(error)) from error


def download_error(error: DownloadError) -> QueryError:
    advice = " Start the server with --allow-private for those." * (error.cause == "private")
    return QueryError(_DOWNLOAD_ERRORS.get(error.cause, "Downloader error: No response (network5)"), f"{error}{advice}")
