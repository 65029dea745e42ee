"""What the tagger reads: a page's text in short windows, with how each part of it is set."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.document.align import Slice, fold
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Datum
from emodels_pipeline.document.subject import title_of
from emodels_pipeline.document.table import Indexes, Mask, near, running
from emodels_pipeline.document.vocabulary import name_words
from emodels_pipeline.fields.layout import Layout
from emodels_pipeline.models.features.data_keys import script_data

# A trained network reads these by position, so add to the end only, and with a new model format.
_TAGS = ("h1", "h2 h3", "h4 h5 h6", "td dd", "th dt label")
_KINDS = (
    *("bold", "link", "navigation", "header", "footer", "aside", "main article", "item", "paragraph", "control"),
    *("struck", "time", "related comments reviews"),
)
_OF_LAYOUT = ("aside", "hidden", "title", "closeness", "before title", "position")
STYLE_SIZE = len(_TAGS) + len(_KINDS) + len(_OF_LAYOUT) + 2

_WINDOW_LENGTH = 400
# A window repeats the line before it if that is short enough to be a caption.
_LONGEST_CAPTION = 50
# Of a run of links or options, so many lines are read at each end.
_ENDS_OF_A_MENU = 2
_LINE_PIECE = re.compile(rf"[^\n]{{1,{_WINDOW_LENGTH}}}(?=\s|$)|[^\n]{{1,{_WINDOW_LENGTH}}}")
_MOST_MARKUP, _LONGEST_MARKUP = 40, 120
_NO_VALUE = re.compile(r"https?://|/")
_ABOUT_THE_PAGE = re.compile(
    r"Breadcrumb|Image|WebPage|WebSite|ItemList|Action|\.(?:image|logo|review|comment|video)\b"
)


@dataclass(frozen=True)
class Window:
    """`text` is the page's from `offset`, or else lines of `markup`. It has parts, which begin at `starts`.

    For each part, `styles` says how it is set, and `names` has the words of its classes. `closeness` is to the title.
    """

    text: str
    offset: int
    starts: Indexes
    styles: NDArray[np.float16]
    names: list[str]
    title: str
    site: str
    closeness: float = 1.0
    markup: tuple[Datum, ...] = ()

    def mention(self, start: int, end: int) -> Mention:
        text = self.text[start:end]
        if self.markup:
            return Mention(text, path=self.markup[self.text.count("\n", 0, start)].path, text=text)
        return Mention(text, (self.offset + start, self.offset + end))

    def position(self, start: int) -> str:
        """Name a place by its element's classes and the word before it."""
        before = re.findall(r"[^\W\d]+", self.text[max(start - 20, 0) : start])[-1:]
        return " ".join([self.names[np.searchsorted(self.starts, start, "right") - 1], *before])

    def overlaps(self, place: Slice) -> bool:
        return not self.markup and place[0] < self.offset + len(self.text) and self.offset < place[1]


def windows_of(layout: Layout, data_keys: Collection[str] = ()) -> list[Window]:
    """Return the windows of a page's title, its scripts' values under some keys and its markup, and then its text's."""
    table, site = layout.table, fold(layout.document.page.site.partition(".")[0])
    title = title_of(layout.document).lower()
    windows = [] if layout.visible_only else list(_in_markup(layout, data_keys, title, site))
    if not table.text:
        return windows
    styles, owners = _styles(layout), table.owners.tolist()
    grandparents = table.parents[table.parents]
    for start, end in _cuts(layout):
        first, last = table.nodes_at([start, end - 1]).tolist()
        nodes = slice(first, last + 1)
        names = [
            f"{table.names[row]} {table.names[table.parents[row]]}".strip() or table.names[grandparents[row]]
            for row in owners[nodes]
        ]
        closeness = float(layout.node_closeness[nodes].max())
        starts = (table.offsets[nodes] - start).clip(0)
        windows.append(Window(table.text[start:end], start, starts, styles[nodes], names, title, site, closeness))
    return windows


