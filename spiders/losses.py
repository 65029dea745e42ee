"""The pages that a crawl lost, by cause. Scrapy's own stats count attempts, and miss whatever an errback handles."""

import traceback
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.spidermiddlewares.httperror import HttpError, HttpErrorMiddleware
from twisted.python.failure import Failure

_LOST = "emodels/lost/"
_STATUS = "HTTP status "
# Most sites have a dead or private link, so such answers fail a crawl only past this share of its responses.
_TOLERATED_SHARE = 0.1
_TOLERATED = {f"{_STATUS}{status}" for status in range(400, 500) if status not in (408, 429)}
_CAUSES_SHOWN = 5
_MESSAGE_LENGTH = 200


@dataclass(frozen=True)
class Losses:
    causes: Counter[str]
    responses: int

    @classmethod
    def of(cls, stats: Mapping[str, Any]) -> Self:
        causes = {key.removeprefix(_LOST): count for key, count in stats.items() if key.startswith(_LOST)}
        return cls(Counter(causes), stats.get("response_received_count", 0))

    @property
    def failed(self) -> int:
        """How many pages were lost, not counting a few dead links."""
        dead = sum(count for cause, count in self.causes.items() if cause in _TOLERATED)
        are_few = dead <= max(1, _TOLERATED_SHARE * self.responses)
        return self.causes.total() - (dead if are_few else 0)

    def __str__(self) -> str:
        commonest = self.causes.most_common(_CAUSES_SHOWN)
        others = self.causes.total() - sum(count for _, count in commonest)
        return "; ".join(f"{count:,} with {cause}" for cause, count in [*commonest, ("other causes", others)] if count)


class LossCounter:
    """A downloader middleware. It must stand next to the engine, to see only what no retry has saved."""

    def __init__(self, crawler: Crawler) -> None:
        self._stats = crawler.stats
        self._statuses = HttpErrorMiddleware.from_crawler(crawler)
        self._causes: dict[tuple[type, str], str] = {}
        crawler.signals.connect(self._count_error, signals.spider_error)
        crawler.signals.connect(self._count_error, signals.item_error)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_response(self, request: Request, response: Response) -> Response:
        if response.status >= 300 and not _is_robots(request):
            try:
                self._statuses.process_spider_input(response.replace(request=request))
            except HttpError:
                self._count(f"{_STATUS}{response.status}")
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

    def _count(self, cause: str) -> None:
        self._stats.inc_value(f"{_LOST}{cause}")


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
