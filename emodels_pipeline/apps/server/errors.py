"""What can go wrong, whatever the protocol. Each protocol has its own words for these."""

from typing import Literal, TypeAlias

from emodels_pipeline.sources.messages import Cause

Slug: TypeAlias = Literal[
    "malformed-json",
    "empty-request",
    "malformed-request",
    "unprocessable",
    "unauthorized",
    "unknown-uri",
    "method-not-allowed",
    "request-timeout",
    "queries-limit-reached",
    "request-too-large",
    "unrecognized-content-type",
    "rate-limit-exceeded",
]
Reason: TypeAlias = Cause | Literal["busy", "deadline", "page_type", "unreadable", "extraction"]

_STATUSES: dict[Slug, int] = {
    "unauthorized": 401,
    "unknown-uri": 404,
    "method-not-allowed": 405,
    "request-timeout": 408,
    "queries-limit-reached": 413,
    "request-too-large": 413,
    "unrecognized-content-type": 415,
    "unprocessable": 422,
    "rate-limit-exceeded": 429,
}


class Problem(Exception):
    """The request is refused as a whole."""

    def __init__(self, slug: Slug, detail: str) -> None:
        super().__init__(detail)
        self.slug = slug
        self.detail = detail
        self.status = _STATUSES.get(slug, 400)


class QueryError(Exception):
    """The work on one page failed."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail
