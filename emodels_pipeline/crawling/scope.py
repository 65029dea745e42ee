"""Which URLs a crawl may ask for."""

import re
from collections.abc import Sequence

from emodels_pipeline.config.settings import TargetSettings
from emodels_pipeline.crawling.urls import address_of, clean_url, without_paging
from emodels_pipeline.errors import UsageError
from emodels_pipeline.sources import Failure
from emodels_pipeline.sources.inputs import read_urls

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


def may_give_item(target: TargetSettings, url: str) -> bool:
    """If there is an `include`, only URLs that match it give items."""
    return (not target.include or _matches(target.include, url)) and not _matches(target.exclude, url)


def watched_urls(target: TargetSettings) -> list[str]:
    """Read a file of URLs. A fault in it stops the crawl, which would otherwise take the lost pages for removed."""
    urls = []
    for entry in read_urls([str(target.urls)]):
        if isinstance(entry, Failure):
            raise UsageError(entry.message)
        if (url := clean_url(entry)) is None:
            raise UsageError(f"{target.urls}: {entry[:200]!r} is not a URL. It must start with http:// or https://.")
        urls.append(url)
    if not urls:
        raise UsageError(f"{target.urls} lists no URLs. Write one on each line.")
    return [url for url in urls if may_give_item(target, url)]


class CrawlScope:
    """The host that a target's URL has led to, at `start`, and for a category the part of it that lies under that."""

    def __init__(self, target: TargetSettings, start: str) -> None:
        self._target = target
        self.origin, steps, parameters = without_paging(start)
        # A home page may redirect to one that looks like a category.
        is_category = target.scope == "category" and not without_paging(clean_url(str(target.url)) or start).is_home
        self._steps = _stems(steps) if is_category else ()
        self._parameters = frozenset(parameters if is_category else ())
        self.is_whole_host = not (self._steps or self._parameters)

    def allows(self, url: str) -> bool:
        return not (_ACTION.search(url) or _NOT_A_PAGE.fullmatch(url) or _matches(self._target.exclude, url))

    def may_list(self, url: str) -> bool:
        """Tell whether a URL from a sitemap is wanted. Nothing but its address says which category it is in."""
        return self.allows(url) and self.contains(url) and may_give_item(self._target, url)

    def contains(self, url: str) -> bool:
        """Tell whether a page belongs to the category. One outside may be an item of it, but leads no further."""
        _, steps, parameters = address_of(url)
        return _stems(steps[: len(self._steps)]) == self._steps and self._parameters.issubset(parameters)


def _matches(patterns: Sequence[str], url: str) -> bool:
    return any(re.search(pattern, url) for pattern in patterns)


def _stems(steps: Sequence[str]) -> tuple[str, ...]:
    """`/mugs.html` has `/mugs/tall.html` under it."""
    return tuple(re.sub(r"\.html?$", "", step) for step in steps)
