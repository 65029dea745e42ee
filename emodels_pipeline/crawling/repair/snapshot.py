"""A sampled page and what a callback gave for it: where it has a value, what it links to, and how it is built."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from html import unescape
from itertools import islice
from typing import NamedTuple

from lxml.html import HtmlElement
from w3lib.url import safe_url_string

from emodels_pipeline.document.align import find
from emodels_pipeline.document.structured import plain_text
from emodels_pipeline.document.urls import linked_url
from emodels_pipeline.scrapyutils.opinion import product_reader, value_key, without_caption
from emodels_pipeline.store.labelling.values import page_key
from emodels_pipeline.store.spider_history import Row, SampledPage

LINKS = "links to "

_MAX_PLACES = 8
_HIDDEN = "//*[self::title or self::script or @*[name() != 'class' and name() != 'id']]"
_CAPTION = re.compile(r"([^\W\d_][^\d\n:|'\"\\()]{1,29}?)(\s*:)?[\s#$€£]*\Z")


class Holder(NamedTuple):
    """An element that has a value: in an `attribute`, or else in its text. A `cost` marks a poor place for it."""

    element: HtmlElement
    attribute: str = ""
    cost: float = 0
    caption: str = ""
    has_colon: bool = False


class Snapshot:
    """Its `columns` are the values of each field, and the links to each callback."""

    def __init__(self, sampled: SampledPage) -> None:
        self.url, self.document, self.items, self.error = sampled.url, sampled.document, sampled.items, sampled.error
        self.columns: Row = {name: sampled.values(name) for name in {name for row in self.items for name in row}}
        self.columns |= {LINKS + callback: urls for callback, urls in sampled.links.items()}
        self.shown, self.holders = cache(self._shown), cache(self._holders)

    def values(self, column: str) -> list[str]:
        return self.columns.get(column, [])

    def _shown(self, value: str, *, struck: bool = False) -> list[Holder]:
        """Return the places where a reader sees a value. Where it is `struck` out, it is no longer true."""
        table, holders = self.document.table, []
        is_aside = table.within(table.marked("furniture", "breadcrumbs", "hidden", "aside"))
        is_struck = table.within(table.marked("struck"))
        for start, end in find(self.document, without_caption(plain_text(value)))[:_MAX_PLACES]:
            (row,) = table.holders(table.nodes_at([start]), table.nodes_at([end - 1]))
            match = _CAPTION.search(self.document.text[max(start - 40, 0) : start])
            caption, colon = match.groups() if match else ("", None)
            if struck or not is_struck[row]:
                holders.append(Holder(table.elements[row], "", 0.6 * is_aside[row], caption, bool(colon)))
        return holders

    def _holders(self, value: str) -> list[Holder]:
        hidden = (holder for element in self.document.tree.xpath(_HIDDEN) for holder in self._hidden(element, value))
        return [*self.shown(value, struck=True), *islice(hidden, _MAX_PLACES)]

    def _hidden(self, element: HtmlElement, value: str) -> Iterator[Holder]:
        if element.tag in ("title", "script") and value in (element.text or ""):
            yield Holder(element, cost=1.5)
        is_address = "/" in value and " " not in value
        for name, text in element.items():
            if (
                name not in ("class", "style")
                and 0 < len(text) < 2 * len(value) + 100
                and re.fullmatch(r"[\w-]+", name)
            ):
                is_link = is_address and self.link_key(text) == self.link_key(value)
                if is_link or text == value or (name not in ("href", "src") and value_key(text) == value_key(value)):
                    yield Holder(element, name)

    def mentions(self, value: str) -> bool:
        """Tell whether a value is anywhere in the source, as a picture's address is, if only without its host."""
        spelled = value if " " in value else value.partition("://")[2].partition("/")[2] or value
        return bool(self.shown(value)) or (len(value) > 3 and spelled in self._source)

    @cached_property
    def _source(self) -> str:
        return unescape(self.document.page.decode())

    def captions(self, value: str) -> set[str]:
        return {holder.caption for holder in self.shown(value) if holder.caption}

    def surroundings(self, value: str) -> set[tuple[str, str]]:
        """Describe each place of a value by the elements around it and by its caption, as on the site's other pages."""
        found = set()
        for holder in self.shown(value, struck=True):
            line = [holder.element, *islice(holder.element.iterancestors(), 3)]
            path = " ".join(f"{element.tag!s}.{element.get('class')}" for element in line)
            found.add((re.sub(r"\d", "", path), holder.caption if holder.has_colon else ""))
        return found

    def link_key(self, link: str) -> str:
        """Return what the spellings of one address share. One that is still relative to this page is made whole."""
        with suppress(ValueError):
            link = safe_url_string(linked_url(self.document, link) or "")
        return page_key(link)

    @cached_property
    def anchors(self) -> dict[str, set[str]]:
        """The texts of the links to each address."""
        texts: dict[str, set[str]] = {}
        for link in self.document.tree.xpath("//a[@href][not(starts-with(@href, '#'))]"):
            if key := self.link_key(link.get("href")):
                texts.setdefault(key, set()).update(filter(None, [" ".join(link.text_content().split())]))
        return texts

    @cached_property
    def markup(self) -> set[tuple[object, ...]]:
        """All that a selector can test of each element, but for its text and its place among its siblings."""
        return {
            (parent.tag, child.tag, *(re.sub(r"\d+", "", child.get(name, "")) for name in ("class", "id", "rel")))
            for parent in self.document.tree.iter("*")
            for child in parent.iterchildren("*")
        }

    @cached_property
    def names(self) -> set[str]:
        """What the page may be known by once its URL has changed."""
        return {self.document.tree.xpath(f"normalize-space(//{tag})") for tag in ("title", "h1")} - {""}

    @cached_property
    def is_sold_out(self) -> bool:
        offers = product_reader().extract(self.document).item.get("offers") or [{}]
        return bool(offers[0].get("availability") == "OutOfStock")
