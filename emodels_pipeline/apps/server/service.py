"""A query's way through the server, in any protocol: the queue, its domain's turn, the download, and a worker."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from typing import NamedTuple
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

from emodels_pipeline.apps.server.errors import QueryError
from emodels_pipeline.apps.server.jobs import RECORDS, Job, Json, ShapedItem, page_types
from emodels_pipeline.apps.server.limits import Limits
from emodels_pipeline.apps.server.metrics import Metrics
from emodels_pipeline.apps.server.workers import WorkerPool
from emodels_pipeline.config.fetch import RenderMode
from emodels_pipeline.document.page import site_of
from emodels_pipeline.errors import unknown
from emodels_pipeline.models.page_types import PAGE_TYPES
from emodels_pipeline.sources.fetch import Downloader
from emodels_pipeline.sources.messages import DownloadError, PageRequest, Reply
from emodels_pipeline.sources.rendering import RenderChoice, url_template


@dataclass(frozen=True)
class PageQuery:
    """`source` is what to send, or the page if the client gave it. With no `job`, nothing is read.

    If it `may_render`, the server's mode decides whether the page goes through the browser.
    """

    protocol: str
    source: PageRequest | Reply
    job: Job | None
    may_render: bool = True


class QueryOutcome(NamedTuple):
    """There is no answer if there was no job, or if the site replied with an error."""

    reply: Reply
    answer: ShapedItem | None

    @property
    def warning(self) -> Json:
        """The field that tells a client of a page that is not whole."""
        warning = "The page was still growing when the browser stopped scrolling it."
        return {"warning": warning} if self.reply.has_more else {}


def check_url(url: str) -> None:
    try:
        parts = urlsplit(url.strip())
        if parts.scheme not in ("", "http", "https"):
            raise QueryError("scheme", "A URL starts with http:// or https://.")
        if not (parts.scheme and parts.hostname) or " " in parts.hostname or parts.port == 0:
            raise QueryError("url", "A URL starts with http:// or https://, and a host.")
    except ValueError as error:
        raise QueryError("url", f"The URL is not valid: {error}.") from error


def given_page(url: str, html: str) -> Reply:
    return Reply(url, 200, [("Content-Type", "text/html; charset=utf-8")], html.encode(errors="replace"))


class Service:
    def __init__(self, downloader: Downloader, workers: WorkerPool, limits: Limits, render: RenderMode) -> None:
        self.queued = 0
        self.can_render = render != "never"
        self.metrics = Metrics(lambda: self.queued, lambda: workers.losses)
        self._downloader = downloader
        self._workers = workers
        self._limits = limits
        self._choice = RenderChoice(render)
        self._domains: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._pages = asyncio.Semaphore(limits.held_pages)

    async def answer(self, query: PageQuery) -> QueryOutcome:
        """Raises `QueryError`."""
        result = "abandoned"
        try:
            with self.metrics.seconds.labels("query").time():
                outcome = await self._queue(query)
            result = _outcome_label(outcome)
            return outcome
        except QueryError as error:
            result = error.reason
            raise
        finally:
            self.metrics.queries.labels(query.protocol, _page_type_label(query.job), result).inc()

    async def _queue(self, query: PageQuery) -> QueryOutcome:
        if self.queued >= self._limits.queued_queries:
            raise QueryError("busy", "The server's queue is full.")
        self.queued += 1
        try:
            async with asyncio.timeout(self._limits.query_seconds):
                job = query.job and replace(query.job, version=await _version(query.job.page_type))
                if isinstance(query.source, Reply):
                    return await self._read(query.source, job)
                if job and query.may_render:
                    return await self._fetch_rendering_if_needed(query.source, job)
                return await self._fetch(query.source, job)
        except TimeoutError:
            raise QueryError("deadline", f"The query took more than {self._limits.query_seconds:g} seconds.") from None
        finally:
            self.queued -= 1

    async def _fetch_rendering_if_needed(self, request: PageRequest, job: Job) -> QueryOutcome:
        template = job.page_type, url_template(request.url)
        if self._choice.renders_first(template):
            return await self._fetch(replace(request, render=True), job)
        plain = await self._fetch(request, job)
        if not (plain.answer and self._choice.worth_rendering(template, plain.reply.page, plain.answer.shows_item)):
            return plain
        rendered = await self._fetch(replace(request, render=True), job)
        shows_item = bool(rendered.answer and rendered.answer.shows_item)
        self._choice.record(template, shows_item)
        return rendered if shows_item else plain

    async def _fetch(self, request: PageRequest, job: Job | None) -> QueryOutcome:
        # The domain's turn comes first, so that those who wait for one site hold nothing that others need.
        turn = self._domains.setdefault(site_of(request.url), asyncio.Semaphore(self._limits.downloads_per_domain))
        async with AsyncExitStack() as stack:
            async with turn:
                await stack.enter_async_context(self._pages)
                reply = await self._download(request)
            return await self._read(reply, job)

    async def _download(self, request: PageRequest) -> Reply:
        """Make one attempt, since the clients of both protocols retry by themselves."""
        try:
            with self.metrics.seconds.labels("render" if request.render else "download").time():
                return await self._downloader.send(request)
        except DownloadError as error:
            advice = " Start the server with --allow-private for those." if error.cause == "private" else ""
            raise QueryError(error.cause, f"{error}{advice}") from error

    async def _read(self, reply: Reply, job: Job | None) -> QueryOutcome:
        if job is None or reply.status >= 300:
            return QueryOutcome(reply, None)
        with self.metrics.seconds.labels("extraction").time():
            return QueryOutcome(reply, await self._workers.extract(job, reply.page))


async def _version(page_type: str) -> int | None:
    """Look the champion up for each query, so that a promotion needs no restart."""
    if page_type in PAGE_TYPES or page_type == RECORDS:
        return None
    known = await asyncio.to_thread(page_types)
    if page_type not in known:
        raise QueryError("page_type", str(unknown("page type", page_type[:100], known)))
    return known[page_type]


def _page_type_label(job: Job | None) -> str:
    if job is None:
        return "none"
    return job.page_type if job.page_type in PAGE_TYPES else "other"


def _outcome_label(outcome: QueryOutcome) -> str:
    if outcome.answer:
        return "item" if outcome.answer.shows_item else "no_item"
    return "relayed" if outcome.reply.status < 300 else f"http_{outcome.reply.status // 100}xx"
