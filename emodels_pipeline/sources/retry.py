"""Which failures are worth another attempt, how long to wait for it, and when to give up."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Literal, NamedTuple, TypeAlias

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt, wait_exponential
from tenacity.stop import stop_base
from tenacity.wait import wait_base

from emodels_pipeline.errors import PageError
from emodels_pipeline.sources.messages import Cause, DownloadError, Reply, header

Fault: TypeAlias = Literal["throttling", "server", "unreachable", "network", "timeout", "query"]

BUSY_STATUSES = frozenset({408, 429, 500, 502, 503, 504})
# A server that asks for more time than this is given up on.
LONGEST_DELAY = 900.0

_FAULTS: dict[Cause, Fault] = {
    "dns": "unreachable",
    "connection": "unreachable",
    "proxy": "unreachable",
    "cut": "network",
    "timeout": "timeout",
}


class Unavailable(PageError):
    """A reply that a later one may better. The server has asked for `delay` seconds first."""

    def __init__(self, message: str, fault: Fault = "server", delay: float = 0.0) -> None:
        super().__init__(message)
        self.fault = fault
        self.delay = delay


def fault_of(error: BaseException | None) -> Fault | None:
    """Return the kind of a failure that another attempt may mend, and None for any other."""
    if isinstance(error, DownloadError):
        return _FAULTS.get(error.cause)
    return error.fault if isinstance(error, Unavailable) else None


def retry_after(value: str) -> float:
    """Return the seconds that a `Retry-After` header asks for, whether by a number or by a date."""
    if value.strip().replace(".", "", 1).isdecimal():
        return float(value)
    with suppress(ValueError, OverflowError):
        moment = parsedate_to_datetime(value)
        return max((moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds(), 0.0)
    return 0.0


def unless_busy(reply: Reply) -> Reply:
    if reply.status not in BUSY_STATUSES:
        return reply
    delay = retry_after(header(reply.headers, "Retry-After"))
    wish = f", and asks for a pause of {delay:,.0f} seconds" if delay > LONGEST_DELAY else ""
    fault: Fault = "throttling" if reply.status == 429 or delay else "server"
    raise Unavailable(f"{reply.url} answered with HTTP status {reply.status}{wish}.", fault, delay)


def last_error(state: RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


class RetryRule(NamedTuple):
    wait: wait_base
    stop: stop_base


@dataclass(frozen=True)
class RetryPolicy:
    """A rule for each kind of fault that is retried. Its methods are tenacity's `wait` and `stop`."""

    rules: Mapping[Fault, RetryRule]
    classify: Callable[[BaseException | None], Fault | None] = fault_of

    def retrying(self, **changes: Any) -> AsyncRetrying:
        retry = retry_if_exception(lambda error: self.classify(error) in self.rules)
        return AsyncRetrying(retry=retry, wait=self.wait, stop=self.stop, reraise=True).copy(**changes)

    def wait(self, state: RetryCallState) -> float:
        return max(self._rule(state).wait(state), _delay(state))

    def stop(self, state: RetryCallState) -> bool:
        return _delay(state) > LONGEST_DELAY or self._rule(state).stop(state)

    def _rule(self, state: RetryCallState) -> RetryRule:
        return self.rules[self.classify(last_error(state)) or "network"]


def _delay(state: RetryCallState) -> float:
    error = last_error(state)
    return error.delay if isinstance(error, Unavailable) else 0.0


_BRIEFLY = RetryRule(wait_exponential(0.5), stop_after_attempt(3))

# In a list of URLs, a host that is unknown or silent would cost its time again for each of them.
PAGE_RETRIES = RetryPolicy(
    {"throttling": RetryRule(wait_exponential(), stop_after_attempt(7)), "server": _BRIEFLY, "network": _BRIEFLY}
)
