"""What can go wrong, whatever the protocol. Each protocol has its own words for it."""

# The reasons to refuse a whole request, by AutoExtract's names for them, and their statuses.
REFUSALS = {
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


class QueryError(Exception):
    """`reason` is one of the `REFUSALS`, or else the work on one page failed.

    That is for a download's `Cause`, or for "busy", "deadline", "page_type", "unreadable" or "extraction".
    """

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail
