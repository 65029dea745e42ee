"""Parsing HTML into the tree that Scrapy's selectors see, except where that nests a list's items in each other."""

from typing import cast

from lxml import etree
from lxml.html import HtmlComment, HtmlElement, HtmlProcessingInstruction

from emodels_pipeline.document.attributes import MAX_ATTRIBUTES, has_crowded_tag
from emodels_pipeline.document.unclosed import with_end_tags
from emodels_pipeline.errors import PageError

# libxml2 stops reading at this depth.
MAX_DEPTH = 2048

# lxml.html chooses each element's class in Python, which would double the cost of a walk.
_CLASSES = etree.ElementDefaultClassLookup(element=HtmlElement, comment=HtmlComment, pi=HtmlProcessingInstruction)
_NESTS_ITEMS = "boolean(descendant::li/div/li/div/li)"


def parse_html(html: str, name: str) -> HtmlElement:
    """Return the root of a page, which errors call `name`."""
    source = html.strip().replace("\x00", "").encode(errors="replace") or b"<html/>"
    if has_crowded_tag(source):
        raise PageError(f"{name} has a tag with over {MAX_ATTRIBUTES:,} attributes. Mend that tag, or leave it out.")
    root = _parse(source)
    if root is None or root.xpath(_NESTS_ITEMS):
        root = _parse(with_end_tags(source, MAX_DEPTH))
    if root is None:
        raise PageError(f"{name} nests its tags more than {MAX_DEPTH:,} deep. Close its open tags, or leave it out.")
    return root


def _parse(source: bytes) -> HtmlElement | None:
    """Return None if the tags nest too deep."""
    parser = etree.HTMLParser(recover=True, encoding="utf-8", huge_tree=True)
    parser.set_element_class_lookup(_CLASSES)
    root = etree.fromstring(source, parser)
    if any("Excessive depth" in error.message for error in parser.error_log):
        return None
    return cast(HtmlElement, etree.fromstring(b"<html/>", parser) if root is None else root)
