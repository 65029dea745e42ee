"""A page about one item, as a reader finds their way on it: its title, what lies near, and what is about others."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import accumulate, chain, islice, zip_longest
from typing import TYPE_CHECKING, NamedTuple

from lxml.html import HtmlElement

from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.align import Slice, fold
from emodels_pipeline.document.hints import hints, is_hidden
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Markup, Node
from emodels_pipeline.document.subject import likeness, page_titles, subject_of, with_subtypes
from emodels_pipeline.fields import money
from emodels_pipeline.fields.url import absolute_url, base_url
from emodels_pipeline.fields.words import lower, words

if TYPE_CHECKING:
    from emodels_pipeline.fields.type import Role, Support

PRODUCT = (*with_subtypes("Product"), "book")
ARTICLE = with_subtypes("Article")
JOB = with_subtypes("JobPosting")
ANY_ITEM = (*PRODUCT, *ARTICLE, *JOB, "recipe", "event", "movie", "realestatelisting")

_ASIDE = re.compile(
    r"\b(?:related|recommend\w*|upsells?|(?:cross ?)?sells|cross ?sell|similar|recently|mini ?(?:cart|basket|bag)"
    r"|cart drawer|(?:site|page|main|global) (?:footer|header|nav|menu)|mega ?menu|navbar|announcement"
    r"|cookies?|consent|onetrust|modal|popup|popover)\b"
)
_NOT_A_PAGE = re.compile(r"#|javascript:|mailto:|tel:|$|.*\.(?:jpe?g|png|webp|gif|pdf)\b", re.IGNORECASE)
_TITLE_HINT = re.compile(r"\b(?:title|name|headline)\b")
_TITLE_TAGS: dict[object, float] = {"h1": 1.5, "h2": 0.3, "h3": 0.0, "h4": 0.0, "big": 0.2, "font": 0.2}
_EXACT_TITLE = 0.2
_OPENING_LIKENESS = 0.55
_SEPARATOR = re.compile(r" ?[:|] | [-–—] ")
_LONGEST_TITLE = 300
_MOST_TITLES = 2000
_LARGEST_CARD = 30
_LARGEST_OF_TWO_CARDS = 12
_MANY_CARDS = 4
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


def _looks_like_a_card(element: HtmlElement) -> bool:
    return element.tag in _CARD_TAGS or next(element.iterdescendants("img"), None) is not None


def _opens_a_title(text: str, titles: list[str]) -> bool:
    """Tell whether a text is one of the page's titles, or the words that one has before an author or a site."""
    return any(
        title == text or (title.startswith(text) and " " in text and _SEPARATOR.match(title, len(text)))
        for title in titles
    )


def _without_markup(document: Document) -> "Layout":
    return Layout(document, visible_only=True)


