"""A page about one item, as a reader finds their way on it: its title, what lies near, and what is about others."""

import re
from bisect import bisect_right
from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from lxml.html import HtmlElement

from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.align import Slice, fold
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Markup, Node
from emodels_pipeline.document.subject import likeness, page_titles, subject_of, with_subtypes
from emodels_pipeline.document.table import Indexes, Mask, Numbers, interned, ranks_within, running
from emodels_pipeline.document.urls import absolute_url, base_url
from emodels_pipeline.document.vocabulary import offer_parts
from emodels_pipeline.fields import money
from emodels_pipeline.fields.words import lower, words

if TYPE_CHECKING:
    from emodels_pipeline.fields.type import Role, Support

PRODUCT = (*with_subtypes("Product"), "book")
ARTICLE = with_subtypes("Article")
JOB = with_subtypes("JobPosting")
ANY_ITEM = (*PRODUCT, *ARTICLE, *JOB, "recipe", "event", "movie", "realestatelisting")

_NOT_A_PAGE = re.compile(r"#|javascript:|mailto:|tel:|$|.*\.(?:jpe?g|png|webp|gif|pdf)\b", re.IGNORECASE)
_TITLE_TAGS: dict[str, float] = {"h1": 1.5, "h2": 0.3, "h3": 0.0, "h4": 0.0, "big": 0.2, "font": 0.2}
_EXACT_TITLE = 0.2
_OPENING_LIKENESS = 0.55
_SEPARATOR = re.compile(r" ?[:|] | [-–—] ")
_OPENING_CAPTION = re.compile(r"[^\W\d][^:]{1,30}:(?!\S)")
_AFTER_CAPTION = re.compile(r" ?([:：]) ?|$")
_DIGIT = re.compile(r"\d")
_LONGEST_CAPTION = 30
_LONGEST_TITLE = 300
_MOST_TITLES = 2000
_LARGEST_CARD = 30
_LARGEST_OF_TWO_CARDS = 12
_MANY_CARDS = 4
_DEEPEST_LINK = 8
_CARD_TAGS = ("li", "article", "a")
# At this many text nodes after the title, closeness has halved. What comes before the title counts as farther.
_HALF_DISTANCE = 30
_BACKWARDS = 3


class Line(NamedTuple):
    """A line of the document's text, in lower case."""

    start: int
    end: int
    text: str


def layout_of(document: Document, visible_only: bool = False) -> "Layout":
    return document.derived(_without_markup if visible_only else Layout)


def leads_to_page(link: HtmlElement) -> bool:
    return not _NOT_A_PAGE.match(link.get("href", "").strip())


def _opens_a_title(text: str, titles: list[str]) -> bool:
    """Tell whether a text is one of the page's titles, or the words that one has before an author or a site."""
    return any(
        title == text or (title.startswith(text) and " " in text and _SEPARATOR.match(title, len(text)))
        for title in titles
    )


def _has_price(text: str) -> bool:
    """Most such blocks are entries of menus, and a search for a digit is many times faster."""
    return bool(_DIGIT.search(text) and money.PRICE.search(text))


def _without_markup(document: Document) -> "Layout":
    return Layout(document, visible_only=True)


