"""A sampled page and what a callback gave for it: where it has a value, what it links to, and how it is built."""

import re
from contextlib import suppress
from decimal import Decimal
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple

from lxml.html import HtmlElement
from w3lib.url import safe_url_string

from emodels_pipeline.document.align import find
from emodels_pipeline.document.nodes import element_of, lineage, text_of
from emodels_pipeline.document.structured import plain_text
from emodels_pipeline.document.urls import linked_url
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.locator import PageTexts
from emodels_pipeline.scrapyutils.opinion import product_reader, value_key, without_caption
from emodels_pipeline.store.labelling.values import BOOLEANS, page_key
from emodels_pipeline.store.spider_history import Row, SampledPage

LINKS = "links to "

_MAX_PLACES = 8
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
        self.shown, self.holders, self.link_key = cache(self._shown), cache(self._holders), cache(self._link_key)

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
        """Return all the places of a value: in view, in a link or another attribute, or in a script."""
        is_address, key = "/" in value and " " not in value, value_key(value)
        links = [*self.anchors.get(self.link_key(value), ())] if is_address else []
        holders = [*self.shown(value, struck=True), *(Holder(link, "href") for link in links[:_MAX_PLACES])]
        label, kind = (f"{key:f}", "number") if isinstance(key, Decimal) else (value, "url" if is_address else "text")
        unseen = self.document.derived(PageTexts).unseen(label, Field(kind, normalised=True))
        for string, text, start, end in islice(unseen, 2 * _MAX_PLACES):
            if isinstance(string, str) and re.fullmatch(r"[\w-]*", name := string.attrname or ""):
                holders.append(Holder(element_of(string), name, 1.5 * (end - start < len(text) or not name)))
        return holders

    def mentions(self, value: str) -> bool:
        """Any page's markup has a short value or a truth value somewhere."""
        return value not in BOOLEANS and bool(self.shown(value) or (len(value) > 3 and self.holders(value)))

    def captions(self, value: str) -> set[str]:
        return {holder.caption for holder in self.shown(value) if holder.caption}

    def surroundings(self, value: str) -> set[tuple[str, str]]:
        """Describe each place of a value by the elements around it and by its caption, as on the site's other pages."""
        found = set()
        for holder in self.shown(value, struck=True):
            path = " ".join(f"{element.tag!s}.{element.get('class')}" for element in lineage(holder.element)[:4])
            found.add((re.sub(r"\d", "", path), holder.caption if holder.has_colon else ""))
        return found

    def _link_key(self, link: str) -> str:
        """Return what the spellings of one address share. One that is still relative to this page is made whole."""
        with suppress(ValueError):
            link = safe_url_string(linked_url(self.document, link) or "")
        return page_key(link)

    @cached_property
    def anchors(self) -> dict[str, dict[HtmlElement, str]]:
        """The links to each address, with their texts."""
        links: dict[str, dict[HtmlElement, str]] = {}
        for link in self.document.tree.xpath("//a[@href][not(starts-with(@href, '#'))]"):
            if key := self.link_key(link.get("href")):
                links.setdefault(key, {})[link] = text_of(link)
        return links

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
