"""The spider of a site that has none. It only downloads: the process that started it says what, and reads the pages.

Reading a page can take longer than fetching it, and in Scrapy's own process that would stall the other downloads.
"""

import asyncio
import json
import socket
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from scrapy import Request, exceptions
from scrapy.http import HtmlResponse, Response

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.document.document import MAX_PAGE_BYTES
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.sources import messages
from emodels_pipeline.sources.fetch import Downloader
from emodels_pipeline.sources.messages import DownloadError, Reply
from emodels_pipeline.spiders.polite import Forbidden, PoliteSpider, RobotsUnreadable, Throttled
from emodels_pipeline.spiders.runner import Crawl

FORBIDDEN = "Forbidden by robots.txt"
OFF_SITE = "it redirects to another site"

_CAUSES: dict[type[BaseException], str] = {
    exceptions.CannotResolveHostError: "its host's name is unknown",
    exceptions.DownloadConnectionRefusedError: "no connection can be made",
    exceptions.DownloadCancelledError: "it is larger than the limit",
    exceptions.ResponseDataLossError: "the answer is cut short or damaged",
}
_CAUSE_LENGTH = 120


class Answer(NamedTuple):
    """A reply, or else the `fault`. With it comes what the robots.txt of its host says, if that was asked for."""

    reply: Reply | None = None
    fault: str = ""
    is_html: bool = False
    sitemaps: tuple[str, ...] = ()
    crawl_delay: float = 0.0


class Fetcher:
    """Hands URLs to the spider, which downloads them while the caller goes on."""

    def __init__(self, crawl: Crawl, channel: socket.socket) -> None:
        self._crawl, self._channel = crawl, channel
        self._answers = channel.makefile("rb", 2**20)
        self._tickets = count()
        self._arrived: dict[int, Answer] = {}

    def ask(
        self,
        url: str,
        headers: Mapping[str, str] = {},
        *,
        render: bool = False,
        with_robots: bool = False,
        max_bytes: int = MAX_PAGE_BYTES,
    ) -> int:
        """Start a download, and return the ticket for its answer."""
        ticket = next(self._tickets)
        order = [ticket, url, dict(headers), render, with_robots, max_bytes]
        # If the spider is dead, waiting for the answer says why.
        with suppress(ConnectionError):
            self._channel.sendall(json.dumps(order).encode() + b"\n")
        return ticket

    def answer(self, ticket: int) -> Answer:
        while ticket not in self._arrived:
            try:
                number, head, size, *rest = json.loads(self._answers.readline())
                if len(body := self._answers.read(size)) < size:
                    raise ConnectionError
            except (ConnectionError, ValueError) as error:
                self._crawl.wait()
                raise EmodelsError("The spider has ended before the crawl. Run it again to resume.") from error
            self._arrived[number] = Answer(head and Reply(**head, body=body), *rest)
        return self._arrived.pop(ticket)

    def finish(self) -> int:
        """Let the spider end, and return how many requests it has sent, retries and robots.txt among them."""
        self._channel.shutdown(socket.SHUT_RDWR)
        return int(self._crawl.wait().get("downloader/request_count", 0))

    def close(self) -> None:
        self._answers.close()


@contextmanager
def fetching(
    fetch: FetchSettings, site: str | None, log: Path | None = None, *, render: bool = False
) -> Iterator[Fetcher]:
    """Start the spider. If a `site` is given, it follows no redirect to another."""
    if render:
        asyncio.run(_try_browser(fetch))
    ours, theirs = socket.socketpair()
    arguments = {"channel": theirs.fileno(), "site": site, "fetch": fetch.model_dump(mode="json")}
    spider = f"{__name__}.{TargetSpider.__name__}"
    with ours, theirs, Crawl(spider, arguments, fetch, log=log, pass_fds=[theirs.fileno()]) as crawl:
        theirs.close()
        fetcher = Fetcher(crawl, ours)
        try:
            yield fetcher
        finally:
            fetcher.close()


async def _try_browser(fetch: FetchSettings) -> None:
    """A browser that is missing is the user's to mend, and no failure of each page."""
    async with Downloader(fetch) as downloader:
        await downloader.browser.start()


class TargetSpider(PoliteSpider):
    """Reads an order from each line of `channel`, and writes back a line and a body for each."""

    name = "emodels_target"

    def __init__(self, channel: int, site: str | None, fetch: dict[str, Any]) -> None:
        super().__init__()
        self.allowed_domains = [site] if site else []
        self._channel = socket.socket(fileno=channel)
        self._fetch = FetchSettings.model_validate(fetch)
        self._downloader = Downloader(self._fetch)

    async def start(self) -> AsyncIterator[Request]:
        orders, answers = await asyncio.open_connection(sock=self._channel, limit=2**20)
        tasks: set[asyncio.Task[None]] = set()
        async with self._downloader:
            with suppress(ConnectionError):
                async for line in orders:
                    tasks.add(task := asyncio.create_task(self._serve(answers, *json.loads(line))))
                    task.add_done_callback(tasks.discard)
        if tasks:
            raise exceptions.CloseSpider("closespider_stopped")
        return
        yield

    async def _serve(
        self,
        answers: asyncio.StreamWriter,
        ticket: int,
        url: str,
        headers: dict[str, str],
        render: bool,
        with_robots: bool,
        max_bytes: int,
    ) -> None:
        meta = {"download_maxsize": max_bytes, **({"downloader": self._render} if render else {})}
        try:
            response = await self.download(Request(url, headers=headers, meta=meta))
            answer = Answer(_reply_of(response), is_html=isinstance(response, HtmlResponse))
            if with_robots:
                rules = await self.robots(response.url)
                answer = answer._replace(
                    sitemaps=tuple(rules.sitemaps), crawl_delay=rules.crawl_delay(self.robot_name) or 0
                )
        except Exception as error:  # Each middleware and protocol has errors of its own.
            answer = Answer(fault=self._explain(error))
        head = answer.reply and {name: getattr(answer.reply, name) for name in ("url", "status", "headers", "has_more")}
        body = answer.reply.body if answer.reply else b""
        answers.write(json.dumps([ticket, head, len(body), *answer[1:]]).encode() + b"\n" + body)

    async def _render(self, request: Request) -> Response:
        reply = await self._downloader.send(messages.Request(request.url, render=True))
        headers = [(name, value) for name, value in reply.headers if name.lower() != "content-encoding"]
        return HtmlResponse(reply.url, reply.status, headers, reply.body, flags=["has_more"] * reply.has_more)

    def _explain(self, error: BaseException) -> str:
        """Name a cause in words that are the same for every page that has it."""
        if isinstance(error, RobotsUnreadable) and error.__cause__:
            return f"{error}: {self._explain(error.__cause__)}"
        if isinstance(error, Forbidden | RobotsUnreadable | Throttled):
            return str(error)
        if isinstance(error, exceptions.IgnoreRequest):
            return "it redirects in a circle" if "redirections" in str(error) else OFF_SITE
        if isinstance(error, exceptions.DownloadTimeoutError):
            return f"it took longer than {self._fetch.timeout:g} seconds"
        if isinstance(error, DownloadError):
            return error.explanation
        return _CAUSES.get(type(error)) or f"{type(error).__name__}: {error}"[:_CAUSE_LENGTH]


def _reply_of(response: Response) -> Reply:
    headers = response.headers.items()
    pairs = [(name.decode("latin-1"), b", ".join(values).decode("latin-1")) for name, values in headers]
    return Reply(response.url, response.status, pairs, response.body, has_more="has_more" in response.flags)