class Layout:
    """Get it by `layout_of`, so that all the fields of a page share one."""

    def __init__(self, document: Document, visible_only: bool = False) -> None:
        self.document = document
        self.table = document.table
        self.visible_only = visible_only
        self.markup = Markup(Document(Page("", b""))) if visible_only else document.derived(Markup)
        self.lower = lower(document.text)
        self.supports: dict[Role, dict[Hashable, Support]] = {}
        self._subjects: dict[tuple[str, ...], Node] = {}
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

    @property
    def url_path(self) -> str:
        return re.sub(r"^\w+://[^/]*|[?#].*", "", self.document.url)

    def index_at(self, offset: int) -> int:
        return max(bisect_right(self._offsets, offset) - 1, 0)

    def row_at(self, offset: int) -> int:
        return int(self.table.owners[self.index_at(offset)]) if self._offsets else 0

    def element_at(self, offset: int) -> HtmlElement:
        return self.document.nodes[self.index_at(offset)].element if self._offsets else self.document.tree

    def absolute(self, mention: Mention) -> Mention:
        """Resolve a reference against the page. One that gives no web address has no value."""
        url = mention.value and absolute_url(mention.value.replace(" ", "%20"), self.document.derived(base_url))
        return mention.meaning(url if url and url.lower().startswith(("http://", "https://")) else None)

    @cached_property
    def lines(self) -> list[Line]:
        texts = self.lower.split("\n") if self.lower else []
        return list(map(Line, self.table.line_starts.tolist(), self.table.line_ends.tolist(), texts))

    @cached_property
    def main_lines(self) -> dict[int, Line]:
        """The lines that start neither hidden nor aside, by their numbers."""
        return self.lines_in(~(self.is_aside | self.is_hidden))

    def lines_in(self, elements: Mask) -> dict[int, Line]:
        """Return the lines that start in some elements, by their numbers."""
        rows = self.table.owners[self.table.nodes_at(self.table.line_starts)]
        return {number: self.lines[number] for number in np.flatnonzero(elements[rows]).tolist()}

    def named(self, pattern: re.Pattern[str]) -> list[HtmlElement]:
        """Return the elements whose `hints` match a pattern, in the page's order."""
        return self.table.elements_of(self.table.named(pattern))

    @cached_property
    def page_titles(self) -> list[Mention]:
        return page_titles(self.document, self.markup)

    def subject(self, types: tuple[str, ...]) -> Node:
        """Return the object that the markup has for the page's own item, if that is of one of these types."""
        if types not in self._subjects:
            self._subjects[types] = subject_of(self.document, self.markup, types)
        return self._subjects[types]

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

    @cached_property
    def _site_names(self) -> list[str]:
        return [self.document.page.site.partition(".")[0], *(m.value for m in self.markup.meta("og:site_name")[:1])]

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

    def surroundings(self, element: HtmlElement, levels: int) -> list[HtmlElement]:
        """Return an element and its nearest ancestors, short of those that hold the title."""
        return [self.table.elements[row] for row in self.rows_around(self.table.rows[element], levels)]

    def around(self, row: int, levels: int) -> set[str]:
        """Return the tags, as `<td>`, and the `OFFER_PARTS` of an element and its `surroundings`."""
        found: set[str] = set()
        for above in self.rows_around(row, levels):
            found |= offer_parts(self.table.names[above])
            found.add(f"<{self.table.tags[above]}>")
        return found

    def rows_around(self, row: int, levels: int) -> list[int]:
        rows: list[int] = []
        while len(rows) < levels and (parent := self._parents_off_spine[row]) >= 0:
            rows.append(row)
            row = parent
        return rows

    @cached_property
    def _parents_off_spine(self) -> list[int]:
        return [-1, *np.where(self.spine, -1, self.table.parents)[1:].tolist()]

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
    def hidden(self) -> set[HtmlElement]:
        return set(self.table.elements_of(self.is_hidden))

    @cached_property
    def aside(self) -> set[HtmlElement]:
        return set(self.table.elements_of(self.is_aside))

    def is_main(self, element: HtmlElement) -> bool:
        return element not in self.aside and element not in self.hidden

    @cached_property
    def row_closeness(self) -> Numbers:
        """For each element, the closeness of its first text, or 0 if it is aside."""
        return np.asarray(self.node_closeness[self.table.firsts] * ~self.is_aside)

    @cached_property
    def main_nodes(self) -> Mask:
        """Which text nodes are neither hidden nor aside."""
        return ~(self.is_aside | self.is_hidden)[self.table.owners]

    @cached_property
    def aside_bounds(self) -> list[int]:
        """The offsets at which the text passes into what is aside, and out of it again."""
        changes = np.diff(self.is_aside[self.table.owners], prepend=False)
        return list(self.table.offsets[changes].tolist())

    @cached_property
    def is_card(self) -> Mask:
        """Which elements are small blocks that link to another page, beside others like them."""
        table, rows = self.table, self._around_links()
        names, name_ids = table.name_ids
        first_words = interned(text.partition(" ")[0] for text in names)[1][name_ids[rows]]
        kinds = (table.parents[rows] * len(table) + table.tag_ids[rows]) * len(names) + first_words
        is_listed, is_image = table.tagged(*_CARD_TAGS)[rows], table.tagged("img")
        is_plain = is_listed | (table.holding(is_image) > is_image)[rows]
        # Two large blocks with links and pictures are more often a page's gallery and its offer than two cards.
        may_be_a_column = ~is_listed & (table.sizes[rows] > _LARGEST_OF_TWO_CARDS)
        are_cards = is_plain & (ranks_within(kinds * is_plain)[1] > 1 + may_be_a_column)
        others = rows[~are_cards & (ranks_within(kinds)[1] >= _MANY_CARDS)].tolist()
        priced = (row for row in others if _has_price(table.text_of(row)))
        return table.mask_of([*rows[are_cards], *priced])

    def _around_links(self) -> Indexes:
        table = self.table
        is_small = (table.sizes <= _LARGEST_CARD) & ~self.spine
        links = np.flatnonzero(table.tagged("a"))
        rows = links[[leads_to_page(table.elements[row]) for row in links.tolist()]]
        found = np.zeros(len(table), bool)
        for _ in range(_DEEPEST_LINK):
            rows = rows[is_small[rows]]
            found[rows] = True
            rows = table.parents[rows]
        return np.flatnonzero(found)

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

    def closeness(self, offset: int) -> float:
        return float(self.node_closeness[self.index_at(offset)])

    @cached_property
    def phrases(self) -> list[tuple[Line, Line | None]]:
        """The parts of the main lines that may open with a caption, each with the next."""
        phrases: list[tuple[Line, Line | None]] = []
        for number, line in self.main_lines.items():
            # A caption stands before a colon, or alone.
            if len(line.text) > _LONGEST_CAPTION and ":" not in line.text and "：" not in line.text:
                continue
            parts = self.cut(line)
            phrases += zip(parts, [*parts[1:], self.main_lines.get(number + 1)], strict=True)
        return phrases

    def cut(self, line: Line) -> list[Line]:
        """Cut a line that has several captions before each."""
        if line.text.count(":") < 2:
            return [line]
        nodes = self.document.nodes[self.index_at(line.start) + 1 : self.index_at(line.end - 1) + 1]
        cuts = {node.offset for node in nodes if _OPENING_CAPTION.match(node.text)}
        cuts |= {line.start + bar.end() for bar in re.finditer(" [|•·] ", line.text)}
        starts = sorted({line.start, *cuts})
        texts = (self.lower[start:end].rstrip(" |•·") for start, end in pairwise([*starts, line.end]))
        return [Line(start, start + len(text), text) for start, text in zip(starts, texts, strict=True)]

    def captioned(self, caption: str, with_pictures: bool = False) -> Iterator[Mention]:
        """Yield what follows one of the `words` at the start of a phrase: after a colon, or on the next line.

        `with_pictures`, it may be the `alt` of the caption's one picture, such as a logo.
        """
        opens = words(caption).match
        for line, following in self.phrases:
            if not (match := opens(line.text)) or not (rest := _AFTER_CAPTION.match(line.text, match.end())):
                continue
            if rest.end() < len(line.text):
                yield self.shown(line.start + rest.end(), line.end)
            elif with_pictures and rest[1] and len(pictures := self._pictures_after(line)) == 1:
                yield self.attribute(pictures[0], "alt")
            elif following and self._is_value(line, following, bool(rest[1])):
                yield self.shown(following.start, following.end)

    def _holders(self, line: Line) -> tuple[HtmlElement | None, HtmlElement]:
        """Return the largest element that holds no more than a line, and the smallest that holds more."""
        inner, outer = None, self.element_at(line.start)
        while self.slice_of(outer) == (line.start, line.end) and (parent := outer.getparent()) is not None:
            inner, outer = outer, parent
        return inner, outer

    def _pictures_after(self, caption: Line) -> list[HtmlElement]:
        holder, _ = self._holders(caption)
        pictures = () if holder is None else holder.iter("img")
        return [one for one in pictures if self.slice_of(one)[0] >= caption.end and len(one.get("alt", "")) > 1]

    def _is_value(self, caption: Line, line: Line, has_colon: bool) -> bool:
        """A caption that ends its block has no value: the next line belongs to something else."""
        if self.slice_of(self._holders(caption)[1])[1] <= line.start:
            return False
        in_table = self.around(self.row_at(caption.start), 3) & {"<dt>", "<th>", "<td>"}
        is_caption = line.text.endswith(":") or "<th>" in in_table & self.around(self.row_at(line.start), 3)
        return (has_colon or bool(in_table) or self._are_one_row(caption, line)) and not is_caption

    def _are_one_row(self, caption: Line, line: Line) -> bool:
        """Tell whether an element holds these two lines and no more, as a row of a table that is built of `<div>`s."""
        places = map(self.slice_of, self.surroundings(self.element_at(caption.start), 3))
        return (caption.start, line.end) in places
