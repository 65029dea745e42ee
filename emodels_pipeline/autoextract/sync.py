"""The blocking client. Like the original, it has the settings and the errors of requests."""

from collections.abc import Iterable
from typing import Any

import requests
from tenacity import Retrying

from emodels_pipeline.autoextract.aio.client import Batch, Row
from emodels_pipeline.autoextract.aio.retry import RetryFactory
from emodels_pipeline.autoextract.constants import API_MAX_BATCH, API_TIMEOUT
from emodels_pipeline.autoextract.request import Query, Request

__all__ = ["request_batch", "request_raw"]


def request_raw(query: Query, api_key: str | None = None, endpoint: str | None = None, **options: Any) -> list[Row]:
    """Send up to 100 queries, and return a result for each, in any order. The `options` are the asyncio client's."""
    if not isinstance(retrying := options.pop("retrying", None) or RetryFactory().build_sync(), Retrying):
        raise TypeError("The blocking client needs a blocking policy. Pass the factory's build_sync() as `retrying`.")
    batch = Batch(query, api_key, endpoint, **options)
    with batch.all_attempts(retrying) as policy:
        policy(_post, batch)
    return batch.result


def _post(batch: Batch) -> None:
    with batch.attempt() as timing:
        response = requests.post(batch.url, json=batch.pending, headers=batch.headers, timeout=(10, API_TIMEOUT + 60))
        timing.status = response.status_code
        response.raise_for_status()
        batch.settle(response.content)


def request_batch(
    urls: Iterable[str], page_type: str, api_key: str | None = None, endpoint: str | None = None, **options: Any
) -> list[Row]:
    """Extract up to 100 URLs of one page type, and return their results in the same order."""
    query = [Request(url, page_type, meta=str(position)) for position, url in enumerate(urls)]
    if len(query) > API_MAX_BATCH:
        raise ValueError(f"A batch holds at most {API_MAX_BATCH} URLs, not {len(query)}. Send them in several.")
    rows = request_raw(query, api_key, endpoint, **options) if query else []
    return sorted(rows, key=lambda row: int(row["query"]["userQuery"]["meta"]))
