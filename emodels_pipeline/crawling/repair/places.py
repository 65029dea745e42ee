"""Where a page has a value: in which elements' text or attributes, and after which caption."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import NamedTuple
from urllib.parse import urljoin

from lxml.etree import XPathError
from lxml.html import HtmlElement
from w3lib.url import safe_url_string

from emodels_pipeline.crawling.repair.comparison import Snapshot
from emodels_pipeline.document.align import find
from emodels_pipeline.document.structured import plain_text
from emodels_pipeline.scrapyutils.opinion import value_key, without_caption
from emodels_pipeline.store.labelling.values import page_key

_MAX_PLACES = 8
_HIDDEN = "//*[self::title or self::script or @*[name() != 'class' and name() != 'id']]"


class Holder(NamedTuple):
    """An element that has a value: in an `attribute`, or else in its text. A `cost` marks a poor place for it."""

    element: HtmlElement
    attribute: str
    cost: float


@lru_cache(maxsize=512)
def holders(page: Snapshot, value: str, root: HtmlElement) -> list[Holder]:
    """Return the elements under `root`, which is Scrapy's parse of the page, that have a value."""
    table, shown = page.document.table, []
    aside = table.within(table.marked("furniture", "breadcrumbs", "hidden", "aside"))
    for start, end in find(page.document, without_caption(plain_text(value)))[:_MAX_PLACES]:
        (row,) = table.holders(table.nodes_at([start]), table.nodes_at([end - 1]))
        with suppress(XPathError):
            shown += [Holder(element, "", 0.6 * aside[row]) for element in root.xpath(table.xpath(row))]
    found = (holder for element in root.xpath(_HIDDEN) for holder in _hidden(element, value, page.url))
    return [*shown, *islice(found, _MAX_PLACES)]


def _hidden(element: HtmlElement, value: str, url: str) -> Iterator[Holder]:
    if element.tag in ("title", "script") and value in (element.text or ""):
        yield Holder(element, "", 1.5)
    is_address = "/" in value and " " not in value
    for name, text in element.items():
        if name in ("class", "style") or not 0 < len(text) < 2 * len(value) + 100 or not re.fullmatch(r"[\w-]+", name):
            continue
        with suppress(ValueError):
            is_link = is_address and page_key(safe_url_string(urljoin(url, text.strip()))) == page_key(value)
            if is_link or text == value or (name not in ("href", "src") and value_key(text) == value_key(value)):
                yield Holder(element, name, 0)


def captions(page: Snapshot, value: str) -> set[str]:
    """Return the few words that stand before each of a value's places, without their colon."""
    text, places = page.document.text, find(page.document, without_caption(plain_text(value)))[:_MAX_PLACES]
    matches = (
        re.search(r"([^\W\d_][^\d\n:|]{1,29}?)[\s:#$€£]*\Z", text[max(start - 40, 0) : start]) for start, _ in places
    )
    return {match[1] for match in matches if match}
