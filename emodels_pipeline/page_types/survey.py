"""Getting one's bearings on a page: its title, what lies near it, and what is hidden or about something else."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import accumulate, chain, islice, zip_longest
from typing import NamedTuple
from urllib.parse import urljoin

from lxml.html import HtmlElement

from emodels_pipeline.document import Document
from emodels_pipeline.document.align import Slice, fold
from emodels_pipeline.models.features.candidates import title_of
from emodels_pipeline.models.features.surroundings import name_words
from emodels_pipeline.page_types.findings import Found, first
from emodels_pipeline.page_types.markup import Markup, Thing
from emodels_pipeline.page_types.words import lower, words

_NAMING_ATTRIBUTES = ("class", "id", "itemprop", "data-testid", "data-test", "data-qa")
_HIDING_CLASSES = frozenset({"hidden", "hide", "d-none", "is-hidden", "u-hidden", "ng-hide"})
_SHOWN_ON_SOME_SCREENS = re.compile(r":(?:block|flex|grid|inline)|\bd-(?:sm|md|lg|xl)-")
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_ASIDE = re.compile(
    r"\b(?:related|recommend\w*|upsells?|(?:cross ?)?sells|cross ?sell|similar|recently|mini ?(?:cart|basket|bag)"
    r"|cart drawer|(?:site|page|main|global) (?:footer|header|nav|menu)|mega ?menu|navbar|announcement"
    r"|cookies?|consent|onetrust|modal|popup|popover)\b"
)
_NOT_A_PAGE = re.compile(r"#|javascript:|mailto:|tel:|$|.*\.(?:jpe?g|png|webp|gif|pdf)\b", re.IGNORECASE)
_TITLE_HINT = re.compile(r"\b(?:title|name|headline)\b")
_TITLE_TAGS: dict[object, float] = {"h1": 1.5, "h2": 0.3, "h3": 0.0, "h4": 0.0, "big": 0.2, "font": 0.2}

_LONGEST_TITLE = 300
_MOST_TITLES = 2000
_LARGEST_CARD = 30
# At this many text nodes after the title, closeness has halved. What comes before the title counts as farther.
_HALF_DISTANCE = 30
_BACKWARDS = 3


class Line(NamedTuple):
    """A line of the document's text, in lower case."""

    start: int
    end: int
    text: str


@lru_cache(maxsize=4096)
def _split(names: str) -> str:
    return " ".join(name_words(names))


def hints(element: HtmlElement) -> str:
    """Return the words in an element's classes and ids: `salePrice` and `sale-price` both give `sale price`."""
    return _split(" ".join(filter(None, map(element.get, _NAMING_ATTRIBUTES))))


def likeness(one: str, other: str) -> float:
    """Return from 0 to 1 how alike two short texts are, in any script."""
    a, b = ({text[i : i + 2] for i in range(len(text))} for text in (fold(one[:400]), fold(other[:400])))
    return 2 * len(a & b) / (len(a) + len(b) or 1)


def _hides(element: HtmlElement) -> bool:
    classes = element.get("class", "")
    return (
        element.tag in ("template", "noscript", "option", "svg")
        or element.get("hidden") is not None
        or bool(_HIDING_STYLE.search(element.get("style", "")))
        or (not _HIDING_CLASSES.isdisjoint(classes.split()) and not _SHOWN_ON_SOME_SCREENS.search(classes))
    )


class Survey:
    """A page that is taken to be about one thing, whose schema.org type has one of the `kinds` as its ending."""

    def __init__(self, document: Document, kinds: tuple[str, ...]) -> None:
        self.document = document
        self.markup = Markup(document)
        self.lower = lower(document.text)
        self._kinds = kinds
        self._offsets = [node.offset for node in document.nodes]

    def slice_of(self, element: HtmlElement) -> Slice:
        """Return where an element's text is in the document's."""
        if not (indexes := self.document.nodes_in(element)):
            offset = self._offsets[indexes.start] if indexes.start < len(self._offsets) else len(self.lower)
            return offset, offset
        return self.document.text_slice(indexes)

    def shown(self, start: int, end: int) -> Found:
        return Found(" ".join(self.document.text[start:end].split()), (start, end))

    def text_of(self, element: HtmlElement) -> Found:
        return self.shown(*self.slice_of(element))

    def attribute(self, element: HtmlElement, name: str) -> Found:
        text = element.get(name, "").strip()
        return Found(text, path=f"{element.getroottree().getpath(element)}/@{name}", text=text)

    def scripts(self) -> Iterator[str]:
        """Yield the code of each script but JSON-LD."""
        return (script.text or "" for script in self.document.tree.iter("script") if "ld" not in script.get("type", ""))

    @property
    def url_path(self) -> str:
        return re.sub(r"^\w+://[^/]*|[?#].*", "", self.document.url)

    def index_at(self, offset: int) -> int:
        return max(bisect_right(self._offsets, offset) - 1, 0)

    def element_at(self, offset: int) -> HtmlElement:
        return self.document.nodes[self.index_at(offset)].element if self._offsets else self.document.tree

    def absolute(self, found: Found) -> Found:
        """Resolve a reference against the page. One that gives no web address has no value."""
        try:
            url = urljoin(self._base, found.value.replace(" ", "%20")) if found.value else ""
        except ValueError:
            url = ""
        return found.meaning(url if url.lower().startswith(("http://", "https://")) else None)

    @cached_property
    def _base(self) -> str:
        base = next((element.get("href") for element in self.document.tree.iter("base")), None)
        return urljoin(self.document.url, base or "")

    @cached_property
    def lines(self) -> list[Line]:
        return [Line(*match.span(), match[0]) for match in re.finditer(r".+", self.lower)]

    @cached_property
    def _page_titles(self) -> list[Found]:
        tagged, title = self.markup.meta("og:title", "twitter:title"), title_of(self.document)
        return [*tagged, Found(title, path="//title", text=title)] if title else tagged

    @cached_property
    def subject(self) -> Thing:
        """The object that the markup has for the page's own subject. Pages often mark up their neighbours too."""
        headings = [self.text_of(heading) for heading in islice(self.document.tree.iter("h1"), 5)]

        def fit(thing: Thing) -> float:
            name = first(thing.texts("name", "headline", "title"))
            if name is None or not (titles := [*self._page_titles[:5], *headings]):
                return 0.4
            return round(max(likeness(name.value, title.value) for title in titles), 1)

        things = self.markup.objects(*self._kinds)[:200]
        best = max(things, key=lambda thing: (fit(thing), len(thing.data)), default=Thing())
        return best if len(things) == 1 or fit(best) >= 0.4 else Thing()

    @cached_property
    def _title_elements(self) -> list[HtmlElement]:
        """The element that shows the title, and its copies for other screen sizes."""
        stated = (*self.subject.texts("name", "headline", "title"), *self._page_titles)
        known = [found.value for found in stated[:6]]
        tree = self.document.tree
        candidates = (e for e in tree.iter("*") if e.tag in _TITLE_TAGS or _TITLE_HINT.search(hints(e)))
        scored = []
        for element in islice(candidates, _MOST_TITLES):
            start, end = self.slice_of(element)
            if 1 < end - start <= _LONGEST_TITLE:
                text = self.document.text[start:end]
                is_logo = self._is_site_name(text, 0.85) or element.find(".//a[@href='/']") is not None
                score = (
                    (-2 if is_logo else 3 * max((likeness(text, title) for title in known), default=0))
                    + _TITLE_TAGS.get(element.tag, 0)
                    - any(above.tag in ("a", "nav") for above in element.iterancestors())
                )
                scored.append((score, fold(text), element))
        # Where the page's titles only name its site, a heading need not resemble them.
        least = 0.2 if all(self._is_site_name(title, 0.5) for title in known) else 1.5
        if not scored or (best := max(scored, key=lambda entry: entry[0]))[0] < least:
            return []
        copies = [e for score, text, e in scored if text == best[1] and e is not best[2] and score > best[0] - 1.3]
        return [best[2], *copies[:3]]

    def _is_site_name(self, text: str, degree: float) -> bool:
        names = (self.document.page.site.partition(".")[0], *(f.value for f in self.markup.meta("og:site_name")[:1]))
        return any(likeness(text, name) > degree for name in names)

    @cached_property
    def title(self) -> Found | None:
        return first(map(self.text_of, self._title_elements), self.subject.texts("name", "title"), self._page_titles)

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

    def _with_descendants(self, tops: set[HtmlElement]) -> set[HtmlElement]:
        inside: set[HtmlElement] = set()
        for element in self.document.tree.iter("*"):
            if element not in self._spine and (element in tops or element.getparent() in inside):
                inside.add(element)
        return inside

    @cached_property
    def hidden(self) -> set[HtmlElement]:
        return self._with_descendants(set(filter(_hides, self.document.tree.iter("*"))))

    @cached_property
    def aside(self) -> set[HtmlElement]:
        """The elements of menus, banners and other items' teasers."""
        tree = self.document.tree
        named = {e for e in tree.iter("*") if e.tag in ("nav", "footer", "dialog") or _ASIDE.search(hints(e))}
        return self._with_descendants({*named, *self.cards, *self._related_sections()})

    @cached_property
    def cards(self) -> list[HtmlElement]:
        """The small blocks that link to another page, beside others like them."""
        linking: dict[HtmlElement, None] = {}
        for link in self.document.tree.iter("a"):
            if not _NOT_A_PAGE.match(link.get("href", "").strip()):
                for element in self.surroundings(link, 8):
                    if element in linking or len(self.document.nodes_in(element)) > _LARGEST_CARD:
                        break
                    linking[element] = None
        kinds = {
            element: (element.getparent(), element.tag, hints(element).partition(" ")[0])
            for element in linking
            if element.tag in ("li", "article", "a") or element.find(".//img") is not None
        }
        counts = Counter(kinds.values())
        return [element for element, kind in kinds.items() if counts[kind] > 1]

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
        passed = (node.element not in self.hidden and node.element not in self.aside for node in self.document.nodes)
        return list(accumulate(passed, initial=0))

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

    def captioned(self, caption: str) -> Iterator[Found]:
        """Yield what follows one of the `words` at the start of a line: after a colon, or on the next line."""
        for line, following in zip_longest(self.lines, self.lines[1:]):
            if not (match := words(caption).match(line.text)) or not self.is_main(self.element_at(line.start)):
                continue
            rest = re.match(r" ?([:：]) ?|$", line.text[match.end() :])
            if rest and (start := line.start + match.end() + rest.end()) < line.end:
                yield self.shown(start, line.end)
            elif rest and following and self._is_value(line, following, bool(rest[1])):
                yield self.shown(following.start, following.end)

    def _is_value(self, caption: Line, line: Line, has_colon: bool) -> bool:
        in_table = any(e.tag in ("dt", "th", "td") for e in self.surroundings(self.element_at(caption.start), 3))
        return (has_colon or in_table) and not line.text.endswith(":") and self.is_main(self.element_at(line.start))
