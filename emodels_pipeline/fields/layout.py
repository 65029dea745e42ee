"""A page about one item, as a reader finds their way on it: its title, what lies near, and what is about others."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property, wraps
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from lxml.html import HtmlElement

from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.align import Slice, fold
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Markup, Node
from emodels_pipeline.document.subject import likeness, page_titles, subject_of, with_subtypes
from emodels_pipeline.document.table import Mask, Numbers, interned, ranks_within, running
from emodels_pipeline.document.urls import linked_url
from emodels_pipeline.document.vocabulary import offer_parts
from emodels_pipeline.fields.money import PRICE
from emodels_pipeline.fields.words import lower, words

Reader = TypeVar("Reader", bound=Callable[..., Any])

PRODUCT = (*with_subtypes("Product"), "book")
ARTICLE = with_subtypes("Article")
JOB = with_subtypes("JobPosting")
ANY_ITEM = (*PRODUCT, *ARTICLE, *JOB, "recipe", "event", "movie", "realestatelisting")

_NOT_A_PAGE = re.compile(r"#|javascript:|mailto:|tel:|$|.*\.(?:jpe?g|png|webp|gif|pdf)\b", re.IGNORECASE)
_TITLE_TAGS: dict[str, float] = {"h1": 1.5, "h2": 0.3, "h3": 0.0, "h4": 0.0, "big": 0.2, "font": 0.2}
_EXACT_TITLE, _OPENING_LIKENESS = 0.2, 0.55
_SEPARATOR = re.compile(r" ?[:|] | [-–—] ")
_DIGIT = re.compile(r"\d")
_LONGEST_TITLE, _MOST_TITLES = 300, 2000
_LARGEST_CARD, _LARGEST_OF_TWO_CARDS, _MANY_CARDS, _DEEPEST_LINK = 30, 12, 4, 7
# At this many text nodes after the title, closeness has halved. What comes before the title counts as farther.
_HALF_DISTANCE, _BACKWARDS = 30, 3


class Line(NamedTuple):
    """A line of the document's text, in lower case."""

    start: int
    end: int
    text: str


def layout_of(document: Document, visible_only: bool = False) -> "Layout":
    return document.derived(Layout, visible_only)


def once_per_page(read: Reader) -> Reader:
    """Keep what a function of a layout returns for as long as that layout lives."""

    @wraps(read)
    def cached(layout: Layout, *arguments: object) -> Any:
        if (key := (read, *arguments)) not in layout.derived:
            layout.derived[key] = read(layout, *arguments)
        return layout.derived[key]

    return cast(Reader, cached)


def _opens_a_title(text: str, titles: list[str]) -> bool:
    """Tell whether a text is one of the page's titles, or the words that one has before an author or a site."""
    return any(
        title == text or (title.startswith(text) and " " in text and _SEPARATOR.match(title, len(text)))
        for title in titles
    )


