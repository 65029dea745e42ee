"""One batch over all its attempts. The sync and the asyncio client differ only in how they send it."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from typing import Any, TypeAlias, TypeGuard

from w3lib.http import basic_auth_header

from emodels_pipeline.autoextract.apikey import NoApiKey, find_key
from emodels_pipeline.autoextract.request import Query, Request
from emodels_pipeline.autoextract.stats import AggStats, ResponseStats
from emodels_pipeline.config.environment import installed_version
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.sources.retry import Unavailable

Row: TypeAlias = dict[str, Any]

_OCCUPIED = re.compile(r"domain .* is occupied, please retry in (.*) seconds", re.I)
_TRANSIENT = re.compile(
    r"query timed out"
    r"|downloader error: (no response|globaltimeouterror|(http)?50[\dx]|connectionresetbypeer)"
    r"|proxy error: (banned|internal_error|nxdomain|(connect_|msg)?timeout|ssl_tunnel_error|econnrefused)",
    re.I,
)
_REFUSED = re.compile(
    r"malformed url|non-http schemas are not allowed|url cannot be longer than|extraction not permitted", re.I
)
_UNREADABLE_DELAY = 300.0


def is_retriable(error: str) -> bool:
    return bool(_OCCUPIED.search(error) or _TRANSIENT.search(error))


def is_billable(error: str) -> bool:
    return not (_OCCUPIED.search(error) or _REFUSED.search(error))


def requested_delay(error: str) -> float:
    """Return the seconds that the server asked the client to wait."""
    if not (match := _OCCUPIED.search(error)):
        return 0.0
    return float(match[1]) if re.fullmatch(r"\d+(\.\d+)?", match[1]) else _UNREADABLE_DELAY


class ReplyError(EmodelsError):
    """Something answered, but not in the AutoExtract protocol."""


class QueriesFailed(Unavailable):
    """Some queries are worth another attempt, after at least `delay` seconds."""

    def __init__(self, errors: list[str]) -> None:
        super().__init__("; ".join(sorted(set(errors))), "query", max(map(requested_delay, errors)))


@cache
def _user_agent(library: str) -> str:
    return f"emodels-pipeline/{installed_version()} {library}/{version(library)}"


def json_object(text: str | bytes) -> Row | None:
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(text), dict):
            return data
    return None


def is_row(row: object) -> TypeGuard[Row]:
    return isinstance(row, dict) and isinstance(row.get("query"), dict) and "userQuery" in row["query"]


class PendingQueries:
    """The queries that are still to be sent, and the latest result of each one that was answered."""

    def __init__(self, query: Query, api_key: str | None, query_retries: int, stats: AggStats | None = None) -> None:
        self.pending = [entry.as_dict() if isinstance(entry, Request) else entry for entry in query]
        self.attempts: list[ResponseStats] = []
        self._key = find_key(api_key)
        self._query_retries = query_retries
        self._stats = stats or AggStats()
        self._size = len(self.pending)
        self._settled: list[Row] = []
        self._unsettled: list[Row] = []
        self._started = time.perf_counter()

    @property
    def rows(self) -> list[Row]:
        return self._settled + self._unsettled

    def headers(self, library: str) -> dict[str, str]:
        headers = {"User-Agent": _user_agent(library)}
        if self._key:
            headers["Authorization"] = basic_auth_header(self._key, "", encoding="utf-8").decode()
        return headers

    @contextmanager
    def all_attempts(self) -> Iterator[None]:
        """Count the outcome. Once every query has a result, a retry that fails leaves those results standing."""
        try:
            yield
        except Exception as error:
            if not self.rows:
                self._stats.n_fatal_errors += 1
                if self._key is None and self.attempts and self.attempts[-1].status == 401:
                    raise NoApiKey from error
                raise
        finally:
            self._stats.n_input_queries += self._size
        self._stats.n_results += 1
        self._stats.n_extracted_queries += sum("error" not in row for row in self.rows)

    @contextmanager
    def attempt(self) -> Iterator[ResponseStats]:
        attempt = ResponseStats(time_delayed=time.perf_counter() - self._started)
        self.attempts.append(attempt)
        self._stats.n_attempts += 1
        try:
            yield attempt
        except Exception as error:
            attempt.error = attempt.error or error
            if attempt.status == 429:
                self._stats.n_429 += 1
            else:
                self._stats.n_errors += 1
            raise
        finally:
            if attempt.time_connect is not None:
                self._stats.time_connect_stats.push(attempt.time_connect)
            if attempt.time_total is not None:
                self._stats.time_total_stats.push(attempt.time_total)

    def read_reply(self, body: bytes, endpoint: str) -> list[Row]:
        try:
            rows = json.loads(body)
        except ValueError:
            rows = None
        if not (isinstance(rows, list) and len(rows) == len(self.pending) and all(map(is_row, rows))):
            raise ReplyError(f"{endpoint} did not answer with one result for each query. Check the endpoint.")
        return rows

    def settle(self, rows: list[Row]) -> None:
        """Keep the results, and raise `QueriesFailed` if some of their queries should be sent again."""
        self._unsettled = []
        for row in rows:
            error = str(row.get("error", ""))
            self._stats.n_query_responses += 1
            self._stats.n_billable_query_responses += is_billable(error)
            (self._unsettled if is_retriable(error) else self._settled).append(row)
        self.pending = [row["query"]["userQuery"] for row in self._unsettled]
        if self.pending and self._query_retries > 0:
            self._query_retries -= 1
            raise QueriesFailed([str(row["error"]) for row in self._unsettled])
