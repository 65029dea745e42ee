"""When to try again, for both clients. Subclass `RetryFactory` and pass what it builds as `retrying`."""

import logging
from typing import Any

import aiohttp
import requests
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    Retrying,
    before_sleep_log,
    retry_base,
    retry_if_exception,
    stop_after_attempt,
    stop_after_delay,
    wait_chain,
    wait_exponential,
    wait_fixed,
    wait_random,
    wait_random_exponential,
)
from tenacity.stop import stop_base
from tenacity.wait import wait_base
from urllib3.exceptions import MaxRetryError

from emodels_pipeline.autoextract._batch import QueriesFailed
from emodels_pipeline.sources.retry import Fault, RetryPolicy, RetryRule

__all__ = ["RetryFactory"]

logger = logging.getLogger(__name__)

_NETWORK_ERRORS = (
    TimeoutError,
    aiohttp.ClientConnectionError,
    aiohttp.ClientPayloadError,
    requests.ConnectionError,
    requests.Timeout,
    requests.exceptions.ChunkedEncodingError,
)
_BACK_OFF = wait_random(3, 7) + wait_random_exponential(max=55)
_QUARTER_HOUR = stop_after_delay(15 * 60)


def fault_of(error: BaseException | None) -> Fault | None:
    """Classify the errors that the original client raises, which are those of its HTTP libraries."""
    if isinstance(error, QueriesFailed):
        return "query"
    if isinstance(error, aiohttp.ClientResponseError):
        return _status_fault(error.status)
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return _status_fault(error.response.status_code)
    if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
        return "unreachable"
    # This is how requests tells a connection that was never made from one that broke.
    if isinstance(error, requests.ConnectionError) and error.args and isinstance(error.args[0], MaxRetryError):
        return "unreachable"
    return "network" if isinstance(error, _NETWORK_ERRORS) else None


def _status_fault(status: int) -> Fault | None:
    if status == 429:
        return "throttling"
    return "server" if status >= 500 else None


class RetryFactory:
    """The retry policy: a wait and a stop for each kind of fault."""

    retry_condition: retry_base = retry_if_exception(lambda error: fault_of(error) is not None)
    throttling_wait: wait_base = wait_chain(
        wait_random(20, 40), wait_random(20, 40), wait_fixed(30) + wait_random_exponential(max=600)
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

    @property
    def _policy(self) -> RetryPolicy:
        rules: dict[Fault, RetryRule] = {
            "throttling": RetryRule(self.throttling_wait, self.throttling_stop),
            "server": RetryRule(self.server_error_wait, self.server_error_stop),
            "query": RetryRule(self.retriable_query_error_wait, self.retryable_query_error_stop),
            "unreachable": RetryRule(self.unreachable_wait, self.unreachable_stop | self.network_error_stop),
            "network": RetryRule(self.network_error_wait, self.network_error_stop),
        }
        return RetryPolicy(rules, fault_of)

    def wait(self, retry_state: RetryCallState) -> float:
        return self._policy.wait(retry_state)

    def stop(self, retry_state: RetryCallState) -> bool:
        return self._policy.stop(retry_state)

    def _options(self) -> dict[str, Any]:
        return {
            "retry": self.retry_condition,
            "wait": self.wait,
            "stop": self.stop,
            "before_sleep": before_sleep_log(logger, logging.DEBUG),
            "reraise": True,
        }

    def build(self) -> AsyncRetrying:
        return AsyncRetrying(**self._options())

    def build_sync(self) -> Retrying:
        return Retrying(**self._options())
