"""The features of the candidates' own places: their markup, their lines, and the words around them."""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from emodels_pipeline.document import Document
from emodels_pipeline.document.markdown_tags import HEADINGS
from emodels_pipeline.document.table import Indexes, interned, running
from emodels_pipeline.document.vocabulary import name_words
from emodels_pipeline.models.features.candidates import ALPHANUMERIC, Candidate
from emodels_pipeline.models.keys import text_hash

WORD_CHANNELS = ("value", "caption", "following", "names", "outer_names", "heading")
SOURCES = ("text", "title", "meta", "json-ld", "microdata", "attribute", "link", "url")
# To the trees, a script's data is like JSON-LD.
_SOURCE_NUMBERS = {name: number for number, name in enumerate(SOURCES)} | {"script": SOURCES.index("json-ld")}
_REGIONS = {
    "link": "a",
    "bold": "b strong th dt label",
    "item": "li",
    "ordered": "ol",
    "cell": "td dd",
    "paragraph": "p",
    "navigation": "nav menu",
    "header": "header",
    "footer": "footer",
    "aside": "aside figure blockquote",
    "control": "button select option textarea",
    "main": "main article",
    "struck": "s del strike",
    "time": "time",
    "hidden": "dialog",
}
REGIONS = tuple(_REGIONS)
PLACE_FEATURES = (
    *("source", "is_part", "is_block", "share_of_whole", "depth", "heading", "twin_index", "twins", "is_last_twin"),
    *("nodes", "opens_line", "closes_line", "lines", "is_caption", "caption_length", "caption_has_colon"),
    *("caption_is_bold", "caption_is_inside", "caption_depth", "since_heading", "following_length"),
    *(f"in_{region}" for region in REGIONS),
)
_WHOLES = ("node", "value", "block", "line")
_NAMING = ("itemprop", "class", "id", "rel", "name", "data-testid")
_COLONS = (":", "：")
_CAPTION_LENGTH = 40
_MOST_COLUMNS = 100


