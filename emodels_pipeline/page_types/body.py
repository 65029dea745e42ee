"""Running text: an article's body by trafilatura, and any element as clean HTML."""

import re
from collections import Counter
from copy import deepcopy
from html import escape, unescape
from typing import NamedTuple

from lxml.etree import iterwalk
from lxml.html import HtmlElement, tostring

from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.align import fold
from emodels_pipeline.document.markdown import BLOCK_TAGS
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Node, plain_text
from emodels_pipeline.fields.layout import Layout

_KEPT_TAGS = {
    *("a", "b", "blockquote", "br", "code", "dd", "dl", "dt", "em", "figcaption", "figure", "h2", "h3", "h4", "h5"),
    *("h6", "i", "img", "li", "ol", "p", "pre", "s", "strong", "sub", "sup", "table", "td", "th", "tr", "u", "ul"),
}
_DROPPED_TAGS = {"script", "style", "noscript", "template", "svg", "iframe", "button", "select", "textarea", "head"}
_REFERENCES = {"a": ("href",), "img": ("data-src", "src")}
_LOOSE_SPACE = re.compile(r"(?P<pre><pre>.*?</pre>)|\s{2,}", re.DOTALL)
_EMPTY = re.compile(r"<(p|a|li|h\d)>\s?</\1>")
# A shorter line may be in the body by chance.
_TELLING_LENGTH = 25


class Body(NamedTuple):
    """A page's main text, and the smallest element that holds nearly all of it."""

    text: Mention
    element: HtmlElement


def main_text(layout: Layout) -> Body | None:
    import trafilatura

    document = layout.document
    text = trafilatura.extract(deepcopy(document.tree), url=document.url or None, include_comments=False)
    if not text:
        return None
    lines = {fold(line) for line in text.splitlines()} - {""}
    placed = [line for line in layout.lines if fold(document.text[line.start : line.end]) in lines]
    placed = [line for line in placed if line.end - line.start >= _TELLING_LENGTH] or placed
    if not placed:
        return Body(Mention(text, path="/html", text=text), document.tree)
    held: Counter[HtmlElement] = Counter()
    for line in placed:
        element = layout.element_at(line.start)
        held.update(dict.fromkeys((element, *element.iterancestors()), line.end - line.start))
    most = 0.9 * max(held.values())
    holder = min((e for e, length in held.items() if length >= most), key=lambda e: len(document.nodes_in(e)))
    start, end = layout.slice_of(holder)
    inside = [line for line in placed if start <= line.start < end]
    return Body(Mention(text, (inside[0].start, inside[-1].end)), holder)


def source_html(element: HtmlElement) -> str:
    return tostring(element, encoding="unicode", with_tail=False)


def clean_html(layout: Layout, root: HtmlElement) -> str:
    """Return an element's content as an `<article>`, with plain tags only, and no attribute but absolute links."""
    parts: list[str] = []
    closings: list[str] = []
    walk = iterwalk(root, events=("start", "end", "comment", "pi"))
    for event, element in walk:
        if event != "start":
            parts += closings.pop() if event == "end" else "", "" if element is root else _text(element.tail)
        elif element is not root and _is_dropped(layout, element, root):
            closings.append("")
            walk.skip_subtree()
        else:
            opening, closing = _tags(layout, element, root)
            parts += opening, _text(element.text)
            closings.append(closing)
    html = _LOOSE_SPACE.sub(lambda match: match["pre"] or ("\n" if "\n" in match[0] else " "), "".join(parts))
    return f"<article>{_EMPTY.sub('', html).strip()}</article>"


def _text(text: str | None) -> str:
    return escape(text or "", quote=False)


def _is_dropped(layout: Layout, element: HtmlElement, root: HtmlElement) -> bool:
    return element.tag in _DROPPED_TAGS or (layout.is_main(root) and not layout.is_main(element))


def _tags(layout: Layout, element: HtmlElement, root: HtmlElement) -> tuple[str, str]:
    tag = "h2" if element.tag == "h1" else str(element.tag)
    if tag not in _KEPT_TAGS or (element is root and tag in ("td", "dd", "li")):
        # A block of bare text would run into its neighbours.
        is_bare = tag in BLOCK_TAGS and not any(child.tag in BLOCK_TAGS and child.tag != "br" for child in element)
        return ("<p>", "</p>") if is_bare and layout.document.nodes_in(element) else ("", "")
    urls = (layout.absolute(Mention(element.get(name, "").strip())).value for name in _REFERENCES.get(tag, ()))
    url = escape(next(filter(None, urls), ""))
    if tag == "img":
        return f'<img src="{url}" alt="{escape(element.get("alt", ""))}">' if url else "", ""
    return f'<a href="{url}">' if url else f"<{tag}>", "" if tag == "br" else f"</{tag}>"


def described(layout: Layout, element: HtmlElement) -> dict[str, Mention]:
    """Return an element as `description` and `descriptionHtml`."""
    place = layout.slice_of(element)
    text = Mention(layout.document.text[slice(*place)], place)
    return {"description": text, "descriptionHtml": text.meaning(clean_html(layout, element))}


def described_in_markup(layout: Layout, subject: Node) -> dict[str, Mention]:
    """Return the same from the markup's description, which may be HTML, escaped HTML or plain text."""
    stated = next((part for part in subject.parts("description") if isinstance(part.data, str)), None)
    if stated is None or not (text := plain_text(stated.data)):
        return {}
    html = stated.data if "<" in stated.data else unescape(stated.data)
    html = html if "<" in html else "".join(f"<p>{line}</p>" for line in html.splitlines() if line.strip())
    inner = Layout(Document(Page.from_html(f"<body>{html}", layout.document.url)))
    fields = described(inner, inner.document.tree)
    return {name: Mention(mention.value, path=stated.path, text=text) for name, mention in fields.items()}
