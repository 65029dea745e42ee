"""The columns that lists add to a page's node table."""

import re
from functools import cached_property, lru_cache
from zlib import crc32

import numpy as np

from emodels_pipeline.document import Document
from emodels_pipeline.document.align import Slice
from emodels_pipeline.document.dates import find_dates
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.table import Indexes, Mask, interned
from emodels_pipeline.document.vocabulary import bits_of
from emodels_pipeline.fields.money import Amount, amounts

FRAME = ("navigation", "footer", "overlay", "hidden")

# A name on an element that holds most of the page, such as `has-sidebar`, describes the layout and not a region.
_MOST_OF_THE_PAGE = 0.7
_CLASSES_READ = 4
_END_NUMBER = re.compile(r"\d+(?!\S)")
_FILE = re.compile(r"pdf|download|\.(?:docx?|xlsx?|pptx?|csv|zip|rtf|od[st])\b")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
# Times with no whole date, which `find_dates` leaves: `3 days ago`, `Mar 7`, `14:05`.
_LOOSE_TIME = re.compile(
    rf"\d(?: ?\w{{1,8}} ago\b|:\d\d| {_MONTH})|\b(?:vor|il y a|hace|há|{_MONTH}[a-z]{{0,6}}\.?) '?\d"
    r"|^\d\d? ?(?:[hdwmy]|mo|yr)$"
)
_DAY = re.compile(r"\b(?:(?:an?|one) \w+ ago|yesterday|today|heute|gestern|hier|ayer|вчера|сегодня|назад)\b")
DIGIT = re.compile(r"\d")
_LONGEST_DATED_TEXT = 120
_RAISED = str.maketrans("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻")
_POWER = re.compile(r"(?<=\w)[-+−]?[0-9]+")


@lru_cache(maxsize=8192)
def _class_keys(classes: str) -> tuple[int, ...]:
    """A class is known without its number, so that `post-17` and `post-18` are one."""
    names = dict.fromkeys(_END_NUMBER.sub("", classes).split())
    return (*(crc32(name.encode()) for name in names), *[0] * _CLASSES_READ)[:_CLASSES_READ]


@lru_cache(maxsize=8192)
def _words(tag: str, names: str) -> tuple[str, ...]:
    return f"tag:{tag}", *(f"class:{word}" for word in names.split())