class Layout:
    """Get it by `layout_of`, so that all the fields of a page share one."""

    def __init__(self, document: Document, visible_only: bool = False) -> None:
        self.document = document
        self.visible_only = visible_only
        self.markup = Markup(Document(Page("", b""))) if visible_only else document.derived(Markup)
        self.lower = lower(document.text)
        self.supports: dict[Role, dict[Hashable, Support]] = {}
        self._subjects: dict[tuple[str, ...], Node] = {}
        self._offsets = [node.offset for node in document.nodes]

    def slice_of(self, element: HtmlElement) -> Slice:
        """Return where an element's text is in the document's."""
        if not (indexes := self.document.nodes_in(element)):
            offset = self._offsets[indexes.start] if indexes.start < len(self._offsets) else len(self.lower)
            return offset, offset
        return self.document.text_slice(indexes)

    def shown(self, start: int, end: int) -> Mention:
        return Mention(" ".join(self.document.text[start:end].split()), (start, end))

    def text_of(self, element: HtmlElement) -> Mention:
        return self.shown(*self.slice_of(element))

    def attribute(self, element: HtmlElement, name: str) -> Mention:
        text = element.get(name, "").strip()
        return Mention(text, path=f"{element.getroottree().getpath(element)}/@{name}", text=text)

    @property
    def url_path(self) -> str:
        return re.sub(r"^\w+://[^/]*|[?#].*", "", self.document.url)

    def index_at(self, offset: int) -> int:
        return max(bisect_right(self._offsets, offset) - 1, 0)

    def element_at(self, offset: int) -> HtmlElement:
        return self.document.nodes[self.index_at(offset)].element if self._offsets else self.document.tree

    def absolute(self, mention: Mention) -> Mention:
        """Resolve a reference against the page. One that gives no web address has no value."""
        url = mention.value and absolute_url(mention.value.replace(" ", "%20"), self.document.derived(base_url))
        return mention.meaning(url if url and url.lower().startswith(("http://", "https://")) else None)

    @cached_property
    def lines(self) -> list[Line]:
        return [Line(*match.span(), match[0]) for match in re.finditer(r".+", self.lower)]

    def named(self, pattern: re.Pattern[str]) -> list[HtmlElement]:
        """Return the elements whose `hints` match a pattern, in the page's order."""
        matching = set(filter(pattern.search, set(self._hints.values())))
        return [element for element, names in self._hints.items() if names in matching]

    @cached_property
    def _hints(self) -> dict[HtmlElement, str]:
        return {element: hints(element) for element in self.document.tree.iter("*")}

    @cached_property
    def page_titles(self) -> list[Mention]:
        return page_titles(self.document, self.markup)

    def subject(self, types: tuple[str, ...]) -> Node:
        """Return the object that the markup has for the page's own item, if that is of one of these types."""
        if types not in self._subjects:
            self._subjects[types] = subject_of(self.document, self.markup, types)
        return self._subjects[types]

    @cached_property
    def _title_elements(self) -> list[HtmlElement]:
        """The element that shows the title, and its copies for other screen sizes."""
        stated = (*self.subject(ANY_ITEM).texts("name", "headline", "title"), *self.page_titles)
        known = [mention.value for mention in stated[:6]]
        named = set(self.named(_TITLE_HINT))
        if not self._has_h1:
            named.update(node.element for node in self.document.nodes if _opens_a_title(node.text, known))
        candidates = (element for element in self._hints if element.tag in _TITLE_TAGS or element in named)
        scored = []
        for element in islice(candidates, _MOST_TITLES):
            start, end = self.slice_of(element)
            if 1 < end - start <= _LONGEST_TITLE:
                text = self.document.text[start:end]
                scored.append((self._title_score(element, text, known), fold(text), element))
        # Where the page's titles only name its site, a heading need not resemble them.
        least = 0.2 if all(self.is_site_name(title, 0.5) for title in known) else 1.5
        if not scored or (best := max(scored, key=lambda entry: entry[0]))[0] < least:
            return []
        copies = [e for score, text, e in scored if text == best[1] and e is not best[2] and score > best[0] - 1.3]
        return [best[2], *copies[:3]]

    @cached_property
    def _has_h1(self) -> bool:
        return any(map(self.document.nodes_in, self.document.tree.iter("h1")))

    def _title_score(self, element: HtmlElement, text: str, known: list[str]) -> float:
        is_logo = self.is_site_name(text, 0.85) or any(link.get("href") == "/" for link in element.iterdescendants("a"))
        least = _OPENING_LIKENESS * (not self._has_h1 and _opens_a_title(text, known))
        resemblance = -2 if is_logo else 3 * max([least, *(likeness(text, title) for title in known)])
        is_link = element.tag == "a" or next(element.iterancestors("a", "nav"), None) is not None
        return (
            resemblance
            + _TITLE_TAGS.get(element.tag, 0)
            + _EXACT_TITLE * (text in known and not self._has_h1)
            - is_link
        )

    def is_site_name(self, text: str, degree: float) -> bool:
        names = (self.document.page.site.partition(".")[0], *(m.value for m in self.markup.meta("og:site_name")[:1]))
        return any(likeness(text, name) > degree for name in names)

    @cached_property
    def heading(self) -> Mention | None:
        """The title as the page shows it."""
        return self.text_of(self._title_elements[0]) if self._title_elements else None

    @cached_property
    def title(self) -> str:
        stated = (*self.subject(ANY_ITEM).texts("name", "title"), *self.page_titles)
        return next((mention.value for mention in (self.heading, *stated) if mention), "")

    @cached_property
    def centre(self) -> int:
        """Where the title is in the text."""
        return self.slice_of(self._title_elements[0])[0] if self._title_elements else 0

    @cached_property
    def _spine(self) -> set[HtmlElement]:
        """The elements that hold the title. Their names describe the whole page, so they tell nothing of a part."""
        titles = self._title_elements or self.document.tree.findall("body")
        return {element for title in titles for element in (title, *title.iterancestors())}

    def surroundings(self, element: HtmlElement, levels: int) -> Iterator[HtmlElement]:
        """Yield an element and its nearest ancestors, short of those that hold the title."""
        for around in islice(chain([element], element.iterancestors()), levels):
            if around in self._spine:
                return
            yield around

    def hints_around(self, element: HtmlElement, levels: int) -> str:
        return " ".join(self._hints.get(around, "") for around in self.surroundings(element, levels))

    def _with_descendants(self, tops: set[HtmlElement]) -> set[HtmlElement]:
        inside: set[HtmlElement] = set()
        for element in self._hints:
            if element in tops and element not in inside and element not in self._spine:
                inside.update(element.iter("*"))
        return inside

    @cached_property
    def hidden(self) -> set[HtmlElement]:
        return self._with_descendants(set(filter(is_hidden, self._hints)))

    @cached_property
    def aside(self) -> set[HtmlElement]:
        """The elements of menus, banners and other items' teasers."""
        furniture = self.document.tree.iter("nav", "footer", "dialog")
        return self._with_descendants({*furniture, *self.named(_ASIDE), *self.cards, *self._related_sections()})

    @cached_property
    def aside_bounds(self) -> list[int]:
        """The offsets at which the text passes into what is `aside`, and out of it again."""
        bounds: list[int] = []
        for node in self.document.nodes:
            if (node.element in self.aside) != len(bounds) % 2:
                bounds.append(node.offset)
        return bounds

    @cached_property
    def cards(self) -> list[HtmlElement]:
        """The small blocks that link to another page, beside others like them."""
        linking: dict[HtmlElement, None] = {}
        for link in self.document.tree.iter("a"):
            if leads_to_page(link):
                for element in self.surroundings(link, 8):
                    if element in linking or len(self.document.nodes_in(element)) > _LARGEST_CARD:
                        break
                    linking[element] = None
        kinds = {
            element: (element.getparent(), element.tag, self._hints[element].partition(" ")[0]) for element in linking
        }
        counts = Counter(kinds.values())
        plain_cards = Counter(kind for element, kind in kinds.items() if _looks_like_a_card(element))
        return [
            element
            for element, kind in kinds.items()
            if (plain_cards[kind] > 1 + self._may_be_a_column(element) and _looks_like_a_card(element))
            or (counts[kind] >= _MANY_CARDS and money.PRICE.search(self.document.text, *self.slice_of(element)))
        ]

    def _may_be_a_column(self, element: HtmlElement) -> bool:
        """Two large blocks with links and pictures are more often a page's gallery and its offer than two cards."""
        return element.tag not in _CARD_TAGS and len(self.document.nodes_in(element)) > _LARGEST_OF_TWO_CARDS

    def _related_sections(self) -> Iterator[HtmlElement]:
        for heading in self.document.tree.iter("h2", "h3", "h4"):
            start, end = self.slice_of(heading)
            if start > self.centre and end - start < 60 and words("related").match(self.lower[start:end]):
                top = heading
                for around in self.surroundings(heading, 4):
                    top = around if self.slice_of(around) == (start, end) else top
                for sibling in top.itersiblings("*"):
                    if sibling.tag == heading.tag:
                        break
                    yield sibling

    @cached_property
    def _steps(self) -> list[int]:
        """For each text node, how many a reader passes on the way to it."""
        return list(accumulate((self.is_main(node.element) for node in self.document.nodes), initial=0))

    @cached_property
    def _anchors(self) -> list[int]:
        return [self._steps[self.document.nodes_in(title).start] for title in self._title_elements]

    def closeness(self, offset: int) -> float:
        """Return 1 for a place beside the title, falling towards 0 with the distance from it."""
        here = self._steps[self.index_at(offset)]
        steps = (max(here - anchor, _BACKWARDS * (anchor - here)) for anchor in self._anchors)
        return 1 / (1 + min(steps, default=_HALF_DISTANCE / 2 + here / 4) / _HALF_DISTANCE)

    def is_main(self, element: HtmlElement) -> bool:
        return element not in self.aside and element not in self.hidden

    def captioned(self, caption: str) -> Iterator[Mention]:
        """Yield what follows one of the `words` at the start of a line: after a colon, or on the next line."""
        opens = words(caption).match
        for line, following in zip_longest(self.lines, self.lines[1:]):
            if not (match := opens(line.text)) or not self.is_main(self.element_at(line.start)):
                continue
            rest = re.match(r" ?([:：]) ?|$", line.text[match.end() :])
            if rest and (start := line.start + match.end() + rest.end()) < line.end:
                yield self.shown(start, line.end)
            elif rest and following and self._is_value(line, following, bool(rest[1])):
                yield self.shown(following.start, following.end)

    def _is_value(self, caption: Line, line: Line, has_colon: bool) -> bool:
        in_table = any(e.tag in ("dt", "th", "td") for e in self.surroundings(self.element_at(caption.start), 3))
        is_pair = has_colon or in_table or self._are_one_row(caption, line)
        return is_pair and not line.text.endswith(":") and self.is_main(self.element_at(line.start))

    def _are_one_row(self, caption: Line, line: Line) -> bool:
        """Tell whether an element holds these two lines and no more, as a row of a table that is built of `<div>`s."""
        places = map(self.slice_of, self.surroundings(self.element_at(caption.start), 3))
        return (caption.start, line.end) in places
