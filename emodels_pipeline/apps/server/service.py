"""A query's way through the server, in any protocol: the queue, its domain's turn, the download, and a worker."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from typing import NamedTuple
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from emodels_pipeline.apps.server.errors import QueryError
from emodels_pipeline.apps.server.jobs import RECORDS, Job, Json
from emodels_pipeline.apps.server.workers import WorkerPool
from emodels_pipeline.autoextract.constants import API_TIMEOUT
from emodels_pipeline.config.environment import repository
from emodels_pipeline.config.fetch import RenderMode
from emodels_pipeline.document.page import site_of
from emodels_pipeline.errors import EmodelsError, unknown
from emodels_pipeline.models.page_types import PAGE_TYPES
from emodels_pipeline.models.registry import champions
from emodels_pipeline.sources.fetch import REQUESTS_PER_HOST, Downloader
from emodels_pipeline.sources.messages import DownloadError, PageRequest, Reply
from emodels_pipeline.sources.rendering import RenderChoice, url_template

# An item under one of these names would be taken for another part of its result.
_RESERVED = ("query", "error", "detail", "warning", "html", "webPage", "algorithmVersion", "evidence", "markdown")
_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)
_GROWING = {"warning": "The page was still growing when the browser stopped scrolling it."}


@dataclass(frozen=True)
class Limits:
    """What one server takes on. A page's size, redirects and download time are limited where it is fetched."""

    request_bytes: int = 32 * 2**20
    request_seconds: float = 60.0
    # Over all the requests that are open.
    held_bytes: int = 256 * 2**20
    queued_queries: int = 2000
    downloads_per_domain: int = REQUESTS_PER_HOST
    # Pages that are being downloaded, or wait for a worker.
    held_pages: int = 100
    extraction_seconds: float = 120.0
    query_seconds: float = API_TIMEOUT


class QueryOutcome(NamedTuple):
    """`fields` go into the result. `kind` is "item", "no_item", "relayed", or like "http_4xx"."""

    reply: Reply
    fields: Json
    kind: str


def check_url(url: str) -> None:
    try:
        parts = urlsplit(url.strip())
        if parts.scheme not in ("", "http", "https"):
            raise QueryError("scheme", "A URL starts with http:// or https://.")
        if not (parts.scheme and parts.hostname) or " " in parts.hostname or parts.port == 0:
            raise QueryError("url", "A URL starts with http:// or https://, and a host.")
    except ValueError as error:
        raise QueryError("url", f"The URL is not valid: {error}.") from error


def page_source(url: str, html: str | None) -> PageRequest | Reply:
    """Return the page that the client gave, or else what to send for it."""
    if html is None:
        return PageRequest(url.strip(), follow_refresh=True)
    return Reply(url.strip(), 200, [("Content-Type", "text/html; charset=utf-8")], html.encode(errors="replace"))


def page_types() -> dict[str, int | None]:
    """Return what can be served, each with its champion's version."""
    try:
        trained = {name: number for name, number in champions().items() if name not in (*PAGE_TYPES, *_RESERVED)}
    except (EmodelsError, OSError) as error:
        raise QueryError("extraction", str(error).replace(f"{repository()}/", "The repository's ")) from error
    return {**dict.fromkeys(PAGE_TYPES), **trained}


