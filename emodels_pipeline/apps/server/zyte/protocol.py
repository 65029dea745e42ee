"""From a request to a query of the service, and from its outcome or its error to the reply."""

from base64 import b64encode
from functools import partial

from emodels_pipeline.apps.server.errors import QueryError, Reason, RequestRefused
from emodels_pipeline.apps.server.jobs import ExtractedPage, Job, Json
from emodels_pipeline.apps.server.service import PageQuery, QueryOutcome, Service, check_url, given_page
from emodels_pipeline.apps.server.zyte.attributes import as_fields, as_values
from emodels_pipeline.apps.server.zyte.items import ITEM_TYPES, empty_item, zyte_item
from emodels_pipeline.apps.server.zyte.request import CustomAttribute, Kind, ZyteRequest
from emodels_pipeline.sources.messages import PageRequest

_PROBLEMS: dict[str, tuple[str, str]] = {
    "malformed-json": ("/request/invalid-json", "Invalid JSON"),
    "unprocessable": ("/request/unprocessable", "Unprocessable Request"),
    # This type makes Scrapy close its spider, instead of failing each request in turn.
    "unauthorized": ("/auth/key-not-found", "Authentication Key Not Found"),
    "rate-limit-exceeded": ("/limits/over-user-limit", "Too Many Requests"),
}
_INVALID = ("/request/invalid", "Bad Request")
# The client retries 429 and 503 without end, so only what is sure to pass has one of those.
_FAILURES: dict[Reason, tuple[int, str, str]] = {
    "url": (400, *_INVALID),
    "scheme": (400, *_INVALID),
    "dns": (421, "/website/domain-unreachable", "Domain Unreachable"),
    "unreadable": (422, *_PROBLEMS["unprocessable"]),
    "file": (422, *_PROBLEMS["unprocessable"]),
    "private": (451, "/download/domain-forbidden", "Domain Forbidden"),
    "extraction": (500, "/server/internal", "Internal Server Error"),
    "busy": (503, "/limits/over-global-limit", "Service Overloaded"),
    "deadline": (504, "/server/timed-out", "Request Timed Out"),
    **dict.fromkeys(("tls", "redirects", "size"), (521, "/download/internal-error", "Permanent Download Error")),
}
_TEMPORARY = (520, "/download/temporary-error", "Temporary Download Error")
# The server frames its own requests.
_FRAMING = frozenset({"connection", "content-length", "expect", "transfer-encoding", "upgrade"})


def problem_body(problem: RequestRefused) -> Json:
    kind, title = _PROBLEMS.get(problem.slug, _INVALID)
    return {"type": kind, "title": title, "status": problem.status, "detail": problem.detail}


def failure_body(error: QueryError) -> Json:
    status, kind, title = _FAILURES.get(error.reason, _TEMPORARY)
    return {"type": kind, "title": title, "status": status, "detail": error.detail}


async def answer(service: Service, sent: Json, may_relay: bool) -> Json:
    """Raises `RequestRefused` or `QueryError`."""
    request = ZyteRequest.parse(sent)
    check_url(request.url)
    if not may_relay and (relayed := request.raw_outputs + request.http_fields):
        raise RequestRefused("unauthorized", f"From another machine, {relayed[0]} needs a server with an --api-key.")
    if request.browser_fields and not service.can_render:
        raise RequestRefused(
            "unprocessable",
            f"{request.browser_fields[0]} needs the browser. Start the server with --render auto, or ask for "
            "httpResponseBody. The spider templates do that with -a extract_from=httpResponseBody.",
        )
    outcome = await service.answer(_as_query(request))
    echoed = {name: sent[name] for name in ("echoData", "jobId") if name in sent}
    facts = {"url": outcome.reply.url, "statusCode": outcome.reply.status}
    return facts | _raw_outputs(request, outcome) | _extracted(request, outcome) | outcome.warning | echoed


def _as_query(request: ZyteRequest) -> PageQuery:
    job = None
    for kind in request.kinds:
        shape = partial(_shape, kind, request.customAttributes)
        job = Job(ITEM_TYPES[kind].page_type, shape, as_fields(request.customAttributes))
    if (html := request.options.userHtml) is not None:
        return PageQuery("zyte", given_page(request.url.strip(), html), job)
    return PageQuery("zyte", _as_request(request), job, may_render=not (request.http_fields or request.browser_fields))


def _as_request(request: ZyteRequest) -> PageRequest:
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


def _shape(kind: Kind, attributes: dict[str, CustomAttribute], extraction: ExtractedPage) -> Json:
    """This runs in a worker."""
    fields = {kind: zyte_item(kind, extraction)} | _attributes(attributes, extraction.attributes)
    return fields | extraction.warning


def _attributes(attributes: dict[str, CustomAttribute], found: Json) -> Json:
    return {"customAttributes": {"values": as_values(attributes, found), "metadata": {}}} if attributes else {}


def _extracted(request: ZyteRequest, outcome: QueryOutcome) -> Json:
    """A site's error is no error of the protocol: each key that was asked for is there, with nothing in it."""
    if outcome.answer or not request.kinds:
        return outcome.answer.fields if outcome.answer else {}
    kind = request.kinds[0]
    return {kind: empty_item(kind, outcome.reply.page)} | _attributes(request.customAttributes, {})


def _raw_outputs(request: ZyteRequest, outcome: QueryOutcome) -> Json:
    reply, outputs = outcome.reply, Json()
    if request.httpResponseBody:
        outputs["httpResponseBody"] = b64encode(reply.body).decode()
    if request.httpResponseHeaders:
        outputs["httpResponseHeaders"] = [{"name": name, "value": value} for name, value in reply.headers]
    if request.browserHtml:
        outputs["browserHtml"] = reply.page.decode()
    if request.screenshot:
        outputs["screenshot"] = b64encode(reply.screenshot or b"").decode()
    return outputs
