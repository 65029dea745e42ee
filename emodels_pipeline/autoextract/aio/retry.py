"""When to try again. Subclass `RetryFactory` and pass what it builds as `retrying`."""

import logging
import re
from collections.abc import Mapping
from typing import Any

import aiohttp
import requests
import tenacity
from requests import HTTPError, Response
from tenacity import stop_after_attempt, stop_after_delay, wait_exponential, wait_random, wait_random_exponential
from tenacity.stop import stop_base
from tenacity.wait import wait_base
from urllib3.exceptions import MaxRetryError

from emodels_pipeline.sources.retry import Fault, RetryPolicy, RetryRule, Unavailable

__all__ = ["RetryFactory"]

logger = logging.getLogger(__name__)

_OCCUPIED = re.compile(r"domain .* is occupied, please retry in (?:(\d+(?:\.\d+)?)|.*) seconds", re.I)
_TRANSIENT = re.compile(
    r"query timed out"
    r"|downloader error: (no response|globaltimeouterror|(http)?50[\dx]|connectionresetbypeer)"
    r"|proxy error: (banned|internal_error|nxdomain|(connect_|msg)?timeout|ssl_tunnel_error|econnrefused)",
    re.I,
)
_REFUSED = re.compile(
    r"malformed url|non-http schemas are not allowed|url cannot be longer than|extraction not permitted", re.I
)
_NETWORK_ERRORS = (
    *(TimeoutError, aiohttp.ClientConnectionError, aiohttp.ClientPayloadError),
    *(requests.Timeout, requests.ConnectionError, requests.exceptions.ChunkedEncodingError),
)
_UNREADABLE_DELAY = 300.0
_BACK_OFF = wait_random(3, 7) + wait_random_exponential(max=55)
_QUARTER_HOUR = stop_after_delay(15 * 60)


def is_retriable(row: Mapping[str, object]) -> bool:
    return any(pattern.search(str(row.get("error"))) for pattern in (_OCCUPIED, _TRANSIENT))


def is_billable(row: Mapping[str, object]) -> bool:
    return not any(pattern.search(str(row.get("error"))) for pattern in (_OCCUPIED, _REFUSED))


class QueriesFailed(Unavailable):
    """Some queries are worth another attempt, after the longest delay that their errors ask for."""

    def __init__(self, errors: list[str]) -> None:
        delays = (float(match[1] or _UNREADABLE_DELAY) for match in map(_OCCUPIED.search, errors) if match)
        super().__init__("; ".join(sorted(set(errors))), "query", max(delays, default=0.0))


def fault_of(error: BaseException | None) -> Fault | None:
    """Classify the errors that the original clients raise, which are those of aiohttp and of requests."""
    match error:
        case QueriesFailed():
            return "query"
        case aiohttp.ClientResponseError(status=429) | HTTPError(response=Response(status_code=429)):
            return "throttling"
        case aiohttp.ClientResponseError(status=status) | HTTPError(response=Response(status_code=status)):
            return "server" if status >= 500 else None
        # requests wraps a `MaxRetryError` only for a connection that was never made.
        case aiohttp.ClientConnectorError() | aiohttp.ConnectionTimeoutError() | OSError(args=[MaxRetryError()]):
            return "unreachable"
    return "network" if isinstance(error, _NETWORK_ERRORS) else None


class RetryFactory:
    """The retry policy: a wait and a stop for each kind of fault."""

    retry_condition: tenacity.retry_base = tenacity.retry_if_exception(lambda error: fault_of(error) is not None)
    throttling_wait: wait_base = tenacity.wait_chain(
        wait_random(20, 40), wait_random(20, 40), tenacity.wait_fixed(30) + wait_random_exponential(max=600)
    )
    throttling_stop: stop_base = _QUARTER_HOUR
    network_error_wait: wait_base = _BACK_OFF
    network_error_stop: stop_base = _QUARTER_HOUR
    # Long enough for a server to restart, and short enough to report a mistyped endpoint.
    unreachable_wait: wait_base = wait_exponential(0.5, max=4)
    unreachable_stop: stop_base = stop_after_attempt(5)
    server_error_wait: wait_base = _BACK_OFF
    server_error_stop: stop_base = _QUARTER_HOUR
    retriable_query_error_wait: wait_base = _BACK_OFF
    retryable_query_error_stop: stop_base = _QUARTER_HOUR

    def _policy(self) -> RetryPolicy:
        rules: dict[Fault, RetryRule] = {
            "throttling": RetryRule(self.throttling_wait, self.throttling_stop),
            "server": RetryRule(self.server_error_wait, self.server_error_stop),
            "query": RetryRule(self.retriable_query_error_wait, self.retryable_query_error_stop),
            "unreachable": RetryRule(self.unreachable_wait, self.unreachable_stop | self.network_error_stop),
            "network": RetryRule(self.network_error_wait, self.network_error_stop),
        }
        return RetryPolicy(rules, fault_of)

    def wait(self, retry_state: tenacity.RetryCallState) -> float:
        return self._policy().wait(retry_state)

    def stop(self, retry_state: tenacity.RetryCallState) -> bool:
        return self._policy().stop(retry_state)

    def _options(self) -> dict[str, Any]:
        log = tenacity.before_sleep_log(logger, logging.DEBUG)
        return {"retry": self.retry_condition, "wait": self.wait, "stop": self.stop, "before_sleep": log}

    def build(self) -> tenacity.AsyncRetrying:
        return tenacity.AsyncRetrying(**self._options(), reraise=True)

    def build_sync(self) -> tenacity.Retrying:
        return tenacity.Retrying(**self._options(), reraise=True)
