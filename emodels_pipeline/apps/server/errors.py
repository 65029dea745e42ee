"""What can go wrong, whatever the protocol. Each protocol has its own words for these."""

from typing import Literal, TypeAlias

from emodels_pipeline.sources.messages import Cause

Reason: TypeAlias = Cause | Literal["busy", "deadline", "page_type", "unreadable", "extraction"]

_STATUSES = {
    **dict.fromkeys(("malformed-json", "empty-request", "malformed-request"), 400),
    "unauthorized": 401,
    "unknown-uri": 404,
    "method-not-allowed": 405,
    "request-timeout": 408,
    **dict.fromkeys(("queries-limit-reached", "request-too-large"), 413),
    "unrecognized-content-type": 415,
    "unprocessable": 422,
    "rate-limit-exceeded": 429,
}


class RequestRefused(Exception):
    """The request is refused as a whole. `slug` is AutoExtract's name for the cause."""

    def __init__(self, slug: str, detail: str) -> None:
        super().__init__(detail)
        self.slug, self.detail, self.status = slug, detail, _STATUSES[slug]


class QueryError(Exception):
    """The work on one page failed."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail
