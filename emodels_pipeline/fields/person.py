"""The type `person`: one name or several, without a leading "By"."""

import re
from collections.abc import Callable, Iterator
from itertools import compress, islice

import numpy as np
from lxml.html import HtmlElement

from emodels_pipeline.document import TextNode
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.table import Mask
from emodels_pipeline.document.vocabulary import hints
from emodels_pipeline.fields.layout import ANY_ITEM, Layout
from emodels_pipeline.fields.type import FieldType, Role, RoleCandidate, by_source
from emodels_pipeline.fields.words import lower, words
from emodels_pipeline.metrics import words as words_in

_BETWEEN_NAMES = re.compile(
    r"\s*(?:[;,](?!\s*(?:Jr|Sr|Ph\.?D|M\.?D|Inc|II|III)\b)(?: and\b)?|[&、]| / | (?:and|und|et|y|e|и|og|och|en|ve) )\s*"
)
_JOINERS = frozenset({"and", "und", "et", "y", "e", "и", "og", "och", "en", "ve"})
_NO_NAME = re.compile(r"://|@|\d{3}")
_AUTHOR_LINK = re.compile(r"(?i)/(?:authors?|auto(?:r|ren|res)|auteurs?|by|profiles?|people|staff|contributors?)/.")
AFTER_CAPTION = re.compile(r" ?[:：] ?| ")
_END_OF_NAMES = re.compile(r" ?[|·•] ?| [-–—] | (?:on|am|le|el|il|op) (?=\w+\.? \d|\d)|,? \d")
_AUTHOR_HINT = re.compile(r"\b(?:authors?|autor|auteur)\b")
_UNSPACED_NAME = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]{2,4}")
_NAME = re.compile(r"(?:[^\W\d_]|[ .'’-])+")
_META_NAMES = ("author", "article:author", "citation_author", "dc.creator", "parsely-author")
_LONGEST, _MOST_AUTHORS = 200, 12
_NEAR_TITLE = -200, 1000


def split_names(text: str) -> list[str]:
    return [name for name in _BETWEEN_NAMES.split(text) if name]


def parse_names(text: str, url: str = "", locale: str = "") -> str | None:
    if (byline := words("byline").match(lower(text))) and text[byline.end() : byline.end() + 1] in (" ", ":", "："):
        text = text[byline.end() :].lstrip(" :：")
    return text if any(map(str.isalpha, text)) and len(text) <= _LONGEST and not _NO_NAME.search(text) else None


def is_author_link(link: HtmlElement) -> bool:
    return bool(_AUTHOR_LINK.search(link.get("href", "")) or "author" in link.get("rel", ""))


def _near_title(layout: Layout) -> Mask:
    ahead = layout.table.places[0] - layout.centre
    return np.asarray((ahead > _NEAR_TITLE[0]) & (ahead < _NEAR_TITLE[1]) & ~layout.is_hidden)


def author_links(layout: Layout) -> Mask:
    """Tell which elements are links to authors' pages near the title."""
    rows = np.flatnonzero(layout.table.tagged("a") & _near_title(layout)).tolist()
    return layout.table.mask_of([row for row in rows if is_author_link(layout.table.elements[row])])


def _first_run(layout: Layout, holders: Mask, is_name: Callable[[str], object]) -> list[Mention]:
    """Return the first names in some elements. A name and a job title look alike, but are not marked up alike."""
    run: list[TextNode] = []
    for node in compress(layout.document.nodes, layout.table.within(holders)[layout.table.owners].tolist()):
        is_alike = not run or (node.element.tag, hints(node.element)) == (run[0].element.tag, hints(run[0].element))
        if is_alike and is_name(node.text) and (not run or node.offset - run[-1].offset - len(run[-1].text) <= 8):
            run.append(node)
    return [layout.shown(node.offset, node.offset + len(node.text)) for node in run]


def _bylines(layout: Layout) -> Iterator[Mention]:
    """Yield the names in the lines near the title that have nothing else but a word such as "By"."""
    for line in layout.lines_in(_near_title(layout), longest=_LONGEST):
        caption = words("byline").match(line.text)
        if gap := caption and AFTER_CAPTION.match(layout.document.text, line.start + caption.end(), line.end):
            rest = _END_OF_NAMES.search(layout.document.text, gap.end(), line.end)
            byline = layout.shown(gap.end(), rest.start() if rest else line.end)
            if all(map(is_full_name, split_names(byline.value))):
                yield byline


def is_full_name(text: str) -> bool:
    if _UNSPACED_NAME.fullmatch(text):
        return True
    parts = text.split()
    return 2 <= len(parts) <= 3 and parts[0][0].isupper() and parts[-1][0].isupper() and bool(_NAME.fullmatch(text))


def _joined(layout: Layout, names: list[Mention]) -> Mention:
    """Return the names as the page joins them or, where it sets nothing between them, with commas."""
    first, last = names[0], names[-1]
    place = first.place and last.place and (first.place[0], last.place[1])
    if place and len(split_names(layout.shown(*place).value)) == len(names) > 1:
        return layout.shown(*place)
    text = ", ".join(name.value for name in names)
    return Mention(text, place, first.path, first.text and text)


def _candidates(layout: Layout) -> Iterator[RoleCandidate]:
    tagged = ([tag for tag in layout.markup.meta(name) if parse_names(tag.value)] for name in _META_NAMES)
    is_named = layout.table.named(_AUTHOR_HINT) & (layout.table.sizes <= _MOST_AUTHORS) & ~layout.is_aside
    sources = {
        "markup": layout.subject(ANY_ITEM).texts("author.name", "author"),
        "meta": max(tagged, key=len),
        "links": _first_run(layout, author_links(layout), parse_names),
        "named": _first_run(layout, is_named & _near_title(layout), is_full_name),
        "byline": islice(_bylines(layout), 1),
    }
    for source, mentions in sources.items():
        names = {name: mention.meaning(name) for mention in mentions if (name := parse_names(mention.value))}
        if not names:
            continue
        everyone = _joined(layout, list(names.values())[:_MOST_AUTHORS])
        parts = split_names(everyone.value)
        are_several = len(names) > 1 or (len(parts) > 1 and all(map(is_full_name, parts)))
        cues = {"stated": 1, "several": are_several, "site_name": layout.is_site_name(everyone.value, 0.6)}
        yield RoleCandidate(source, everyone, cues)
        for name in parts if are_several else ():
            yield RoleCandidate(source, names.get(name) or everyone.meaning(name), {"one_of_several": 1})


_SOURCES = {"markup": 1.5, "meta": 0.7, "links": 0.7, "named": 0.7, "byline": 2}
AUTHOR = Role(
    "author",
    r"author(?: name)?|byline",
    _candidates,
    by_source(_SOURCES, several=3, site_name=-0.7, one_of_several=-3) | {"bias": 0, "markup.several": 4},
    lambda names: frozenset(words_in(names)) - _JOINERS,
    ranker=1,
)
TYPE = FieldType("person", parse_names, roles=(AUTHOR,))
