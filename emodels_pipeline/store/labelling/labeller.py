"""Labelling a crawl's pages with its items, in two passes: each page alone, and then a site's pages together."""

import math
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from emodels_pipeline.document.align import MAX_PLACES
from emodels_pipeline.document.document import Document
from emodels_pipeline.document.markdown import RENDERER_VERSION
from emodels_pipeline.document.page import LabelledPage, Page, Span, Value
from emodels_pipeline.scratch import ScratchTable
from emodels_pipeline.store.labelling.places import PagePlaces
from emodels_pipeline.store.labelling.report import ClassReport, Report
from emodels_pipeline.store.labelling.rows import arrange
from emodels_pipeline.store.labelling.site import SiteFields
from emodels_pipeline.store.labelling.values import Fields, ScrapedPage, fields_of
from emodels_pipeline.store.records import Record

# A site's pages share a template, so a sample of them says as much as all.
_SAMPLE_PAGES = 200

Kind = str | int
"""An item's class, or for a dict the number of its shape."""
ALIKE = 0.5

# Jobs, books and houses all have these, so they count for little.
_GENERIC = {"name", "description", "url", "link", "image", "id", "date", "category", "text", "tag", "type", "source"}
_GENERIC_WEIGHT = 0.25
_SYNONYMS = {"title": "name", "headline": "name", "productname": "name", "imageurl": "image", "img": "image"}


@dataclass
class DictShape:
    """One shape of dict: on how many pages it is, and which of its keys have values that those pages have."""

    pages: int = 0
    keys: set[str] = field(default_factory=set)


class _ItemGroup(NamedTuple):
    """A page's items of one kind."""

    kind: Kind
    items: list[Fields]
    is_list: bool


class _Aligned(NamedTuple):
    """A page after the first pass. Its body is compressed."""

    page: Page
    markdown: str
    groups: list[_ItemGroup]
    cues: dict[int, int]
    next: tuple[str, Span | None] | None


class Labeller:
    """Give it every page, and then take the labels. It keeps the pages on disk, and one site's sample in memory."""

    def __init__(self, excluded: Collection[str] = (), filled_before: Collection[str] = ()) -> None:
        self.report = Report()
        self.shapes: dict[int, DictShape] = defaultdict(DictShape)
        self._excluded, self._filled_before = excluded, filled_before
        self._keys: list[set[str]] = []
        self._sites = ScratchTable[_Aligned]()

    def add(self, scraped: ScrapedPage) -> None:
        """Raises `PageError` if the page cannot be read."""
        document = Document(scraped.page)
        places = PagePlaces(document, MAX_PLACES + 5 * len(scraped.items))
        markdown, groups = document.markdown, list(self._groups(scraped, places))
        links = places.find(scraped.next) if scraped.next and any(group.is_list for group in groups) else []
        link = (scraped.next, links[0].span) if scraped.next and links else None
        page = replace(scraped.page, body=zlib.compress(scraped.page.body, 1))
        self._sites.add(page.site, _Aligned(page, markdown, groups, places.cues(), link))

    def labels(self, class_of: Callable[[Kind], str], labelled_by: str) -> Iterator[Record]:
        """Yield a site's pages together. A list's class is its records' with `List` after it."""
        for site in self._sites:
            known = self._learn(self._sites.values(site, step=self._sites.count(site) // _SAMPLE_PAGES + 1))
            for aligned in self._sites.values(site):
                page = replace(aligned.page, body=zlib.decompress(aligned.page.body))
                for group in aligned.groups:
                    is_list = group.is_list or known[group.kind, True].holds(group.items[0])
                    item_class = class_of(group.kind) + ("List" if is_list else "")
                    report = self.report.classes.setdefault(item_class, ClassReport())
                    items = [known[group.kind, is_list].settle(fields, page, report) for fields in group.items]
                    if taught := [item for item in items if item]:
                        report.pages += 1
                        labelled = _as_list(taught, aligned) if is_list else taught[0]
                        yield Record(labelled, item_class, labelled_by, aligned.markdown, RENDERER_VERSION)
                    self.report.skipped += Counter({"no value is on the page": len(items) - len(taught)})

    def _groups(self, scraped: ScrapedPage, places: PagePlaces) -> Iterator[_ItemGroup]:
        kinds: dict[Kind, dict[str, tuple[Fields, bool]]] = defaultdict(dict)
        for item in sorted(scraped.items, key=lambda item: item.is_dropped):
            fields = fields_of(item, scraped, places, self._excluded)
            kind = item.item_class or self._shape_of({name.partition(".")[0] for name in fields})
            # An item that was yielded twice has the same values on the page, though not the same time or random id.
            kinds[kind].setdefault(repr(_found(fields)), (fields, item.is_dropped))
        for kind, distinct in kinds.items():
            items, are_dropped = zip(*distinct.values(), strict=True)
            arranged, is_list = arrange(items, places.table)
            kept = [fields for index, fields in arranged.items() if not are_dropped[index]]
            if is_list:
                self.report.skipped += Counter({"in no row of a list": are_dropped.count(False) - len(kept)})
            if kept and isinstance(kind, int):
                self.shapes[kind].pages += 1
                self.shapes[kind].keys.update(name.partition(".")[0] for fields in kept for name in _found(fields))
            if kept:
                yield _ItemGroup(kind, kept, is_list)

    def _shape_of(self, keys: set[str]) -> int:
        """Number the kinds of dict as they come. Empty keys may be left out, so a subset is of the same shape."""
        scores = [1.0 if keys <= known or known <= keys else likeness(keys, known) for known in self._keys]
        if max(scores, default=0) >= ALIKE:
            return scores.index(max(scores))
        self._keys.append(keys)
        return len(scores)

    def _learn(self, sample: Iterable[_Aligned]) -> Mapping[tuple[Kind, bool], SiteFields]:
        """Return what is known of each kind's single items, and of its records in lists."""
        items: dict[tuple[Kind, bool], list[tuple[Fields, dict[int, int]]]] = defaultdict(list)
        for aligned in sample:
            for group in aligned.groups:
                cues = {} if group.is_list else aligned.cues
                items[group.kind, group.is_list] += [(fields, cues) for fields in group.items]
        known = {key: SiteFields(examples, self._filled_before) for key, examples in items.items()}
        return defaultdict(lambda: SiteFields([], self._filled_before), known)


def _found(fields: Fields) -> dict[str, Value]:
    return {name: value.label for name, value in fields.items() if any(part.places for part in value.parts)}


def _as_list(items: list[LabelledPage], aligned: _Aligned) -> LabelledPage:
    labels: dict[str, Value] = {"records": [dict(item.labels) for item in items]}
    spans = {"records": [span for item in items for parts in item.spans.values() for span in parts]}
    if aligned.next:
        labels["next"], spans["next"] = aligned.next[0], [aligned.next[1]]
    return LabelledPage(items[0].page, labels, spans)


def likeness(first: Collection[str], second: Collection[str]) -> float:
    """Return the cosine of two sets of keys, whatever their case, separators or plurals."""
    ours, theirs = _plain(first), _plain(second)
    sizes = _weight(ours) * _weight(theirs)
    return _weight(ours & theirs) / math.sqrt(sizes) if sizes else 0.0


def _plain(keys: Collection[str]) -> set[str]:
    words = (re.sub(r"[\W_]", "", key.rpartition(".")[2].lower()).removesuffix("s") for key in keys)
    return {_SYNONYMS.get(word, word) for word in words}


def _weight(keys: set[str]) -> float:
    return sum(_GENERIC_WEIGHT if key in _GENERIC else 1 for key in keys)
