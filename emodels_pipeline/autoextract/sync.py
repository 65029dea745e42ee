"""The blocking client. It runs the asyncio one in a thread, and raises the original's errors, those of requests."""

from collections.abc import Iterable
from io import BytesIO
from typing import Any

import aiohttp
import requests
from anyio.from_thread import start_blocking_portal

from emodels_pipeline.autoextract import aio
from emodels_pipeline.autoextract.aio.client import Row
from emodels_pipeline.autoextract.constants import API_MAX_BATCH
from emodels_pipeline.autoextract.request import Query, Request

__all__ = ["request_batch", "request_raw"]


def request_raw(query: Query, api_key: str | None = None, endpoint: str | None = None, **options: Any) -> list[Row]:
    """Send up to 100 queries, and return a result for each, in any order. The `options` are the asyncio client's."""

    async def send(queries: Query) -> list[Row]:
        async with aio.create_session(trust_env=True) as session:
            return await aio.request_raw(queries, api_key, endpoint, session=session, **options)

    try:
        with start_blocking_portal() as portal:
            return portal.call(send, list(query))
    except aio.RequestError as error:
        response = requests.Response()
        response.status_code, response.raw = error.status, BytesIO(error.response_content)
        response.headers.update(error.headers or {})
        raise requests.HTTPError(str(error), response=response) from error
    except (aiohttp.ClientError, TimeoutError) as error:
        raise (requests.Timeout if isinstance(error, TimeoutError) else requests.ConnectionError)(error) from error


def request_batch(
    urls: Iterable[str], page_type: str, api_key: str | None = None, endpoint: str | None = None, **options: Any
) -> list[Row]:
    """Extract up to 100 URLs of one page type, and return their results in the same order."""
    query = [Request(url, page_type, meta=str(position)) for position, url in enumerate(urls)]
    if len(query) > API_MAX_BATCH:
        raise ValueError(f"A batch holds at most {API_MAX_BATCH} URLs, not {len(query)}. Send them in several.")
    rows = request_raw(query, api_key, endpoint, **options) if query else []
    return sorted(rows, key=lambda row: int(row["query"]["userQuery"]["meta"]))
