"""Choosing the pages to train on."""

import heapq
import pickle
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from emodels_pipeline.document import LabelledPage
from emodels_pipeline.document.page import stable_hash
from emodels_pipeline.models.spool import spooled

# A site's pages share a template, so more of them teach little.
PAGES_PER_SITE = 30


class TrainingSample:
    """Some pages of every site, and every page that a person labelled. They wait on disk.

    A `limit` spreads so many pages over as many sites as there are.
    """

    def __init__(self, pages: Iterable[LabelledPage], limit: int | None = None) -> None:
        entries = list(spooled(_packed(pages)))
        others = (number for number, (_, labelled, _) in enumerate(entries) if not labelled.by_person)
        chosen = set(heapq.nlargest(limit or len(entries), others, key=lambda number: entries[number][0]))
        self._pages = [entry[1:] for number, entry in enumerate(entries) if number in chosen or entry[1].by_person]
        self.labels = [labelled.labels for labelled, _ in self._pages]

    def __len__(self) -> int:
        return len(self._pages)

    def __iter__(self) -> Iterator[LabelledPage]:
        return self.spread(len(self))

    def spread(self, count: int) -> Iterator[LabelledPage]:
        """Yield about so many pages, from all through the sample."""
        for kept, body in self._pages[:: max(len(self) // (count or 1), 1)]:
            yield replace(kept, page=replace(kept.page, body=zlib.decompress(body)))


def _packed(pages: Iterable[LabelledPage]) -> Iterator[tuple[tuple[int, int], LabelledPage, pickle.PickleBuffer]]:
    """Yield each page's priority, the page without its body, and that compressed."""
    seen: Counter[str] = Counter()
    for labelled in (labelled for labelled in pages if labelled.labels):
        page = labelled.page
        seen[page.site] += not labelled.by_person
        if labelled.by_person or seen[page.site] <= PAGES_PER_SITE:
            body = pickle.PickleBuffer(zlib.compress(page.body, 1))
            yield (-seen[page.site], stable_hash(page.url)), replace(labelled, page=replace(page, body=b"")), body