class Service:
    """Its `metrics` need no key, so no label names a site or a dataset."""

    def __init__(self, downloader: Downloader, pool: WorkerPool, limits: Limits, render: RenderMode) -> None:
        self.queued = 0
        self.rendering = RenderChoice(render)
        self._downloader, self._pool, self._limits = downloader, pool, limits
        self._domains: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._pages = asyncio.Semaphore(limits.held_pages)

        self.metrics = CollectorRegistry()
        ProcessCollector(registry=self.metrics)
        ours: Json = {"namespace": "emodels", "registry": self.metrics}
        self.refusals = Counter("refused_requests", "Requests that were refused whole.", ["problem"], **ours)
        self._queries = Counter("queries", "Pages that were asked for.", ["protocol", "page_type", "outcome"], **ours)
        self._seconds = Histogram("stage_seconds", "Time by a query's stage.", ["stage"], buckets=_SECONDS, **ours)
        Gauge("queued_queries", "Queries that wait or run.", **ours).set_function(lambda: self.queued)
        lost = Gauge("lost_workers", "Workers that died or hung.", **ours)
        lost.set_function(lambda: sum(worker.losses for worker in pool.workers))

    async def answer(
        self, protocol: str, source: PageRequest | Reply, job: Job | None, may_render: bool = True
    ) -> QueryOutcome:
        """With no `job`, nothing is read. If it `may_render`, the server's mode decides. Raises `QueryError`."""
        kind = "abandoned"
        try:
            with self._seconds.labels("query").time():
                reply, fields, kind = await self._queue(source, job, may_render)
            return QueryOutcome(reply, fields | _GROWING if reply.has_more else fields, kind)
        except QueryError as error:
            kind = error.reason
            raise
        finally:
            page_type = job and (job.page_type if job.page_type in PAGE_TYPES else "other")
            self._queries.labels(protocol, page_type or "none", kind).inc()

    async def _queue(self, source: PageRequest | Reply, job: Job | None, may_render: bool) -> QueryOutcome:
        if self.queued >= self._limits.queued_queries:
            raise QueryError("busy", "The server's queue is full.")
        self.queued += 1
        try:
            async with asyncio.timeout(self._limits.query_seconds):
                if job and job.page_type not in (*PAGE_TYPES, RECORDS):
                    # The champion is looked up for each query, so that a promotion needs no restart.
                    if job.page_type not in (known := await asyncio.to_thread(page_types)):
                        raise QueryError("page_type", str(unknown("page type", job.page_type[:100], known)))
                    job = job._replace(version=known[job.page_type])
                if isinstance(source, Reply):
                    return await self._read(source, job)
                if job and may_render:
                    return await self._fetch_rendering_if_needed(source, job)
                return await self._fetch(source, job)
        except TimeoutError:
            raise QueryError("deadline", f"The query took more than {self._limits.query_seconds:g} seconds.") from None
        finally:
            self.queued -= 1

    async def _fetch_rendering_if_needed(self, request: PageRequest, job: Job) -> QueryOutcome:
        template = job.page_type, url_template(request.url)
        if self.rendering.renders_first(template):
            return await self._fetch(replace(request, render=True), job)
        plain = await self._fetch(request, job)
        shows_item = plain.kind == "item"
        if plain.reply.status >= 300 or not self.rendering.worth_rendering(template, plain.reply.page, shows_item):
            return plain
        rendered = await self._fetch(replace(request, render=True), job)
        self.rendering.record(template, rendered.kind == "item")
        return rendered if rendered.kind == "item" else plain

    async def _fetch(self, request: PageRequest, job: Job | None) -> QueryOutcome:
        """Make one attempt, since the clients of both protocols retry by themselves."""
        # The domain's turn comes first, so that those who wait for one site hold nothing that others need.
        turn = self._domains.setdefault(site_of(request.url), asyncio.Semaphore(self._limits.downloads_per_domain))
        async with AsyncExitStack() as stack:
            async with turn:
                await stack.enter_async_context(self._pages)
                try:
                    with self._seconds.labels("render" if request.render else "download").time():
                        reply = await self._downloader.send(request)
                except DownloadError as error:
                    advice = " Start the server with --allow-private for those." if error.cause == "private" else ""
                    raise QueryError(error.cause, f"{error}{advice}") from error
            return await self._read(reply, job)

    async def _read(self, reply: Reply, job: Job | None) -> QueryOutcome:
        if job is None or reply.status >= 300:
            return QueryOutcome(reply, {}, "relayed" if reply.status < 300 else f"http_{reply.status // 100}xx")
        with self._seconds.labels("extraction").time():
            fields, shows_item = await self._pool.extract(job, reply.page)
        return QueryOutcome(reply, fields, "item" if shows_item else "no_item")