class ListPage:
    """Get it by `Document.derived`. An element is known by its row in the table, since lists have rows of their own."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.table = table = document.table
        self.texts = [node.text for node in document.nodes]
        self.is_read = ~table.within(table.tagged("svg", "select"))[table.parents]
        # The first `<h1>` that shows a text, or 0.
        self.title = int((table.tagged("h1") & (table.sizes > 0)).argmax())
        anchors = np.flatnonzero(table.tagged("a")).tolist()
        references = ((link, table.elements[link].get("href", "").strip()) for link in anchors)
        self.hrefs = {link: href for link, href in references if href and not href.startswith(("#", "javascript:"))}
        self.is_link = table.mask_of(self.hrefs)
        self.is_file = table.mask_of([link for link, href in self.hrefs.items() if _FILE.search(href.lower())])
        self.regions = self._regions()
        # The length of each text node that is outside the menus, the footer and what is hidden.
        self.content_lengths: Indexes = table.lengths * ~self.nodes_inside(*FRAME)
        # For each element, a key for each of its first few classes. 0 stands for none.
        attributes, ids = interned([element.get("class", "") for element in table.elements])
        self.classes: Indexes = np.array(list(map(_class_keys, attributes))).take(ids, axis=0)
        self.first_classes = self.classes[:, 0]
        # Some elements only stress words, as a search does with those that were asked for.
        is_plain = table.tagged("b", "strong", "i", "em", "mark", "u", "sup", "sub") & (self.first_classes == 0)
        self.is_emphasis = is_plain | table.marked("highlight")
        self.has_digit = np.array([bool(DIGIT.search(text)) for text in self.texts], bool)
        self.amounts, self.dates = self._amounts(), self._dates()
        self.has_amount = np.bincount(list(self.amounts), minlength=len(self.texts)) > 0
        self.has_date = np.bincount(list(self.dates), minlength=len(self.texts)) > 0

    def _regions(self) -> Indexes:
        """Return for each element its kinds and those of its ancestors."""
        table = self.table
        # Replies may outgrow what they reply to, so their name holds unless the element has the page's heading too.
        replies = bits_of("comments", "reviews") * (table.holding(table.tagged("h1")) == 0)
        is_layout = table.sizes > _MOST_OF_THE_PAGE * len(self.texts)
        kinds = np.where(is_layout, table.kinds & (bits_of("main", "article", "results") | replies), table.kinds)
        return table.inherited(kinds * ~table.tagged("html", "body"))

    def inside(self, *kinds: str) -> Mask:
        return self.regions & bits_of(*kinds) > 0

    def nodes_inside(self, *kinds: str) -> Mask:
        return self.regions[self.table.owners] & bits_of(*kinds) > 0

    def words(self, element: int) -> tuple[str, ...]:
        """Return an element's tag and the words of its names, as features."""
        return _words(self.table.tags[element], self.table.names[element])

    def _amounts(self) -> dict[int, list[Amount]]:
        """Return each text node's amounts that have a currency, or stand alone in an element named as a price."""
        table, numbers = self.table, amounts(self.document)
        is_named = table.marked("price")
        is_priced = (is_named | is_named[table.parents])[table.owners]
        found: dict[int, list[Amount]] = {}
        for amount, node in zip(numbers, table.nodes_at([amount.start for amount in numbers]).tolist(), strict=True):
            is_alone = len(self.texts[node]) <= amount.end - amount.start + 3 and "%" not in self.texts[node]
            if amount.currency or (is_alone and is_priced[node]):
                found.setdefault(node, []).append(amount)
        return found

    def _dates(self) -> dict[int, Slice | None]:
        """Return the short text nodes that tell a time, and where each has a whole date."""
        is_short = self.table.lengths <= _LONGEST_DATED_TEXT
        found: dict[int, Slice | None] = dict.fromkeys(np.flatnonzero(self.nodes_inside("time") & is_short).tolist())
        found |= {index: None for index, text in enumerate(self.texts) if is_short[index] and _DAY.search(text.lower())}
        for index in np.flatnonzero(is_short & self.has_digit).tolist():
            node = self.document.nodes[index]
            if day := next(find_dates(node.text, self.document.locale), None):
                found[index] = node.offset + day.start, node.offset + day.end
            elif _LOOSE_TIME.search(node.text.lower()):
                found[index] = None
        return found

    @cached_property
    def hiders(self) -> Indexes:
        """For each element, the nearest around it that is hidden or is a footnote's mark, or 0."""
        table = self.table
        is_footnote = table.tagged("sup") & (table.holding(table.tagged("a") & ~self.is_link) > 0)
        return table.nearest(table.marked("hidden", "screen_reader") | is_footnote)

    def seen(self, element: int) -> Mention:
        """Return an element's text as a reader sees it: on one line, with raised powers, less its hidden parts."""
        table = self.table
        nodes = range(table.firsts[element], table.stops[element])
        seen = [node for node in nodes if self.hiders[table.owners[node]] <= element] or nodes
        text = "".join(map(self._with_spaces, seen))
        place = self.document.text_slice(range(seen[0], seen[-1] + 1)) if seen else table.place(element)
        return Mention(" ".join(text.split()), place)

    def _with_spaces(self, index: int) -> str:
        node, text = self.document.nodes[index], self.document.text
        start, end = node.offset, node.offset + len(node.text)
        is_power = node.element.tag == "sup" and _POWER.fullmatch(text, start, end)
        before, after = (" " * text[at : at + 1].isspace() for at in (start - 1, end))
        return f"{before}{node.text.translate(_RAISED) if is_power else node.text}{after}"