class Layout:
    """Get it by `layout_of`, so that all the fields of a page share one."""

    def __init__(self, document: Document, visible_only: bool = False) -> None:
        self.document = document
        self.table = document.table
        self.visible_only = visible_only
        self.markup = Markup(Document(Page("", b""))) if visible_only else document.derived(Markup)
        self.page_titles = page_titles(document, self.markup)
        self.domain = document.page.site.partition(".")[0]
        self.url_path = re.sub(r"^\w+://[^/]*|[?#].*", "", document.url)
        self.lower = lower(document.text)
        self.derived: dict[object, Any] = {}
        self._site_names = [self.domain, *(name.value for name in self.markup.meta("og:site_name")[:1])]
        self._offsets = self.table.offsets.tolist()

    def slice_of(self, element: HtmlElement) -> Slice:
        """Return where an element's text is in the document's."""
        return self.table.place(self.table.rows[element])

    def shown(self, start: int, end: int) -> Mention:
        return Mention(" ".join(self.document.text[start:end].split()), (start, end))

    def text_of(self, element: HtmlElement) -> Mention:
        return self.shown(*self.slice_of(element))

    def attribute(self, element: HtmlElement, name: str) -> Mention:
        text = element.get(name, "").strip()
        return Mention(text, path=f"{self.table.xpath(self.table.rows[element])}/@{name}", text=text)

    def absolute(self, mention: Mention) -> Mention:
        """Resolve a reference against the page. One that gives no web address has no value."""
        url = mention.value and linked_url(self.document, mention.value)
        return mention.meaning(url if url and url.lower().startswith(("http://", "https://")) else None)

    def before(self, offset: int, length: int) -> str:
        return self.lower[max(offset - length, 0) : offset]

    def start_of(self, mention: Mention) -> int:
        """Return where a value is in the text. One that is not shown counts as being at the title."""
        return mention.place[0] if mention.place else self.centre

    def index_at(self, offset: int) -> int:
        return max(bisect_right(self._offsets, offset) - 1, 0)

    def row_at(self, offset: int) -> int:
        return int(self.table.owners[self.index_at(offset)]) if self._offsets else 0

    @cached_property
    def lines(self) -> list[Line]:
        return list(map(Line, self.table.line_starts.tolist(), self.table.line_ends.tolist(), self.lower.split("\n")))

    def lines_in(self, elements: Mask, closeness: float = 0, longest: float = np.inf) -> list[Line]:
        """Return the lines that start in some elements, and are close enough to the title and short enough."""
        starts, ends = self.table.line_starts, self.table.line_ends
        nodes = self.table.nodes_at(starts)
        kept = elements[self.table.owners[nodes]] & (self.node_closeness[nodes] >= closeness)
        places = np.column_stack([starts, ends])[kept & (ends - starts <= longest)].tolist()
        return [Line(start, end, self.lower[start:end]) for start, end in places]

    def search(self, pattern: re.Pattern[str], closeness: float) -> Iterator[Mention]:
        """Yield the matches that are neither hidden nor aside, and are close enough to the title."""
        is_near = self.main_nodes & (self.node_closeness[:-1] >= closeness)
        starts, ends = self.table.offsets[is_near], (self.table.offsets + self.table.lengths)[is_near]
        for match in pattern.finditer(self.lower, starts.min(initial=len(self.lower)), ends.max(initial=0)):
            if is_near[self.index_at(match.start())]:
                yield self.shown(*match.span())

    def subject(self, types: tuple[str, ...]) -> Node:
        """Return the object that the markup has for the page's own item, if that is of one of these types."""
        return self.document.derived(subject_of, self.markup, types)

    @cached_property
    def title_rows(self) -> list[int]:
        """The element that shows the title, and its copies for other screen sizes."""
        table, (starts, ends) = self.table, self.table.places
        stated = (*self.subject(ANY_ITEM).texts("name", "headline", "title"), *self.page_titles)
        known = list(dict.fromkeys(mention.value for mention in stated[:6]))
        possible = table.tagged(*_TITLE_TAGS) | table.marked("title")
        has_h1 = bool(table.sizes[table.tagged("h1")].any())
        if not has_h1:
            possible[table.owners[[_opens_a_title(node.text, known) for node in self.document.nodes]]] = True
        has_words = ends - starts > np.where(table.tagged("h1"), 0, 1)
        rows = np.flatnonzero(possible & has_words & (ends - starts <= _LONGEST_TITLE))[:_MOST_TITLES]
        is_link = table.within(table.tagged("a", "nav"))
        scores = {row: self._title_score(row, known, has_h1) - is_link[row] for row in rows.tolist()}
        # Where the page's titles only name its site, a heading need not resemble them.
        least = 0.2 if all(self.is_site_name(title, 0.5) for title in known) else 1.5
        if not scores or scores[best := max(scores, key=scores.__getitem__)] < least:
            return []
        rivals = (row for row, score in scores.items() if row != best and score > scores[best] - 1.3)
        return [best, *[row for row in rivals if fold(table.text_of(row)) == fold(table.text_of(best))][:3]]

    def _title_score(self, row: int, known: list[str], has_h1: bool) -> float:
        text, element = self.table.text_of(row), self.table.elements[row]
        is_logo = self.is_site_name(text, 0.85) or any(link.get("href") == "/" for link in element.iterdescendants("a"))
        least = _OPENING_LIKENESS * (not has_h1 and _opens_a_title(text, known))
        resemblance = -2 if is_logo else 3 * max([least, *(likeness(text, title) for title in known)])
        return resemblance + _TITLE_TAGS.get(self.table.tags[row], 0) + _EXACT_TITLE * (text in known and not has_h1)

    def is_site_name(self, text: str, degree: float) -> bool:
        return any(likeness(text, name) > degree for name in self._site_names)

    @cached_property
    def heading(self) -> Mention | None:
        """The title as the page shows it."""
        return self.shown(*self.table.place(self.title_rows[0])) if self.title_rows else None

    @cached_property
    def title(self) -> str:
        stated = (*self.subject(ANY_ITEM).texts("name", "title"), *self.page_titles)
        return next((mention.value for mention in (self.heading, *stated) if mention), "")

    @cached_property
    def centre(self) -> int:
        """Where the title is in the text."""
        return self.table.place(self.title_rows[0])[0] if self.title_rows else 0

    @cached_property
    def spine(self) -> Mask:
        """The elements that hold the title. Their names describe the whole page, so they tell nothing of a part."""
        titles = self.table.mask_of(self.title_rows) if self.title_rows else self.table.tagged("body")
        return self.table.holding(titles) > 0

    def around(self, row: int, levels: int) -> set[str]:
        """Return the tags, as `<td>`, and the `OFFER_PARTS` of the `rows_around` an element."""
        found: set[str] = set()
        for above in self.rows_around(row, levels):
            found |= offer_parts(self.table.names[above])
            found.add(f"<{self.table.tags[above]}>")
        return found

    def rows_around(self, row: int, levels: int) -> list[int]:
        """Return an element and its nearest ancestors, short of those that hold the title."""
        rows: list[int] = []
        while len(rows) < levels and row and not self.spine[row]:
            rows.append(row)
            row = self.table.parents[row]
        return rows

    @cached_property
    def is_struck(self) -> Mask:
        return self.table.within(self.table.marked("struck") & ~self.spine)

    @cached_property
    def is_hidden(self) -> Mask:
        return self.table.within(self.table.marked("hidden") & ~self.spine)

    @cached_property
    def is_aside(self) -> Mask:
        """Which elements are in menus, banners and other items' teasers."""
        tops = self.table.marked("furniture") | self.is_card | self.table.mask_of(list(self._related_sections()))
        return self.table.within(tops & ~self.spine)

    @cached_property
    def is_main(self) -> Mask:
        return ~(self.is_aside | self.is_hidden)

    @cached_property
    def main_nodes(self) -> Mask:
        """Which text nodes are neither hidden nor aside."""
        return self.is_main[self.table.owners]

    @cached_property
    def aside_bounds(self) -> list[int]:
        """The offsets at which the text passes into what is aside, and out of it again."""
        changes = np.diff(self.is_aside[self.table.owners], prepend=False)
        return list(self.table.offsets[changes].tolist())

    @cached_property
    def is_card(self) -> Mask:
        """Which elements are small blocks that link to another page, beside others like them."""
        table = self.table
        links = np.flatnonzero(table.tagged("a")).tolist()
        has_link = table.mask_of([a for a in links if not _NOT_A_PAGE.match(table.elements[a].get("href", "").strip())])
        for _ in range(_DEEPEST_LINK):
            has_link[table.parents[has_link]] = True
        rows = np.flatnonzero(has_link & (table.sizes <= _LARGEST_CARD) & ~self.spine)
        names, name_ids = table.name_ids
        first_words = interned(text.partition(" ")[0] for text in names)[1][name_ids[rows]]
        kinds = (table.parents[rows] * len(table) + table.tag_ids[rows]) * len(names) + first_words
        is_listed, is_image = table.tagged("li", "article", "a")[rows], table.tagged("img")
        is_plain = is_listed | (table.holding(is_image) > is_image)[rows]
        # Two large blocks with links and pictures are more often a page's gallery and its offer than two cards.
        may_be_a_column = ~is_listed & (table.sizes[rows] > _LARGEST_OF_TWO_CARDS)
        are_cards = is_plain & (ranks_within(kinds * is_plain)[1] > 1 + may_be_a_column)
        others = rows[~are_cards & (ranks_within(kinds)[1] >= _MANY_CARDS)].tolist()
        # Most such blocks are entries of menus, and a search for a digit is many times faster.
        priced = (row for row in others if _DIGIT.search(text := table.text_of(row)) and PRICE.search(text))
        return table.mask_of([*rows[are_cards], *priced])

    def _related_sections(self) -> Iterator[int]:
        table, (starts, ends) = self.table, self.table.places
        headings = table.tagged("h2", "h3", "h4") & (starts > self.centre) & (ends - starts < 60)
        for heading in np.flatnonzero(headings).tolist():
            if words("related").match(self.lower[starts[heading] : ends[heading]]):
                wrappers = (row for row in self.rows_around(heading, 4) if table.sizes[row] == table.sizes[heading])
                for sibling in table.elements[min(wrappers, default=heading)].itersiblings("*"):
                    if sibling.tag == table.tags[heading]:
                        break
                    yield table.rows[sibling]

    @cached_property
    def node_closeness(self) -> Numbers:
        """For each text node, 1 if it is beside the title, falling towards 0 with the texts that a reader passes."""
        steps = running(self.main_nodes)
        if not self.title_rows:
            return np.asarray(1 / (1.5 + steps / 4 / _HALF_DISTANCE))
        ahead = steps - steps[self.table.firsts[self.title_rows], None]
        return np.asarray(1 / (1 + np.maximum(ahead, -_BACKWARDS * ahead).min(0) / _HALF_DISTANCE))

    @cached_property
    def row_closeness(self) -> Numbers:
        """For each element, the closeness of its first text, or 0 if it is aside."""
        return np.asarray(self.node_closeness[self.table.firsts] * ~self.is_aside)

    def closeness(self, offset: int) -> float:
        return float(self.node_closeness[self.index_at(offset)])
