"""Which URLs a crawl may ask for."""

import re
from collections.abc import Sequence

from emodels_pipeline.crawling.urls import address_of, without_paging

# Following such a link does something.
_ACTION = re.compile(
    r"[/?&=](?:add[-_]?to[-_]?(?:cart|basket|bag|wishlist|compare)|(?:cart|basket|wishlist)/(?:add|remove)"
    r"|(?:log|sign)[-_]?(?:out|off)|buy_now|unsubscribe)(?:$|[/?&=.])"
    r"|/(?:cart|basket|checkout|wishlist)(?:\.\w+|/)?\?"
    r"|[?&](?:action|act|do|task|cmd)=\w*?(?:add|remove|delete|clear|notify|buy|subscribe|vote|switch|change)"
    r"|/(?:set|switch|change)[-_]?(?:currency|lang|locale)|/(?:currency|language|locale)/(?:set|switch|change)",
    re.IGNORECASE,
)
_NOT_A_PAGE = re.compile(
    r"\w+://[^/]*/[^?]*\.(?:jpe?g|png|gif|webp|avif|svg|ico|bmp|tiff?|mp[34]|m4[av]|mov|avi|webm|wav|ogg|pdf"
    r"|docx?|xlsx?|pptx?|csv|zip|gz|tar|rar|7z|exe|dmg|apk|iso|css|json|xml|rss|woff2?)(?:\?.*)?",
    re.IGNORECASE,
)


class Patterns:
    """A URL that matches `exclude` is never asked for. If there is an `include`, only URLs that match it give items."""

    def __init__(self, include: Sequence[str] = (), exclude: Sequence[str] = ()) -> None:
        self._include = [re.compile(pattern) for pattern in include]
        self._exclude = [re.compile(pattern) for pattern in exclude]

    def excludes(self, url: str) -> bool:
        return any(pattern.search(url) for pattern in self._exclude)

    def wants_item(self, url: str) -> bool:
        return (not self._include or any(pattern.search(url) for pattern in self._include)) and not self.excludes(url)


class CrawlScope:
    """The host of `start` and, for a category, the part of it that lies under `start`."""

    def __init__(self, start: str, is_category: bool, patterns: Patterns) -> None:
        self.origin, steps, parameters = without_paging(start)
        self.patterns = patterns
        self._steps = _stems(steps) if is_category else ()
        self._parameters = frozenset(parameters if is_category else ())

    @property
    def is_whole_host(self) -> bool:
        return not (self._steps or self._parameters)

    def allows(self, url: str) -> bool:
        return not (_ACTION.search(url) or _NOT_A_PAGE.fullmatch(url) or self.patterns.excludes(url))

    def may_list(self, url: str) -> bool:
        """Tell whether a URL from a sitemap is wanted. Nothing but its address says which category it is in."""
        return self.allows(url) and self.contains(url) and self.patterns.wants_item(url)

    def contains(self, url: str) -> bool:
        """Tell whether a page belongs to the category. One outside may be an item of it, but leads no further."""
        if self.is_whole_host:
            return True
        _, steps, parameters = address_of(url)
        return _stems(steps[: len(self._steps)]) == self._steps and self._parameters.issubset(parameters)


def _stems(steps: Sequence[str]) -> tuple[str, ...]:
    """`/mugs.html` has `/mugs/tall.html` under it."""
    return tuple(re.sub(r"\.html?$", "", step) for step in steps)
