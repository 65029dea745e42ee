"""Running text: an article's body, and any element as clean HTML."""

import re
from html import escape, unescape
from typing import NamedTuple

import numpy as np
from lxml.etree import iterwalk
from lxml.html import HtmlElement

from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.images import IMAGE_TAGS, image_source
from emodels_pipeline.document.markdown import BLOCK_TAGS
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Node
from emodels_pipeline.document.table import Indexes, Mask
from emodels_pipeline.fields.layout import Layout
from emodels_pipeline.models.main_text.model import main_lines

_KEPT_TAGS = {
    *("a", "b", "blockquote", "br", "code", "dd", "dl", "dt", "em", "figcaption", "figure", "h2", "h3", "h4", "h5"),
    *("h6", "i", "li", "ol", "p", "pre", "s", "strong", "sub", "sup", "table", "td", "th", "tr", "u", "ul"),
}
_DROPPED_TAGS = {"script", "style", "noscript", "template", "svg", "iframe", "button", "select", "textarea", "head"}
_LOOSE_SPACE = re.compile(r"(?P<pre><pre>.*?</pre>)|\s{2,}", re.DOTALL)
_EMPTY = re.compile(r"<(p|a|li|h\d)>\s?</\1>")
# The share of the main text that its element holds. A stray line should not make that the whole page.
_NEARLY_ALL = 0.9


class Body(NamedTuple):
    """A page's main text, the smallest element that holds nearly all of it, and how much each element holds."""

    text: Mention
    element: HtmlElement
    held: Indexes


def main_text(layout: Layout) -> Body | None:
    if not (lines := main_lines(layout)):
        return None
    table = layout.table
    is_kept = np.isin(table.line_starts, [line.start for line in lines])
    held = table.totals(table.lengths * is_kept[table.node_lines])
    text = "\n".join(table.text[line.start : line.end] for line in lines)
    return Body(Mention(text, (lines[0].start, lines[-1].end)), _smallest_holder(layout, held, _NEARLY_ALL), held)


def _smallest_holder(layout: Layout, held: Indexes, share: float) -> HtmlElement:
    return layout.table.elements[int(np.flatnonzero(held >= share * held[0])[-1])]


def body_html(layout: Layout, body: Body) -> str:
    """Return the main text as clean HTML, with the pictures that stand in it and their captions."""
    table = layout.table
    inside = table.within(table.mask_of([table.rows[body.element]])) & ~(layout.is_aside | layout.is_hidden)
    pictured = table.holding(table.tagged(*IMAGE_TAGS)) > 0
    captions = table.within(table.tagged("figure") & pictured)
    kept = (body.held > 0) | table.tagged("br") | (inside & ((table.sizes == 0) | pictured | captions))
    return _clean_html(layout, _smallest_holder(layout, body.held, 1), kept)


def _clean_html(layout: Layout, root: HtmlElement, is_kept: Mask) -> str:
    """Return an element's content as an `<article>`, with plain tags only, and no attribute but absolute links."""
    parts: list[str] = []
    closings: list[str] = []
    walk = iterwalk(root, events=("start", "end", "comment", "pi"))
    for event, element in walk:
        if event != "start":
            parts += closings.pop() if event == "end" else "", "" if element is root else _text(element.tail)
        elif element is not root and (element.tag in _DROPPED_TAGS or not is_kept[layout.table.rows[element]]):
            if _stands_in(element):
                parts += _tags(layout, element[0], root)
            closings.append("")
            walk.skip_subtree()
        else:
            opening, closing = _tags(layout, element, root)
            parts += opening, _text(element.text)
            closings.append(closing)
    html = _LOOSE_SPACE.sub(lambda match: match["pre"] or ("\n" if "\n" in match[0] else " "), "".join(parts))
    return f"<article>{_EMPTY.sub('', html).strip()}</article>"


def _stands_in(element: HtmlElement) -> bool:
    """Tell whether a `<noscript>` has the only address of the image before it."""
    image = element.getprevious()
    is_twin = element.tag == "noscript" and image is not None and image.tag == "img" and len(element) == 1
    return is_twin and image is not None and element[0].tag == "img" and image_source(image) is None


def _text(text: str | None) -> str:
    return escape(text or "", quote=False)


def _tags(layout: Layout, element: HtmlElement, root: HtmlElement) -> tuple[str, str]:
    tag = "h2" if element.tag == "h1" else str(element.tag)
    if tag in IMAGE_TAGS:
        url = _escaped_url(layout, source.address) if (source := image_source(element)) else ""
        return f'<img src="{url}" alt="{escape(element.get("alt", ""))}">' if url else "", ""
    if tag not in _KEPT_TAGS or (element is root and tag in ("td", "dd", "li")):
        # A block of bare text would run into its neighbours.
        is_bare = tag in BLOCK_TAGS and not any(child.tag in BLOCK_TAGS and child.tag != "br" for child in element)
        return ("<p>", "</p>") if is_bare and layout.document.nodes_in(element) else ("", "")
    url = _escaped_url(layout, element.get("href", "")) if tag == "a" else ""
    return f'<a href="{url}">' if url else f"<{tag}>", "" if tag == "br" else f"</{tag}>"


def _escaped_url(layout: Layout, reference: str) -> str:
    return escape(layout.absolute(Mention(reference.strip())).value or "")


def described(layout: Layout, element: HtmlElement) -> tuple[Mention, Mention]:
    """Return an element as `description` and `descriptionHtml`."""
    row = layout.table.rows[element]
    text = Mention(layout.table.text_of(row), layout.table.place(row))
    return text, text.meaning(_clean_html(layout, element, layout.is_main | ~layout.is_main[row]))


def described_in_markup(layout: Layout, subject: Node) -> tuple[Mention, Mention] | None:
    """Return the same from the markup's description, which may be HTML, escaped HTML or plain text."""
    part = next((part for part in subject.parts("description") if isinstance(part.data, str)), Node())
    if not part.text:
        return None
    html = part.data if "<" in part.data else unescape(part.data)
    html = html if "<" in html else "".join(f"<p>{line}</p>" for line in html.splitlines() if line.strip())
    inner = Layout(Document(Page.from_html(f"<body>{html}", layout.document.url)))
    text, clean = described(inner, inner.document.tree)
    stated = Mention(text.value, path=part.path, text=part.text)
    return stated, stated.meaning(clean.value)
