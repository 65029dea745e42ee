"""Labelling a crawl's pages with its items, in two passes: each page alone, and then a site's pages together."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from emodels_pipeline.document.align import MAX_PLACES
from emodels_pipeline.document.document import Document
from emodels_pipeline.document.page import LabelledPage, Page, Span, Value
from emodels_pipeline.scratch import ScratchTable
from emodels_pipeline.store.labelling.places import PagePlaces
from emodels_pipeline.store.labelling.report import ClassReport, Report
from emodels_pipeline.store.labelling.rows import arrange
from emodels_pipeline.store.labelling.scraped import ScrapedPage
from emodels_pipeline.store.labelling.shapes import DictShapes
from emodels_pipeline.store.labelling.site import SiteFields
from emodels_pipeline.store.labelling.values import Fields, fields_of

LIST_SUFFIX = "List"

# A site's pages share a template, so a sample of them says as much as all.
_SAMPLE_PAGES = 200

Kind = str | int
"""An item's class, or for a dict the number of its shape."""


@dataclass
class DictShape:
    """One shape of dict: on how many pages it is, and which of its keys have values that those pages have."""

    pages: int = 0
    keys: set[str] = field(default_factory=set)


class LabelledItem(NamedTuple):
    labelled: LabelledPage
    item_class: str
    markdown: str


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
        self._shapes = DictShapes()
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

    def labels(self, class_of: Callable[[Kind], str]) -> Iterator[LabelledItem]:
        """Yield a site's pages together. A list's class is its records' with `List` after it."""
        for site in self._sites:
            known = self._learn(self._sites.values(site, step=self._sites.count(site) // _SAMPLE_PAGES + 1))
            for aligned in self._sites.values(site):
                page = replace(aligned.page, body=zlib.decompress(aligned.page.body))
                for group in aligned.groups:
                    is_list = group.is_list or known[group.kind, True].holds(group.items[0])
                    item_class = class_of(group.kind) + (LIST_SUFFIX if is_list else "")
                    report = self.report.classes.setdefault(item_class, ClassReport())
                    items = [known[group.kind, is_list].settle(fields, page, report) for fields in group.items]
                    if taught := [item for item in items if item]:
                        report.pages += 1
                        yield LabelledItem(
                            _as_list(taught, aligned) if is_list else taught[0], item_class, aligned.markdown
                        )
                    self.report.skipped += Counter({"no value is on the page": len(items) - len(taught)})

    def _groups(self, scraped: ScrapedPage, places: PagePlaces) -> Iterator[_ItemGroup]:
        kinds: dict[Kind, dict[str, tuple[Fields, bool]]] = defaultdict(dict)
        for item in sorted(scraped.items, key=lambda item: item.is_dropped):
            fields = fields_of(item, scraped, places, self._excluded)
            kind = item.item_class or self._shapes.number({name.partition(".")[0] for name in fields})
            kinds[kind].setdefault(_identity(fields), (fields, item.is_dropped))
        for kind, distinct in kinds.items():
            items, are_dropped = zip(*distinct.values(), strict=True)
            arranged, is_list = arrange(items, places.table)
            kept = [fields for index, fields in arranged.items() if not are_dropped[index]]
            if is_list:
                self.report.skipped += Counter({"in no row of a list": are_dropped.count(False) - len(kept)})
            if kept:
                self._count_shape(kind, kept)
                yield _ItemGroup(kind, kept, is_list)

    def _count_shape(self, kind: Kind, items: list[Fields]) -> None:
        if isinstance(kind, int):
            self.shapes[kind].pages += 1
            for fields in items:
                found = (name for name, value in fields.items() if any(part.places for part in value.parts))
                self.shapes[kind].keys.update(name.partition(".")[0] for name in found)

    def _learn(self, sample: Iterable[_Aligned]) -> Mapping[tuple[Kind, bool], SiteFields]:
        """Return what is known of each kind's single items, and of its records in lists."""
        items: dict[tuple[Kind, bool], list[tuple[Fields, dict[int, int]]]] = defaultdict(list)
        for aligned in sample:
            for group in aligned.groups:
                cues = {} if group.is_list else aligned.cues
                items[group.kind, group.is_list] += [(fields, cues) for fields in group.items]
        known = {key: SiteFields(examples, self._filled_before) for key, examples in items.items()}
        return defaultdict(lambda: SiteFields([], self._filled_before), known)


def _identity(fields: Fields) -> str:
    """Return what an item that was yielded twice has both times, unlike a time or a random id."""
    return repr({name: value.label for name, value in fields.items() if any(part.places for part in value.parts)})


def _as_list(items: list[LabelledPage], aligned: _Aligned) -> LabelledPage:
    labels: dict[str, Value] = {"records": [dict(item.labels) for item in items]}
    spans = {"records": [span for item in items for parts in item.spans.values() for span in parts]}
    if aligned.next:
        labels["next"], spans["next"] = aligned.next[0], [aligned.next[1]]
    return LabelledPage(items[0].page, labels, spans)
