"""From a request to a query of the service, and from its outcome or its error to the reply."""

from base64 import b64encode
from functools import partial

from pydantic import BaseModel, Field

from emodels_pipeline.apps.server.errors import REFUSALS, QueryError
from emodels_pipeline.apps.server.jobs import ExtractedPage, Job, Json
from emodels_pipeline.apps.server.service import Service, check_url, page_source
from emodels_pipeline.apps.server.zyte.attributes import CustomAttribute
from emodels_pipeline.apps.server.zyte.items import KINDS, empty_item, zyte_item
from emodels_pipeline.apps.server.zyte.request import ZyteRequest
from emodels_pipeline.sources.messages import PageRequest, Reply

MAX_ATTRIBUTE_VALUES = 50

# The client retries 429 and 503 without end, so only what is sure to pass has one of those.
_PROBLEMS = {
    **{reason: (status, "/request/invalid", "Bad Request") for reason, status in REFUSALS.items()},
    **dict.fromkeys(("url", "scheme"), (400, "/request/invalid", "Bad Request")),
    "malformed-json": (400, "/request/invalid-json", "Invalid JSON"),
    # This type makes Scrapy close its spider, instead of failing each request in turn.
    "unauthorized": (401, "/auth/key-not-found", "Authentication Key Not Found"),
    "dns": (421, "/website/domain-unreachable", "Domain Unreachable"),
    **dict.fromkeys(("unprocessable", "unreadable", "file"), (422, "/request/unprocessable", "Unprocessable Request")),
    "rate-limit-exceeded": (429, "/limits/over-user-limit", "Too Many Requests"),
    "private": (451, "/download/domain-forbidden", "Domain Forbidden"),
    "extraction": (500, "/server/internal", "Internal Server Error"),
    "busy": (503, "/limits/over-global-limit", "Service Overloaded"),
    "deadline": (504, "/server/timed-out", "Request Timed Out"),
    **dict.fromkeys(("tls", "redirects", "size"), (521, "/download/internal-error", "Permanent Download Error")),
}
_TEMPORARY = (520, "/download/temporary-error", "Temporary Download Error")
# The server frames its own requests.
_FRAMING = frozenset({"connection", "content-length", "expect", "transfer-encoding", "upgrade"})


class ZyteReply(BaseModel, extra="allow"):
    """Each output that was asked for is under its own name."""

    url: str
    statusCode: int


class ProblemDetails(BaseModel):
    title: str
    type: str
    status: int | None = Field(None, description="In the Zyte API's protocol.")
    detail: str | None = Field(None, description="In the Zyte API's protocol.")


def problem_body(error: QueryError) -> Json:
    status, kind, title = _PROBLEMS.get(error.reason, _TEMPORARY)
    return {"type": kind, "title": title, "status": status, "detail": error.detail}


async def answer(service: Service, sent: Json, may_relay: bool) -> Json:
    """Raises `QueryError`."""
    request = ZyteRequest.parse(sent)
    check_url(request.url)
    if not may_relay and (relayed := request.raw_outputs + request.http_fields):
        raise QueryError("unauthorized", f"From another machine, {relayed[0]} needs a server with an --api-key.")
    if request.browser_fields and service.rendering.mode == "never":
        raise QueryError(
            "unprocessable",
            f"{request.browser_fields[0]} needs the browser. Start the server with --render auto, or ask for "
            "httpResponseBody. The spider templates do that with -a extract_from=httpResponseBody.",
        )
    kind, attributes = next(iter(request.kinds), None), request.customAttributes
    wanted = tuple(field for name, attribute in attributes.items() for field in attribute.fields(name))
    if len(wanted) > MAX_ATTRIBUTE_VALUES:
        raise QueryError("unprocessable", f"customAttributes may have {MAX_ATTRIBUTE_VALUES} values in all.")
    job = Job(KINDS[kind], partial(_shape, kind, attributes), wanted) if kind else None
    may_render = not (request.http_fields or request.browser_fields)
    reply, fields, _ = await service.answer("zyte", _source(request), job, may_render)
    if kind and kind not in fields:
        # A site's error is no error of the protocol: each key that was asked for is there, with nothing in it.
        fields |= {kind: empty_item(kind, reply.page), **_attributes(attributes, {})}
    outputs = {name: _raw_output(name, reply) for name in request.raw_outputs}
    echoed: Json = {name: sent[name] for name in ("echoData", "jobId") if name in sent}
    return {"url": reply.url, "statusCode": reply.status, **outputs, **fields, **echoed}


def _source(request: ZyteRequest) -> PageRequest | Reply:
    if request.options.userHtml is not None:
        return page_source(request.url, request.options.userHtml)
    headers = [(own.name, own.value) for own in request.customHttpRequestHeaders if own.name.lower() not in _FRAMING]
    if referer := request.requestHeaders.referer:
        headers.append(("Referer", referer))
    return PageRequest(
        request.url.strip(),
        request.httpRequestMethod,
        headers,
        request.httpRequestBody or request.httpRequestText.encode() or None,
        follow_redirects=request.followRedirect,
        follow_refresh=request.followRedirect and not request.raw_outputs,
        render=bool(request.browser_fields),
        screenshot=request.screenshotOptions.format if request.screenshot else None,
        full_page=request.screenshotOptions.fullPage,
    )


def _shape(kind: str, attributes: dict[str, CustomAttribute], extraction: ExtractedPage) -> Json:
    """This runs in a worker."""
    return {kind: zyte_item(kind, extraction), **_attributes(attributes, extraction.attributes), **extraction.warning}


def _attributes(attributes: dict[str, CustomAttribute], found: Json) -> Json:
    values = {name: attribute.value(name, found) for name, attribute in attributes.items()}
    return {"customAttributes": {"values": values, "metadata": {}}} if attributes else {}


def _raw_output(output: str, reply: Reply) -> object:
    if output == "httpResponseHeaders":
        return [{"name": name, "value": value} for name, value in reply.headers]
    if output == "browserHtml":
        return reply.page.decode()
    return b64encode(reply.body if output == "httpResponseBody" else reply.screenshot or b"").decode()
