"""The blocking client. It retries as the asyncio one does."""

from collections.abc import Iterable
from functools import partial

import requests
from tenacity import Retrying

from emodels_pipeline.autoextract._batch import PendingQueries, Row
from emodels_pipeline.autoextract.aio.retry import RetryFactory
from emodels_pipeline.autoextract.constants import API_ENDPOINT, API_MAX_BATCH, API_TIMEOUT
from emodels_pipeline.autoextract.request import Query, Request

__all__ = ["request_batch", "request_raw"]


def request_raw(
    query: Query,
    api_key: str | None = None,
    endpoint: str | None = API_ENDPOINT,
    *,
    handle_retries: bool = True,
    max_query_error_retries: int = 0,
    retrying: Retrying | None = None,
) -> list[Row]:
    """Send up to 100 queries, and return a result for each, in any order. A refusal raises `requests.HTTPError`."""
    batch = PendingQueries(query, api_key, max_query_error_retries if handle_retries else 0)
    send = partial(_send, batch, endpoint or API_ENDPOINT)
    with batch.all_attempts():
        if handle_retries:
            (retrying or RetryFactory().build_sync())(send)
        else:
            send()
    return batch.rows


def _send(batch: PendingQueries, endpoint: str) -> None:
    with batch.attempt() as attempt:
        headers = batch.headers("requests")
        response = requests.post(endpoint, json=batch.pending, headers=headers, timeout=(10, API_TIMEOUT + 60))
        attempt.record_headers(response.status_code)
        response.raise_for_status()
        rows = batch.read_reply(response.content, endpoint)
    batch.settle(rows)


def request_batch(
    urls: Iterable[str],
    page_type: str,
    api_key: str | None = None,
    endpoint: str | None = API_ENDPOINT,
    *,
    max_query_error_retries: int = 0,
) -> list[Row]:
    """Extract up to 100 URLs of one page type, and return their results in the same order."""
    query = [Request(url, page_type, meta=str(position)) for position, url in enumerate(urls)]
    if len(query) > API_MAX_BATCH:
        raise ValueError(f"A batch holds at most {API_MAX_BATCH} URLs, not {len(query)}. Send them in several.")
    if not query:
        return []
    rows = request_raw(query, api_key, endpoint, max_query_error_retries=max_query_error_retries)
    return sorted(rows, key=lambda row: int(row["query"]["userQuery"]["meta"]))
