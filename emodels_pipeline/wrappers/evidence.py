"""Where on the page the values of a wrapper stand."""

import re
from collections.abc import Collection, Iterator
from functools import partial
from itertools import accumulate, pairwise
from typing import cast

from lxml.html import HtmlElement

from emodels_pipeline.document import Document, Evidence, Page, Proof, Span
from emodels_pipeline.document.align import Slice
from emodels_pipeline.document.nested import addressed, mapped
from emodels_pipeline.document.nodes import Node, element_of, holder_of, is_attribute, path_of, visible_nodes
from emodels_pipeline.wrappers.contract import Found, Hit, source_of

# Unicode keeps these two characters for a program's own use, so pages do not have them.
_MARK = re.compile("\ufdd0(\\d+)\ufdd1")
_TAGS_AT_START = re.compile(r"(?:\s|<[^<>]*>)*")
_TAGS_AT_END = re.compile(r"(?:\s|>[^<>]*<)*")
_PAST_THE_TAG = 2000


def prove(document: Document, found: dict[str, Found], confidences: dict[str, float]) -> dict[str, Proof]:
    """Return the evidence for each field that has a value."""
    hits = [hit for _, hit in addressed(found)]
    in_source = {hit: (hit.start, hit.start + len(hit.text)) for hit in hits if hit.node is None and hit.path is None}
    places, traced = trace(document, in_source.values())
    # Rendering costs several times what parsing does, so it stops at the last value, and is skipped if none is shown.
    holders = {holder_of(hit.node) for hit in hits if hit.node is not None and not is_attribute(hit.node)}
    opening = document.opening(holders) if holders else document

    def evidence(confidence: float, hit: Hit) -> Evidence:
        page, place = (traced, places[in_source[hit]]) if hit in in_source else (opening, _place(opening, hit))
        if isinstance(place, str):
            return Evidence(hit.text, confidence, "wrapper", path=place)
        return Evidence(page.markdown[place.start : place.end], confidence, "wrapper", *place)

    given = {name: cast(Proof, own) for name, own in found.items() if own is not None}
    return {name: mapped(own, partial(evidence, confidences[name])) for name, own in given.items()}


def _place(document: Document, hit: Hit) -> Span | str:
    if hit.node is None:
        return hit.path or ""
    if nodes := visible_nodes(document, hit.node):
        start, end = document.text_slice(nodes)
        exact = document.text.startswith(hit.text, start + hit.start)
        if (at := start + hit.start if exact else document.text.find(hit.text, start, end)) >= 0:
            return document.span(at, at + len(hit.text))
    return path_of(hit.node)


def trace(document: Document, slices: Collection[Slice]) -> tuple[dict[Slice, Span | str], Document]:
    """Follow slices of a page's source to its markdown, or to the path of an attribute or an unseen element.

    The parser keeps no offsets, so the slices' ends are marked in a copy of the source's opening, which is parsed too.
    The page as far as the last of them is returned too.
    """
    if not slices or document.page.is_markdown:
        return {where: Span(*where) for where in slices}, document
    source = document.derived(source_of)
    ends = {where: _inner_ends(source, *where) for where in slices}
    offsets = sorted({offset for pair in ends.values() for offset in pair})
    html = "".join(f"{source[start:end]}\ufdd0{end}\ufdd1" for start, end in pairwise([0, *offsets]))
    html += source[offsets[-1] : max(source.find("<", offsets[-1] + _PAST_THE_TAG), 0) or None]
    marked = Document(Page.from_html(html, document.url, document.page.site))
    strings = cast("list[Node]", marked.tree.xpath("(//@* | //text())[contains(., '\ufdd0')]"))
    originals = dict(zip(_elements(marked), _elements(document), strict=False))
    paths = {at: path_of(one, originals.get(element_of(one))) for one in strings for at in _marks_in(str(one))}
    opening, shown = document, {}
    if holders := [holder_of(string) for string in strings if not is_attribute(string)]:
        opening = document.opening(originals[holder] for holder in holders if holder in originals)
        text = marked.opening(holders).text
        # The marks may have changed more than their own places.
        shown = _marks_in(text) if opening.text.startswith(_MARK.sub("", text)) else {}
    places: dict[Slice, Span | str] = {}
    for where, (start, end) in ends.items():
        if start in shown and end in shown:
            places[where] = opening.span(shown[start], shown[end])
        else:
            places[where] = paths.get(start, f"source[{start}:{end}]")
    return places, opening


def _elements(document: Document) -> Iterator[HtmlElement]:
    return (element for top in (document.tree, *document.tree.itersiblings("html")) for element in top.iter())


def _marks_in(text: str) -> dict[int, int]:
    """Return for each mark's offset in the source its offset in a text, were the marks taken out."""
    pieces = _MARK.split(text)
    return dict(zip(map(int, pieces[1::2]), accumulate(map(len, pieces[::2])), strict=False))


def _inner_ends(source: str, start: int, end: int) -> Slice:
    """Narrow a slice past the tags at its ends, where a mark would be a text node of its own."""
    first = end - len(_TAGS_AT_START.sub("", source[start:end], count=1))
    last = start + len(_TAGS_AT_END.sub("", source[start:end][::-1], count=1))
    return (first, last) if first < last else (start, end)