def _styles(layout: Layout) -> NDArray[np.float16]:
    table = layout.table
    of_elements = [
        *(table.within(table.tagged(*tags.split())) for tags in _TAGS),
        *(table.within(table.marked(*kinds.split()) & (~layout.spine | (kinds == "main article"))) for kinds in _KINDS),
        layout.is_aside,
        layout.is_hidden,
        table.within(table.mask_of(layout.title_rows)),
    ]
    nothing = np.zeros(len(table.owners))
    of_nodes = [layout.node_closeness[:-1], table.offsets < layout.centre, table.offsets / len(table.text)]
    return np.array([*(column[table.owners] for column in of_elements), *of_nodes, nothing, nothing], np.float16).T


def _cuts(layout: Layout) -> Iterator[Slice]:
    table, is_read = layout.table, _read_lines(layout)
    bounds = np.flatnonzero(np.diff(is_read, prepend=False, append=False)).tolist()
    for first, stop in zip(bounds[::2], bounds[1::2], strict=True):
        start = previous = end = int(table.line_starts[first])
        for piece in _LINE_PIECE.finditer(table.text, start, table.line_ends[stop - 1]):
            if piece.end() - start > _WINDOW_LENGTH and start < end:
                yield start, end
                start = previous if start < previous and end - previous <= _LONGEST_CAPTION else piece.start()
            previous, end = piece.span()
        yield start, end


def _read_lines(layout: Layout) -> Mask:
    """Leave out the inside of menus. A link with a figure in it may be a phone number or an address."""
    table = layout.table
    is_pressed = table.within(table.tagged("a", "button", "option"))[table.owners]
    is_idle = np.bincount(table.node_lines, ~is_pressed, len(table.line_texts)) == 0
    is_idle &= [not re.search(r"\d\d\d|@", text) for text in table.line_texts]
    is_idle[table.node_lines[layout.main_nodes & (layout.node_closeness[:-1] > 0.8)]] = False
    return near(~is_idle, _ENDS_OF_A_MENU)


def _in_markup(layout: Layout, data_keys: Collection[str], title: str, site: str) -> Iterator[Window]:
    """Write the markup as captions and values, so that a property counts if its name means the same as a field's."""
    data = [Datum("//title", "page title", title_of(layout.document), "title")] if title else []
    stated = (datum for datum in layout.markup.values() if datum.source != "meta" or datum.key == "og:site_name")
    scripted = islice(script_data(layout.document, data_keys), _MOST_MARKUP // 4) if data_keys else ()
    useful = (d for d in chain(scripted, stated) if not _NO_VALUE.match(d.text) and not _ABOUT_THE_PAGE.search(d.key))
    by_key: dict[str, Datum] = {}
    for datum in islice((datum for datum in useful if len(datum.text) <= _LONGEST_MARKUP), 10 * _MOST_MARKUP):
        by_key.setdefault(datum.key, datum)
    data += islice(by_key.values(), _MOST_MARKUP)
    chunk: list[Datum] = []
    for datum in data:
        if sum(len(_markup_line(other)) for other in (*chunk, datum)) > _WINDOW_LENGTH and chunk:
            yield _markup_window(chunk, title, site)
            chunk = []
        chunk.append(datum)
    if chunk:
        yield _markup_window(chunk, title, site)


def _markup_line(datum: Datum) -> str:
    return f"{' '.join(name_words(' '.join(datum.key.split('.')[-2:])))}: {datum.text[:_WINDOW_LENGTH]}"


def _markup_window(data: list[Datum], title: str, site: str) -> Window:
    lines = list(map(_markup_line, data))
    styles = np.zeros((len(data), STYLE_SIZE), np.float16)
    styles[:, -2], styles[:, -1] = 1, [datum.source == "title" for datum in data]
    names = [" ".join(name_words(datum.key)) for datum in data]
    starts = running([len(line) + 1 for line in lines])[:-1]
    return Window("\n".join(lines), -1, starts, styles, names, title, site, markup=tuple(data))
