"""The pages that a crawl lost, by cause. Scrapy's own stats count attempts, and miss whatever an errback handles."""

import traceback
from collections import Counter
from pathlib import Path

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.spidermiddlewares.httperror import HttpError, HttpErrorMiddleware
from twisted.python.failure import Failure

from emodels_pipeline.spiders.headers import CrawlerPart

# Most sites have a dead or private link, so such answers fail a crawl only past this share of its responses.
_TOLERATED_SHARE = 0.1
_TOLERATED = {f"HTTP status {status}" for status in range(400, 500) if status not in (408, 429)}
_CAUSES_SHOWN = 5
_MESSAGE_LENGTH = 200


class LossCounter(CrawlerPart):
    """A downloader middleware. It must stand next to the engine, to see only what no retry has saved.

    It adds to the stats how many pages were `lost`, their `causes`, how many of them count as `failed`, and the
    `landing` of most redirects, such as a login page.
    """

    def __init__(self, crawler: Crawler) -> None:
        self._stats, self._statuses = crawler.stats, HttpErrorMiddleware.from_crawler(crawler)
        self._causes, self._landings = Counter[str](), Counter[str]()
        self._first_causes: dict[object, str] = {}
        crawler.signals.connect(self._count_error, signals.spider_error)
        crawler.signals.connect(self._count_error, signals.item_error)
        crawler.signals.connect(self._count_redirect, signals.request_scheduled)
        crawler.signals.connect(self._count_duplicate, signals.request_dropped)
        crawler.signals.connect(self._report, signals.spider_closed)

    def process_response(self, request: Request, response: Response) -> Response:
        if response.status >= 300 and not request.url.endswith("/robots.txt"):
            try:
                self._statuses.process_spider_input(response.replace(request=request))
            except HttpError:
                self._causes[f"HTTP status {response.status}"] += 1
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        if not (isinstance(exception, IgnoreRequest) or request.url.endswith("/robots.txt")):
            self._causes[type(exception).__name__] += 1

    def _count_error(self, failure: Failure, response: Response | Failure | None) -> None:
        """Count a line's errors together, whatever value each one quotes."""
        # What an errback raises is about a page that was counted already.
        if (error := failure.value) and not isinstance(response, Failure):
            self._causes[self._first_causes.setdefault((type(error), _place_of(error)), describe_error(error))] += 1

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
        self._causes[self._first_causes.setdefault("loop", f"a loop of redirects, as at {request.url}")] += 1

    def _report(self) -> None:
        shown = self._causes.most_common(_CAUSES_SHOWN)
        shown.append(("other causes", self._causes.total() - sum(count for _, count in shown)))
        report = {
            "lost": self._causes.total(),
            "causes": "; ".join(f"{count:,} with {cause}" for cause, count in shown if count),
            "failed": failed_pages(self._causes, self._stats.get_value("response_received_count", 0)),
            "landing": "".join(f"{url}: {count:,}" for url, count in self._landings.most_common(1)),
        }
        self._stats.get_stats().update({f"emodels/{name}": value for name, value in report.items()})


def failed_pages(causes: Counter[str], responses: int) -> int:
    """Count the lost pages, but for a few dead links."""
    dead = sum(causes[cause] for cause in _TOLERATED)
    return causes.total() - (dead if dead <= max(1, _TOLERATED_SHARE * responses) else 0)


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