class Places:
    """`rows` has each candidate's element, and `firsts` its first text node. One from the markup has -1 for both.

    So each column of the elements gets one entry more, for those candidates.
    """

    def __init__(self, document: Document, found: Sequence[Candidate], visible_only: bool) -> None:
        self._table, self._found = document.table, found
        self._naming = _NAMING[1:] if visible_only else _NAMING
        self._names_of = cache(self._read_names)
        table, self._texts = self._table, [*(node.text for node in document.nodes), ""]
        self.rows = np.array(
            [-1 if candidate.element is None else table.rows[candidate.element] for candidate in found]
        )
        self.spans = np.array([(candidate.start, candidate.end) for candidate in found], np.int32)
        is_shown = self.spans[:, 0] >= 0
        nearest = np.append(np.minimum(table.firsts, len(table.owners) - 1), -1), np.append(table.stops - 1, -1)
        self.firsts = np.where(is_shown, table.nodes_at(self.spans[:, 0]), nearest[0][self.rows])
        self._lasts = np.where(is_shown, table.nodes_at(self.spans[:, 1] - 1), nearest[1][self.rows])

        # Of the text nodes that have words: the one before each candidate, the one after it, and the heading above it.
        worded = np.array([node for node, text in enumerate(self._texts) if ALPHANUMERIC.search(text)], np.intp)
        self._levels = np.array([7 - int(tag[1]) if tag in HEADINGS else 0 for tag in table.tags])
        self._levels = self._levels[table.nearest(self._levels > 0)]
        self._before = _last_before(worded, self.firsts)
        self._after = np.where(
            self._lasts < 0, -1, np.append(worded, -1)[np.searchsorted(worded, self._lasts, "right")]
        )
        self._headings = _last_before(worded[self._levels[table.owners[worded]] > 0], self.firsts)
        self.captions = list(map(self._caption, found, self._before.tolist()))
        self._following = list(map(self._words_after, found, self._after.tolist()))

    def features(self) -> dict[str, ArrayLike]:
        """Return the `PLACE_FEATURES`."""
        table, found, text = self._table, self._found, self._table.text
        regions = {region: table.tagged(*tags.split()) for region, tags in _REGIONS.items()}
        regions["hidden"] |= table.marked("hidden") & ~table.tagged("option")
        regions = {f"in_{region}": table.within(marked) for region, marked in regions.items()}
        # An element that is alone of its tag takes its place in a series from its parent, as the <p> in an <li> does.
        ranks, twins = (column[table.nearest(table.twins[1] > 1)] for column in table.twins)
        of_elements = regions | {"depth": table.depths + 1, "heading": self._levels, "twin_index": ranks}
        of_elements |= {"twins": twins * (twins > 1), "is_last_twin": (twins > 1) & (ranks == twins - 1)}
        own = {name: np.append(column, 0)[self.rows] for name, column in of_elements.items()}
        beside = np.append(table.owners, -1)[self._before]
        marks_before = [text[max(c.start - 3, 0) : max(c.start, 0)] for c in found]
        marks_after = [text[c.end : c.end + 3] if c.start >= 0 else "" for c in found]
        return own | {
            "source": [_SOURCE_NUMBERS[candidate.source] for candidate in found],
            "is_part": [candidate.kind not in _WHOLES for candidate in found],
            "is_block": [candidate.kind in ("block", "line") for candidate in found],
            "share_of_whole": [len(candidate.text) / len(candidate.whole or candidate.text) for candidate in found],
            "nodes": self._lasts - self.firsts + 1,
            "opens_line": [0 <= c.start < 3 or "\n" in marks for c, marks in zip(found, marks_before, strict=True)],
            "closes_line": ["\n" in marks for marks in marks_after],
            "lines": [candidate.text.count("\n") for candidate in found],
            "is_caption": [marks.startswith((*_COLONS, " :")) for marks in marks_after],
            "caption_length": list(map(len, self.captions)),
            "caption_has_colon": [
                c.endswith(_COLONS) or ":" in m for c, m in zip(self.captions, marks_before, strict=True)
            ],
            "caption_is_bold": np.append((self._levels > 0) | regions["in_bold"], 0)[beside],
            "caption_is_inside": [candidate.offset > 2 for candidate in found],
            "caption_depth": np.append(table.depths + 1, 0)[beside] - own["depth"],
            "since_heading": self.firsts - self._headings,
            "following_length": list(map(len, self._following)),
        }

    def words(self) -> dict[str, list[str]]:
        """Return each candidate's text in each of the `WORD_CHANNELS`, and its `tags`."""
        around = cache(self._around)
        channels: list[tuple[str, ...]] = []
        for candidate, row, caption, heading in zip(
            self._found, self.rows.tolist(), self.captions, self._headings.tolist(), strict=True
        ):
            names, outer_names, tags, column = around(row)
            tags = f"{candidate.kind} {candidate.source}:{candidate.kind} {tags}"
            if row < 0:
                owner, _, name = candidate.key.partition(".")
                names, outer_names, tags = caption, _words_of(owner), f"{tags} {candidate.key} .{name}"
            channels.append((candidate.text, names, outer_names, column or self._texts[heading], tags))
        named = zip(("value", "names", "outer_names", "heading", "tags"), zip(*channels, strict=True), strict=True)
        return {name: list(texts) for name, texts in named} | {"caption": self.captions, "following": self._following}

    def paths(self) -> Indexes:
        """Hash each candidate's kind, and the tags and first classes above it, so that a site's pages agree."""
        table = self._table
        classes = (_words_of(element.get("class", "").partition(" ")[0][:500]) for element in table.elements)
        steps, ids = interned(map(" ".join, zip(table.tags, classes, strict=True)))
        # The names of `<html>` and `<body>` describe the page.
        values = np.array(list(map(text_hash, steps)))[ids] * (table.depths > 1) * (2 * table.depths + 1)
        closed = np.zeros(len(table) + 1, np.int64)
        np.add.at(closed, table.ends, values)
        paths = np.append(running(values - closed[:-1])[1:] % 2**32, 0)
        return np.asarray(paths[self.rows] ^ [text_hash(candidate.kind + candidate.key) for candidate in self._found])

    def _caption(self, candidate: Candidate, before: int) -> str:
        """Return the words just before a candidate. A value of the markup has its key: `offers price`."""
        if candidate.element is None:
            owner, _, name = candidate.key.partition(".")
            return _words_of(name or owner)
        inside = candidate.whole[max(candidate.offset - _CAPTION_LENGTH, 0) : candidate.offset]
        return inside.rstrip() if ALPHANUMERIC.search(inside) else self._texts[before][-_CAPTION_LENGTH:]

    def _words_after(self, candidate: Candidate, after: int) -> str:
        inside = candidate.whole[candidate.offset + len(candidate.text) :][:_CAPTION_LENGTH]
        return inside if ALPHANUMERIC.search(inside) else self._texts[after][:_CAPTION_LENGTH]

    def _around(self, row: int) -> tuple[str, str, str, str]:
        """Return the names of an element and its parent, those of four more, its tags, and its column's header."""
        rows = [row] if row >= 0 else []
        while rows and rows[-1] and len(rows) < 6:
            rows.append(int(self._table.parents[rows[-1]]))
        names, tags = list(map(self._names_of, rows)), [self._table.tags[above] for above in rows[:4]]
        nesting = " ".join(">".join(tags[:depth]) for depth in range(1, len(tags) + 1))
        column = self._column_heading(rows[tags.index("td")]) if "td" in tags[:2] else ""
        return " ".join(names[:2]), " ".join(names[2:]), nesting, column

    def _read_names(self, row: int) -> str:
        attributes = dict(self._table.elements[row].items()) if self._table.depths[row] > 1 else {}
        return _words_of(" ".join([attributes[name][:80] for name in self._naming if name in attributes]))

    def _column_heading(self, cell: int) -> str:
        table = self._table
        holder = next(table.elements[cell].iterancestors("table"), None)
        header = None if holder is None else next(holder.iter("tr"), None)
        column, columns = (twins[cell] for twins in table.twins)
        if header is None or not 2 <= columns <= _MOST_COLUMNS or len(header) != columns or header[0].tag != "th":
            return ""
        row = table.rows.get(header[column], 0)
        return self._texts[table.firsts[row]][:_CAPTION_LENGTH] if row and table.sizes[row] else ""


def _last_before(nodes: Indexes, places: Indexes) -> Indexes:
    return np.asarray(np.append(-1, nodes)[np.searchsorted(nodes, places)])


@lru_cache(8192)
def _words_of(names: str) -> str:
    return " ".join(dict.fromkeys(name_words(names)))
