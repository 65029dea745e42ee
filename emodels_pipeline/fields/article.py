"""All that may be an article's title, author or date, with cues that no prior weighs. Trees learn those from labels."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice, pairwise
from urllib.parse import unquote

import numpy as np

from emodels_pipeline.document.align import Slice, fold
from emodels_pipeline.document.dates import MAY_BE_DATED, find_dates, parse_date
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.subject import likeness
from emodels_pipeline.document.table import Indexes
from emodels_pipeline.document.vocabulary import KINDS, name_words
from emodels_pipeline.fields import person
from emodels_pipeline.fields.date import PUBLISHED
from emodels_pipeline.fields.layout import ANY_ITEM, Layout, once_per_page
from emodels_pipeline.fields.names import TITLE
from emodels_pipeline.fields.type import Role, RoleCandidate
from emodels_pipeline.fields.words import words

_SEPARATOR = re.compile(r" [-–—|·•»/] |\| ?| :: |[｜_](?=\D)")
_DATED_URL = re.compile(r"(?<!\d)((?:19|20)\d\d)[/-]?(\d\d)[/-]?(\d\d)(?!\d)")
_OF_DATES = re.compile(r"date|time|publi|creat|modif|updat|issued", re.IGNORECASE)
_ABOUT_AN_AUTHOR = r".*(?:Title|tion|mage|ogo|For|About)(?:\.|$)"
_OF_AUTHORS = re.compile(rf"^(?!{_ABOUT_AN_AUTHOR}).*(?i:author|creator|byl|writer|twitter:data1)")
_CAPTION_LINE = re.compile(r"^[^\W\d].{0,17}", re.MULTILINE)
_WORD = re.compile(r"[^\W\d_]+")
# A name's words start with a letter that is not a small one, but for particles such as "van".
_NAME_WORD = r"(?![a-zà-öø-ÿа-яα-ω])[^\W\d_][\w'’.-]*"
_NAME = re.compile(
    rf"(?<![\w'’]){_NAME_WORD}(?: (?:(?:van|von|der|den|de|del|da|di|du|la|le|al|bin) )*{_NAME_WORD}){{0,4}}"
)
_BETWEEN_NAMES = re.compile(r"\s*(?:[,;&/、·]|and|und|et|y|e|и|og|och|en|ve|with|\s)+\s*")
# Markup that has no date often gives the start of Unix time.
_EPOCH = 1970
_SHORT_LINE, _MOST_LINES, _MOST_MARKUP = 160, 14, 12


class _Columns:
    """What the cues need of a page beyond its layout. Get it by `_columns`."""

    def __init__(self, layout: Layout) -> None:
        table = layout.table
        self.kinds = table.inherited(table.kinds * ~layout.spine)
        self.links = table.nearest(table.tagged("a"))
        self.line_nodes = table.nodes_at(table.line_starts)
        is_prose = (table.line_ends - table.line_starts > _SHORT_LINE) & (table.line_starts > layout.centre)
        self.prose_start = int(table.line_starts[is_prose & layout.main_nodes[self.line_nodes]].min(initial=10**6))
        short = ((number, text) for number, text in enumerate(table.line_texts) if len(text) <= _SHORT_LINE)
        self.dated_lines = np.array([number for number, text in short if MAY_BE_DATED.search(text)], np.intp)
        self.markup = [datum for datum in islice(layout.markup.values(), 1000) if len(datum.text) <= _SHORT_LINE]


_columns = once_per_page(_Columns)


@lru_cache(maxsize=4096)
def _kind_cues(prefix: str, bits: int) -> dict[str, float]:
    return {f"{prefix}:{kind}": 1 for kind, bit in KINDS.items() if bits & bit}


def _cues_at(layout: Layout, start: int, end: int) -> dict[str, float]:
    """Describe a place by the elements around it, its line, and the words on each side."""
    table, node = layout.table, layout.index_at(start)
    row, number = table.owners[node], table.node_lines[node]
    parent, columns = table.parents[row], _columns(layout)
    before, after = layout.before(start, 20), layout.lower[end : end + 16]
    cues = {
        "closeness": layout.node_closeness[node],
        "ahead": math.asinh(start - layout.centre),
        "position": start / len(table.text),
        "to_prose": math.asinh(columns.prose_start - start),
        "aside": layout.is_aside[row],
        "hidden": layout.is_hidden[row],
        "line_length": table.line_ends[number] - table.line_starts[number],
        "before_in_line": start - table.line_starts[number],
        "after_in_line": table.line_ends[number] - end,
        "share_of_node": (end - start) / table.lengths[node],
        "line_before": len(table.line_texts[number - 1]) if number else 0,
        "lines_to_date": min(np.abs(columns.dated_lines - number).min(initial=20), 20),
        f"tag:{table.tags[row]}": 1,
        f"before:{(_WORD.findall(before) or [''])[-1]}": 1,
        f"after:{(_WORD.findall(after) or [''])[0]}": 1,
        f"mark_before:{before.rstrip(' ')[-1:]}": 1,
        f"mark_after:{after.lstrip(' ')[:1]}": 1,
    }
    named = f"{table.names[row]} {table.names[parent]}".split()[:12]
    cues |= _kind_cues("near", int(table.kinds[row] | table.kinds[parent])) | _kind_cues("in", int(columns.kinds[row]))
    return cues | {f"class:{word}": 1 for word in named}


def _stated(layout: Layout, keys: re.Pattern[str], read: Callable[[str], str | None]) -> Iterator[RoleCandidate]:
    """Each key of the markup is a source of its own."""
    data = (datum for datum in _columns(layout).markup if keys.search(datum.key.split(".", 1)[-1]))
    for datum in islice(data, _MOST_MARKUP):
        if value := read(datum.text):
            key = " ".join(name_words(datum.key if datum.source == "meta" else datum.key.partition(".")[2]))
            mention = Mention(value, path=datum.path, text=datum.text)
            yield RoleCandidate(f"{datum.source}:{key}", mention, {"stated": 1})
            yield RoleCandidate(datum.source, mention, {"any": 1})


def _titles(layout: Layout) -> Iterator[RoleCandidate]:
    table, (starts, ends) = layout.table, layout.table.places
    stated = {"markup": list(islice(layout.subject(ANY_ITEM).texts("headline", "name"), 2))}
    stated |= {title.path or "": [title] for title in layout.page_titles[:4]}
    for source, titles in stated.items():
        for title in titles:
            yield RoleCandidate(source, title, {"whole": 1, "separators": len(_SEPARATOR.findall(title.value))})
            yield from _segments(layout, source, title)
    fits = (ends - starts > 1) & (ends - starts < 300)
    headings = np.flatnonzero(table.tagged("h1") & fits)[:4].tolist()
    others = np.flatnonzero((table.tagged("h2", "h3") | table.marked("title")) & fits & ~layout.is_aside)[:4].tolist()
    known = [title.value for titles in stated.values() for title in titles]
    for row in dict.fromkeys([*layout.title_rows[:1], *headings, *others]):
        shown = layout.shown(*table.place(row))
        fit = max((likeness(shown.value, title) for title in known), default=-1)
        own = {"fit": fit, f"own:{table.tags[row]}": 1, "headings": len(headings), "nodes": table.sizes[row]}
        yield RoleCandidate("shown", shown, _cues_at(layout, *table.place(row)) | own)
        for node in range(table.firsts[row], table.stops[row]) if 1 < table.sizes[row] < 5 else ():
            part = layout.shown(table.offsets[node], table.offsets[node] + table.lengths[node])
            yield RoleCandidate("part", part, {"share": len(part.value) / len(shown.value), f"of:{table.tags[row]}": 1})


def _segments(layout: Layout, source: str, title: Mention) -> Iterator[RoleCandidate]:
    if cuts := list(_SEPARATOR.finditer(title.value)):
        ends = {"first": (0, cuts[0].start()), "all_but_last": (0, cuts[-1].start()), "rest": (cuts[0].end(), 400)}
        for name, (start, end) in ends.items():
            rest = title.value[:start] + title.value[end:]
            cues = {name: 1, "rest_is_site": layout.is_site_name(rest, 0.5), "rest_length": len(rest)}
            if part := title.value[start:end].strip():
                yield RoleCandidate(source, title.meaning(part), cues)


def _dates(layout: Layout) -> Iterator[RoleCandidate]:
    table, locale = layout.table, layout.document.locale

    def day_of(text: str) -> str | None:
        day = parse_date(re.sub(r"^(\d{4})(\d\d)(\d\d)(?=\D|$|\d{4})", r"\1-\2-\3 ", text), locale)
        return day.isoformat() if day and day.year > _EPOCH else None

    yield from _stated(layout, _OF_DATES, day_of)
    if (match := _DATED_URL.search(unquote(layout.document.url))) and (day := day_of("-".join(match.groups()))):
        yield RoleCandidate("url", Mention(day, path="url", text=match[0]), {"stated": 1})
    for row in _nearest(layout, np.flatnonzero(table.tagged("time", "abbr")), table.firsts)[:6]:
        mention = layout.attribute(table.elements[row], "datetime" if table.tags[row] == "time" else "title")
        if (day := day_of(mention.value)) and table.text:
            yield RoleCandidate("attribute", mention.meaning(day), _cues_at(layout, *table.place(row)))
    dated = _columns(layout).dated_lines
    for rank, number in enumerate(_nearest(layout, dated, _columns(layout).line_nodes)[:12]):
        offset = int(table.line_starts[number])
        for order, found in enumerate(islice(find_dates(layout.lower[offset : table.line_ends[number]], locale), 3)):
            start, end = offset + found.start, offset + found.end
            own = {name: bool(words(name).search(layout.before(start, 30))) for name in ("posted", "updated")}
            cues = (
                _cues_at(layout, start, end) | own | {"rank": rank + 1, "order": order + 1, "dated_lines": len(dated)}
            )
            yield RoleCandidate("shown", Mention(found.value.isoformat(), (start, end)), cues)


def _nearest(layout: Layout, entries: Indexes, nodes: Indexes) -> list[int]:
    """Sort rows or lines by closeness to the title, given the text node at which each starts."""
    return list(entries[np.argsort(-layout.node_closeness[nodes[entries]], kind="stable")].tolist())


def _authors(layout: Layout) -> Iterator[RoleCandidate]:
    yield from _stated(layout, _OF_AUTHORS, person.parse_names)
    text, run, mentions = layout.document.text, list[Slice](), defaultdict(list)
    for place in (place for line in _byline_lines(layout) for place in islice(_names_in(layout, line), 6)):
        is_next = run and place[0] >= run[-1][1] and _BETWEEN_NAMES.fullmatch(text, run[-1][1], place[0])
        run = [*run[-7:], place] if is_next else [place]
        are_several = len(run) > 1 and all(person.is_full_name(text[slice(*name)]) for name in run)
        for names in [[place], run] if are_several else [[place]]:
            shown = " ".join(text[names[0][0] : place[1]].replace("\n", ", ").split())
            if "://" not in shown and not words("byline").fullmatch(shown.lower()):
                mention = Mention(shown, (names[0][0], place[1]))
                mentions[person.AUTHOR.key(shown)].append(RoleCandidate("shown", mention, _name_cues(layout, names)))
    # A name's mentions pool their cues, under those of the one nearest to the title.
    for candidates in mentions.values():
        candidates.sort(key=lambda one: one.cues["closeness"] - one.cues["aside"] - one.cues["hidden"])
        pooled = {name: value for one in candidates for name, value in one.cues.items()}
        yield candidates[-1]._replace(cues=pooled | {"mentions": len(candidates)})


def _byline_lines(layout: Layout) -> list[int]:
    """Return the short lines that their elements or a word such as "By" mark as a byline, and others near the title."""
    table, nodes, opens = layout.table, _columns(layout).line_nodes, words("byline").search
    is_short = table.line_ends - table.line_starts <= _SHORT_LINE
    is_short[table.node_lines[table.within(table.mask_of(layout.title_rows))[table.owners]]] = False
    named = table.marked("byline", "user") & (table.sizes < 30) | person.author_links(layout)
    is_named = np.bincount(table.node_lines, table.within(named)[table.owners]) > 0
    for match in _CAPTION_LINE.finditer(layout.lower):
        if caption := opens(match[0]):
            line = table.node_lines[layout.index_at(match.start())]
            is_named[line : line + 1 + (caption.end() >= len(match[0]) - 2)] = True
    is_furniture = table.within(table.marked("furniture") & ~layout.spine)[table.owners[nodes]]
    is_near = (layout.node_closeness[nodes] > 0.6) & ~is_furniture
    marked = _nearest(layout, np.flatnonzero(is_short & is_named), nodes)[:_MOST_LINES]
    return sorted(marked + _nearest(layout, np.flatnonzero(is_short & is_near & ~is_named), nodes)[:_MOST_LINES])


def _names_in(layout: Layout, number: int) -> Iterator[tuple[int, int]]:
    """Yield the runs of capitalised words in a line, none across two text nodes, and its short nodes as they are."""
    table = layout.table
    for node in layout.document.nodes[slice(*table.node_lines.searchsorted([number, number + 1]))]:
        start, end = node.offset, node.offset + len(node.text)
        caption = words("byline").match(layout.lower, start, end)
        if gap := caption and person.AFTER_CAPTION.match(table.text, caption.end(), end + 1):
            start = min(gap.end(), end)
        names = [match.span() for match in _NAME.finditer(table.text, start, end) if len(match[0]) > 1]
        yield from names
        if 1 < end - start <= 40 and (start, end) not in names and table.text[start].isalpha():
            yield start, end


def _name_cues(layout: Layout, names: list[Slice]) -> dict[str, float]:
    """What follows a name in another style, or after a comma alone, may be a job title or an employer."""
    table, rows = layout.table, [layout.row_at(start) for start, _ in names]
    link = table.elements[_columns(layout).links[rows[0]]]
    own = {"names": len(names), "styles": len({(table.tags[row], table.names[row]) for row in rows})}
    own |= {f"joiner:{layout.lower[one[1] : other[0]].strip()}": 1 for one, other in pairwise(names[-2:])}
    own |= {f"link:{word}": 1 for word in _WORD.findall(link.get("href", "").rstrip("/").rpartition("/")[0])[-1:]}
    own |= {"linked_to_author": 1} if person.is_author_link(link) else {}
    return _cues_at(layout, names[0][0], names[-1][1]) | own


def value_cues(layout: Layout, role: Role, values: list[str]) -> list[dict[str, float]]:
    """Describe each value by itself, and among the page's others."""
    if role.name == PUBLISHED.name:
        own = np.array(values, "datetime64[D]").astype(int).tolist()
        days = sorted(own)
        return [
            {"since_first": day - days[0], "until_last": days[-1] - day, "rank": days.index(day), "values": len(days)}
            for day in own
        ]
    parts = [set(value.lower().split()) for value in values]
    site, title, counts = fold(layout.document.url), fold(layout.title), Counter(word for own in parts for word in own)
    return [
        {
            "length": len(value),
            "words": len(own),
            "capitalised": sum(word[0].isupper() for word in value.split()) / (value.count(" ") + 1),
            "capitals": value.isupper(),
            "digits": sum(map(str.isdigit, value)),
            f"ending:{value[-2:].lower()}": 1,
            "in_url": fold(value) in site,
            "lower_copies": layout.document.text.count(value.lower().partition(" ")[0]),
            "full_name": person.is_full_name(value),
            "copies": layout.lower.count(value.lower()),
            "in_title": fold(value) in title,
            "site_name": layout.is_site_name(value, 0.6),
            "ends_in_site_name": layout.is_site_name(value.rpartition(",")[2], 0.4),
            "holds": sum(other < own for other in parts),
            "held_by": sum(other > own for other in parts),
            "shared_words": sum(counts[word] > 1 for word in own),
            "values": len(values),
            **{f"word:{word}": 1 for word in islice(_WORD.findall(value.lower()), 4 * (len(own) < 5))},
        }
        for value, own in zip(values, parts, strict=True)
    ]


def _widened(role: Role, more: Callable[[Layout], Iterable[RoleCandidate]]) -> Role:
    return replace(role, candidates=lambda layout: chain(role.candidates(layout), more(layout)))


_MORE = {TITLE: _titles, person.AUTHOR: _authors, PUBLISHED: _dates}
WIDER_ROLES = {role.name: _widened(role, more) for role, more in _MORE.items()}
