"""Keeping a crawl to one of a site's languages, and off the links that switch a visitor's language or currency."""

import re

from emodels_pipeline.crawling.links import link_url
from emodels_pipeline.crawling.urls import address_of, name_of, without_paging
from emodels_pipeline.document import Document

EVERY_LANGUAGE = "all"

_CODE = r"([a-z]{2})(?:[-_][a-z]{2,4})?"
_PARAMETER = "lang|language|lng|locale|hl"
_MARKER = re.compile(rf"(?:(?:{_PARAMETER})=)?{_CODE}", re.IGNORECASE)
_SWITCH = re.compile(rf"(?:set_?)?(?:{_PARAMETER}|currency|curr?)(?:_?(?:code|id))?=[\w-]{{1,7}}", re.IGNORECASE)
_MARKED_STEPS = 2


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
        if self.wanted in ("", EVERY_LANGUAGE, declared := _declared(document)):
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
        if self.wanted in ("", EVERY_LANGUAGE):
            return False
        declared = _declared(document)
        if declared in ("", self.wanted):
            return False
        markers = {marker for marker in _markers(document.url).items() if _primary(marker[1]) == declared}
        self._foreign |= markers
        lacks_marker = bool(self._own) and self._own.keys().isdisjoint(_markers(document.url))
        return bool(markers) or lacks_marker or self._is_asked or self.wanted in _alternates(document)


def is_switch(url: str, page_url: str) -> bool:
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
