"""The type `person`: one name or several, without a leading "By"."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import compress

import numpy as np
from lxml.html import HtmlElement

from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.table import Mask
from emodels_pipeline.fields.layout import ANY_ITEM, Layout
from emodels_pipeline.fields.type import FieldType, Role, RoleCandidate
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


def _names(mentions: Iterable[Mention]) -> list[Mention]:
    named = {name: mention.meaning(name) for mention in mentions if (name := parse_names(mention.value))}
    return list(named.values())[:_MOST_AUTHORS]


def is_author_link(link: HtmlElement) -> bool:
    return bool(_AUTHOR_LINK.search(link.get("href", "")) or "author" in link.get("rel", ""))


def _near_title(layout: Layout) -> Mask:
    ahead = layout.table.places[0] - layout.centre
    return np.asarray(
        (ahead > _NEAR_TITLE[0]) & (ahead < _NEAR_TITLE[1]) & (layout.table.sizes > 0) & ~layout.is_hidden
    )


def author_links(layout: Layout) -> list[int]:
    """Return the rows of the links to authors' pages near the title."""
    rows = np.flatnonzero(layout.table.tagged("a") & _near_title(layout)).tolist()
    return [row for row in rows if is_author_link(layout.table.elements[row])]


def _named_authors(layout: Layout) -> list[Mention]:
    """Return the names near the title in elements that are called an author's."""
    table = layout.table
    is_named = table.named(_AUTHOR_HINT) & (table.sizes <= _MOST_AUTHORS) & layout.is_main & _near_title(layout)
    nodes = compress(layout.document.nodes, table.within(is_named)[table.owners].tolist())
    names = [layout.shown(node.offset, node.offset + len(node.text)) for node in nodes if is_full_name(node.text)]
    # A name and a job title look alike, but are not marked up alike.
    styles = [(table.tags[row], table.names[row]) for row in map(layout.row_at, map(layout.start_of, names))]
    return [name for name, style in zip(names, styles, strict=True) if style == styles[0]]


def _first_run(mentions: list[Mention]) -> list[Mention]:
    run = mentions[:1]
    for mention in mentions[1:]:
        if mention.place and run[-1].place and mention.place[0] - run[-1].place[1] <= 8:
            run.append(mention)
    return _names(run)


def _byline_authors(layout: Layout) -> list[Mention]:
    """Return the names in the first line near the title that has nothing else but a word such as "By"."""
    for line in layout.lines[slice(*np.searchsorted(layout.table.line_starts - layout.centre, _NEAR_TITLE))]:
        caption = words("byline").match(line.text)
        gap = caption and AFTER_CAPTION.match(layout.document.text, line.start + caption.end(), line.end)
        if gap and line.end - line.start <= _LONGEST:
            rest = _END_OF_NAMES.search(layout.document.text, gap.end(), line.end)
            byline = layout.shown(gap.end(), rest.start() if rest else line.end)
            names = split_names(byline.value)
            if names and all(map(is_full_name, names)):
                starts = [gap.end() + byline.value.index(name) for name in names]
                return _names(layout.shown(start, start + len(name)) for start, name in zip(starts, names, strict=True))
    return []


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
    return replace(first, value=text, place=place, text=first.text and text)


def _candidates(layout: Layout) -> Iterator[RoleCandidate]:
    sources = {
        "markup": _names(layout.subject(ANY_ITEM).texts("author.name", "author")),
        "meta": _names(max((layout.markup.meta(name) for name in _META_NAMES), key=lambda tags: len(_names(tags)))),
        "links": _first_run([layout.shown(*layout.table.place(row)) for row in author_links(layout)]),
        "named": _first_run(_named_authors(layout)),
        "byline": _byline_authors(layout),
    }
    for source, names in sources.items():
        if names:
            everyone = _joined(layout, names)
            parts = split_names(everyone.value)
            are_several = len(names) > 1 or (len(parts) > 1 and all(map(is_full_name, parts)))
            cues = {"stated": 1, "several": are_several, "site_name": layout.is_site_name(everyone.value, 0.6)}
            yield RoleCandidate(source, everyone, cues)
        for name in names if len(names) > 1 else ():
            yield RoleCandidate(source, name, {"one_of_several": 1})


AUTHOR = Role(
    "author",
    r"author(?: name)?|byline",
    _candidates,
    {"bias": 0}
    | {
        f"{source}.{cue}": weight
        for source in ("markup", "meta", "links", "named", "byline")
        for cue, weight in {"stated": 0.7, "several": 3, "site_name": -0.7, "one_of_several": -3}.items()
    }
    | {"markup.stated": 1.5, "byline.stated": 2, "markup.several": 4},
    lambda names: frozenset(words_in(names)) - _JOINERS,
    ranker=1,
)
TYPE = FieldType("person", parse_names, roles=(AUTHOR,))
