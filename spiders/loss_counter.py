"""Counting, in a spider's own process, the pages that it loses and the places that it is redirected to."""

import traceback
from collections import Counter
from pathlib import Path
from typing import Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.spidermiddlewares.httperror import HttpError, HttpErrorMiddleware
from twisted.python.failure import Failure

from emodels_pipeline.spiders.losses import LOST, REDIRECTED, STATUS

_MESSAGE_LENGTH = 200


class LossCounter:
    """A downloader middleware. It must stand next to the engine, to see only what no retry has saved."""

    def __init__(self, crawler: Crawler) -> None:
        self._stats = crawler.stats
        self._statuses = HttpErrorMiddleware.from_crawler(crawler)
        self._causes: dict[tuple[type, str], str] = {}
        self._landings: Counter[str] = Counter()
        crawler.signals.connect(self._count_error, signals.spider_error)
        crawler.signals.connect(self._count_error, signals.item_error)
        crawler.signals.connect(self._count_redirect, signals.request_scheduled)
        crawler.signals.connect(self._count_duplicate, signals.request_dropped)
        crawler.signals.connect(self._note_landing, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_response(self, request: Request, response: Response) -> Response:
        if response.status >= 300 and not _is_robots(request):
            try:
                self._statuses.process_spider_input(response.replace(request=request))
            except HttpError:
                self._count(f"{STATUS}{response.status}")
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        if not (isinstance(exception, IgnoreRequest) or _is_robots(request)):
            self._count(type(exception).__name__)

    def _count_error(self, failure: Failure, response: Response | Failure | None) -> None:
        """Count a line's errors together, whatever value each one quotes."""
        error = failure.value
        # What an errback raises is about a page that was counted already.
        if error and not isinstance(response, Failure):
            self._count(self._causes.setdefault((type(error), _place_of(error)), describe_error(error)))

    def _count_redirect(self, request: Request) -> None:
        """A loop ends with no error: at the last redirect that is allowed, or at one that is dropped as a duplicate."""
        if earlier := [url.partition("?")[0] for url in request.meta.get("redirect_urls", ())]:
            self._landings[landing := request.url.partition("?")[0]] += 1
            if landing in earlier and request.meta.get("redirect_ttl") == 0:
                self._count_loop(request)

    def _count_duplicate(self, request: Request) -> None:
        if request.url in request.meta.get("redirect_urls", ()):
            self._count_loop(request)

    def _count_loop(self, request: Request) -> None:
        self._count(self._causes.setdefault((Request, ""), f"a loop of redirects, as at {request.url}"))

    def _note_landing(self) -> None:
        for url, count in self._landings.most_common(1):
            self._stats.set_value(f"{REDIRECTED}{url}", count)

    def _count(self, cause: str) -> None:
        self._stats.inc_value(f"{LOST}{cause}")


def describe_error(error: BaseException) -> str:
    message = " ".join(str(error).split())[:_MESSAGE_LENGTH]
    return f"{type(error).__name__}: {message}".removesuffix(": ") + _place_of(error)


def _place_of(error: BaseException) -> str:
    """Name the last line of the user's project that an error passed through, if there is one."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        if path.is_relative_to(Path.cwd()) and {"site-packages", "emodels_pipeline"}.isdisjoint(path.parts):
            return f" ({path.relative_to(Path.cwd())}, line {frame.lineno})"
    return ""


def _is_robots(request: Request) -> bool:
    return request.url.endswith("/robots.txt")
