"""Choosing the pages to train on, so that time and memory do not grow with the dataset."""

import heapq
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from emodels_pipeline.document import LabelledPage
from emodels_pipeline.document.page import stable_hash

# A site's pages share a template, so more of them teach little.
PAGES_PER_SITE = 30


class Sample:
    """Up to `limit` pages, spread over as many sites as there are, and every page that a person labelled.

    They are kept compressed.
    """

    def __init__(self, pages: Iterable[LabelledPage], limit: int) -> None:
        seen: Counter[str] = Counter()
        kept: list[tuple[int, int, int, LabelledPage]] = []
        by_people: dict[int, LabelledPage] = {}
        for number, labelled in enumerate(page for page in pages if page.labels):
            if labelled.by_person:
                by_people[number] = _compressed(labelled)
                continue
            page = labelled.page
            seen[page.site] += 1
            priority = -seen[page.site], stable_hash(page.url), number
            if seen[page.site] <= PAGES_PER_SITE and (len(kept) < limit or priority > kept[0][:3]):
                entry = *priority, _compressed(labelled)
                (heapq.heappush if len(kept) < limit else heapq.heapreplace)(kept, entry)
        by_number = {number: labelled for _, _, number, labelled in kept} | by_people
        self._pages = [by_number[number] for number in sorted(by_number)]
        self.labels = [labelled.labels for labelled in self._pages]

    def __len__(self) -> int:
        return len(self._pages)

    def __iter__(self) -> Iterator[LabelledPage]:
        return (replace(kept, page=replace(kept.page, body=zlib.decompress(kept.page.body))) for kept in self._pages)


def _compressed(labelled: LabelledPage) -> LabelledPage:
    return replace(labelled, page=replace(labelled.page, body=zlib.compress(labelled.page.body, 1)))
