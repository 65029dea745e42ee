"""A query's way through the server: the queue, its domain's turn, the download, and a worker."""

import asyncio
import secrets
import time
from contextlib import AsyncExitStack
from weakref import WeakValueDictionary

from emodels_pipeline.autoextract._batch import Row
from emodels_pipeline.document.page import Page, site_of
from emodels_pipeline.errors import EmodelsError, unknown
from emodels_pipeline.page_types import PAGE_TYPES
from emodels_pipeline.server.answers import Job, page_types
from emodels_pipeline.server.limits import Limits
from emodels_pipeline.server.protocol import Query, QueryError, download_error, read_query
from emodels_pipeline.server.workers import Workers
from emodels_pipeline.sources.fetch import Downloader
from emodels_pipeline.sources.messages import DownloadError, Request

_RETRY_SECONDS = 5.0


class Service:
    def __init__(self, downloader: Downloader, workers: Workers, limits: Limits) -> None:
        self.queued = 0
        self._downloader = downloader
        self._workers = workers
        self._limits = limits
        self._domains: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._pages = asyncio.Semaphore(limits.held_pages)

    async def answer(self, sent: Row) -> Row:
        """Return the query's result, or its error."""
        domain = site_of(sent["url"].strip()) if isinstance(sent.get("url"), str) else ""
        identity = f"{time.time_ns() // 10**6}-{secrets.token_hex(8)}"
        row: Row = {"query": {"id": identity, "domain": domain, "userQuery": sent}}
        try:
            return row | await self._queue(read_query(sent), domain)
        except QueryError as error:
            return row | error.fields

    async def _queue(self, query: Query, domain: str) -> Row:
        if self.queued >= self._limits.queued_queries:
            raise QueryError(f"Domain {domain} is occupied, please retry in {_RETRY_SECONDS} seconds")
        self.queued += 1
        try:
            async with asyncio.timeout(self._limits.query_seconds):
                return await self._extract(query, domain, await _version(query.pageType))
        except TimeoutError:
            raise QueryError("query timed out") from None
        finally:
            self.queued -= 1

    async def _extract(self, query: Query, domain: str, version: int | None) -> Row:
        url = query.url.strip()
        if query.customHtml is not None:
            page = Page.from_html(query.customHtml, url)
            return await self._workers.extract(Job(query.model_copy(update={"customHtml": None}), page, version))
        # The domain's turn comes first, so that those who wait for one site hold nothing that others need.
        turn = self._domains.setdefault(domain, asyncio.Semaphore(self._limits.downloads_per_domain))
        async with AsyncExitStack() as stack:
            async with turn:
                await stack.enter_async_context(self._pages)
                page = await self._download(url)
            return await self._workers.extract(Job(query, page, version))

    async def _download(self, url: str) -> Page:
        try:
            page = (await self._downloader.send(Request(url, follow_refresh=True))).page
        except DownloadError as error:
            raise download_error(error) from error
        if page.status >= 300:
            raise QueryError(f"Downloader error: http{page.status}")
        return page


async def _version(page_type: str) -> int | None:
    """Look the champion up for each query, so that a promotion needs no restart."""
    if page_type in PAGE_TYPES:
        return None
    try:
        known = await asyncio.to_thread(page_types)
    except (EmodelsError, OSError) as error:
        raise QueryError("Extraction failed", str(error)) from error
    if page_type not in known:
        raise QueryError("unknown page type", str(unknown("page type", page_type[:100], known)))
    return known[page_type]
