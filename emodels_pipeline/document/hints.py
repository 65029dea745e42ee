"""What an element's own attributes say of it."""

import re
from functools import lru_cache

from lxml.html import HtmlElement

_NAME_WORD = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])")
_NAMING_ATTRIBUTES = frozenset({"class", "id", "itemprop", "data-testid", "data-test", "data-qa"})
_HIDING_CLASSES = frozenset({"hidden", "hide", "d-none", "is-hidden", "u-hidden", "ng-hide"})
_SHOWN_ON_SOME_SCREENS = re.compile(r":(?:block|flex|grid|inline)|\bd-(?:sm|md|lg|xl)-")
# React streams a page's parts in hidden elements, which its script then puts in their places.
_STREAMED = re.compile(r"S:[0-9a-f]+")
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)


def name_words(name: str) -> list[str]:
    """Split an identifier, such as a class or `datePublished`, into lower-case words."""
    return [word.lower() for word in _NAME_WORD.findall(name)]


@lru_cache(maxsize=8192)
def _split(names: str) -> str:
    return " ".join(name_words(names))


def hints(element: HtmlElement) -> str:
    """Return the words in an element's classes and ids: `salePrice` and `sale-price` both give `sale price`."""
    return _split(" ".join([value[:500] for name, value in element.items() if name in _NAMING_ATTRIBUTES]))


def is_hidden(element: HtmlElement) -> bool:
    for name, value in element.items():
        if name == "hidden" and not _STREAMED.fullmatch(element.get("id", "")):
            return True
        if name == "style" and _HIDING_STYLE.search(value):
            return True
        if (
            name == "class"
            and not _HIDING_CLASSES.isdisjoint(value.split())
            and not _SHOWN_ON_SOME_SCREENS.search(value)
        ):
            return True
    return element.tag in ("template", "noscript", "option", "svg")
