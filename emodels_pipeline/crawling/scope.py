"""Which URLs a crawl may ask for: those of its host, category and language, that change nothing on the site."""

import re
from collections.abc import Sequence

from emodels_pipeline.config.settings import TargetSettings
from emodels_pipeline.crawling.links import link_url
from emodels_pipeline.crawling.urls import address_of, clean_url, name_of, without_paging
from emodels_pipeline.document import Document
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
_CODE = r"([a-z]{2})(?:[-_][a-z]{2,4})?"
_PARAMETER = "lang|language|lng|locale|hl"
_MARKER = re.compile(rf"(?:(?:{_PARAMETER})=)?{_CODE}", re.IGNORECASE)
_SWITCH = re.compile(rf"(?:set_?)?(?:{_PARAMETER}|currency|curr?)(?:_?(?:code|id))?=[\w-]{{1,7}}", re.IGNORECASE)
_MARKED_STEPS = 2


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

    def __init__(self, target: TargetSettings, start: str, language: "LanguageFilter") -> None:
        self._target, self._language = target, language
        self.origin, steps, parameters = without_paging(start)
        # A home page may redirect to one that looks like a category.
        is_category = target.scope == "category" and not without_paging(clean_url(str(target.url)) or start).is_home
        self._steps = _stems(steps) if is_category else ()
        self._parameters = frozenset(parameters if is_category else ())
        self.is_whole_host = not (self._steps or self._parameters)

    def allows(self, url: str, page_url: str) -> bool:
        """Tell whether a link on a page may be followed."""
        is_unwanted = _ACTION.search(url) or _NOT_A_PAGE.fullmatch(url) or _matches(self._target.exclude, url)
        return not (is_unwanted or self._language.excludes(url) or _is_switch(url, page_url))

    def may_list(self, url: str) -> bool:
        """Tell whether a URL from a sitemap is wanted. Nothing but its address says which category it is in."""
        return self.allows(url, url) and self.contains(url) and may_give_item(self._target, url)

    def contains(self, url: str) -> bool:
        """Tell whether a page belongs to the category. One outside may be an item of it, but leads no further."""
        _, steps, parameters = address_of(url)
        return _stems(steps[: len(self._steps)]) == self._steps and self._parameters.issubset(parameters)


class LanguageFilter:
    """A marker is a step or a parameter that names a language, such as `/de/`. Those of other languages are learned.

    A page that only declares another language is kept, unless one was `asked` for: many themes declare a wrong one.
    """

    def __init__(self, asked: str | None) -> None:
        self._is_asked = asked is not None
        self.wanted = _primary(asked or "")
        self._own: dict[object, str] = {}
        self._foreign: set[tuple[object, str]] = set()

    def start_at(self, document: Document) -> None:
        markers = _markers(document.url)
        self.wanted = self.wanted or _declared(document)
        self._own = {place: code for place, code in markers.items() if _primary(code) == self.wanted}

    def translation(self, document: Document) -> str | None:
        """Return where the start page is in the language that was asked for, if it is in another."""
        if self.wanted in ("", "all", declared := _declared(document)):
            return None
        linked = filter(None, (link_url(document, link) for link in document.tree.iter("a")))
        marked = (url for url in linked if self.wanted in map(_primary, _markers(url).values()))
        own = [code for code in _markers(document.url).values() if _primary(code) == declared]
        guesses = [re.sub(rf"(?i)(?<=[/=]){code}(?=$|[/?&])", self.wanted, document.url, count=1) for code in own]
        return _alternates(document).get(self.wanted) or min(marked, key=len, default=None) or next(iter(guesses), None)

    def excludes(self, url: str) -> bool:
        markers = _markers(url).items()
        return any(self._own.get(place, code) != code or (place, code) in self._foreign for place, code in markers)

    def is_foreign(self, document: Document) -> bool:
        if self.wanted in ("", "all"):
            return False
        declared = _declared(document)
        if declared in ("", self.wanted):
            return False
        markers = {marker for marker in _markers(document.url).items() if _primary(marker[1]) == declared}
        self._foreign |= markers
        lacks_marker = bool(self._own) and self._own.keys().isdisjoint(_markers(document.url))
        return bool(markers) or lacks_marker or self._is_asked or self.wanted in _alternates(document)


def _is_switch(url: str, page_url: str) -> bool:
    """Tell whether a link leads to the same page, or the home page, in a language or currency that may then stick."""
    if "?" not in url:
        return False
    link, page = without_paging(url), without_paging(page_url)
    switches = {pair for pair in link.parameters if _SWITCH.fullmatch(pair)} - set(page.parameters)
    names = set(map(name_of, switches))
    rest = {pair for pair in link.parameters if name_of(pair) not in names}
    return bool(switches) and ((link.steps == page.steps and rest <= set(page.parameters)) or not (link.steps or rest))


def _markers(url: str) -> dict[object, str]:
    _, steps, parameters = address_of(url)
    places = [*enumerate(steps[:_MARKED_STEPS]), *((name_of(pair), pair) for pair in parameters if "=" in pair)]
    return {place: part.rpartition("=")[2].lower() for place, part in places if _MARKER.fullmatch(part)}


def _alternates(document: Document) -> dict[str, str | None]:
    links = (link for link in document.tree.iter("link", "a") if link.get("hreflang"))
    return {_primary(link.get("hreflang", "")): link_url(document, link) for link in links}


def _declared(document: Document) -> str:
    return _primary(document.tree.get("lang") or document.tree.get("xml:lang") or "")


def _primary(tag: str) -> str:
    return re.split("[-_]", tag.strip().lower())[0]


def _matches(patterns: Sequence[str], url: str) -> bool:
    return any(re.search(pattern, url) for pattern in patterns)


def _stems(steps: Sequence[str]) -> tuple[str, ...]:
    """`/mugs.html` has `/mugs/tall.html` under it."""
    return tuple(re.sub(r"\.html?$", "", step) for step in steps)
