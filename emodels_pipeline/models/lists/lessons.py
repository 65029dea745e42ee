"""What one labelled page teaches: which group is its list, which cell each value, and which link the next page."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from emodels_pipeline.document import Document, Value
from emodels_pipeline.document.align import leaves
from emodels_pipeline.fields.field import Field
from emodels_pipeline.metrics import words
from emodels_pipeline.models.lists.cells import Cell, mention_of
from emodels_pipeline.models.lists.group_features import describe_groups
from emodels_pipeline.models.lists.groups import find_groups
from emodels_pipeline.models.lists.labels import Record, RecordFinder, value_key
from emodels_pipeline.models.lists.links import link_key, resolver
from emodels_pipeline.models.lists.outline import Outline
from emodels_pipeline.models.lists.pager import describe_links
from emodels_pipeline.models.lists.shown import ShownList
from emodels_pipeline.models.lists.spelling import Speller
from emodels_pipeline.models.ranking.ranker import Choice

# Groups whose F1 is this near the best one's are as right as it. If the best is under the least, none is.
_AS_GOOD, _LEAST_QUALITY = 0.02, 0.5
# A page's rows are alike, so more of them teach little.
_ROWS_TAUGHT = 10
_LONG_TEXT, _SAME_TEXT = 60, 0.8


class Lesson:
    """With no records, the page teaches that it has no list. Given some `regions`, it is read only there."""

    def __init__(self, document: Document, records: Sequence[Record], regions: int = 0) -> None:
        self._document, self._spell = document, Speller(document)
        outline = Outline(document)
        groups, features = describe_groups(outline, find_groups(outline, regions))
        finder = RecordFinder(outline, records)
        qualities = np.array([finder.quality(group.rows) if records else 0.0 for group in groups])
        best = qualities.max(initial=0)
        shows_records = bool(best >= _LEAST_QUALITY)
        right = (qualities >= best - _AS_GOOD) & shows_records
        self.rows = [Choice(document.page.site, features, right)] if shows_records or not records else []
        rows = groups[qualities.argmax()].rows if shows_records else ()
        self.listing = ShownList(outline, rows, confidence=1.0, roles={})
        pairs = sorted((row, record) for record, (row, _) in finder.pair(rows).items())
        self.records = {row: records[record] for row, record in pairs[:: max(1, len(pairs) // _ROWS_TAUGHT)]}

    def cells(self, name: str, field: Field, is_candidate: Callable[[Cell], bool]) -> list[Choice]:
        """Return a choice for each row whose record has the field as null, or as a value that one of its cells is."""
        if not any(name in record for record in self.records.values()):
            return []
        candidates: dict[int, dict[int, Cell]] = defaultdict(dict)
        for index, cell in enumerate(self.listing.cells):
            if cell.row in self.records and is_candidate(cell):
                candidates[cell.row][index] = cell
        choices = []
        for row, cells in candidates.items():
            label = self.records[row].get(name)
            right = np.array(self._matches(field, label, list(cells.values())))
            if right.any() or not label:
                choices.append(Choice(self._document.page.site, self.listing.features.take(list(cells)), right))
        return choices

    def _matches(self, field: Field, label: Value, cells: Sequence[Cell]) -> list[bool]:
        texts = [self._spell(field, mention_of(self.listing.outline, cell)) or "" for cell in cells]
        wanted = {value_key(field, text) for text in leaves(label)} - {""}
        exact = [value_key(field, text) in wanted for text in texts]
        if any(exact) or not isinstance(label, str) or len(label) < _LONG_TEXT or field.normalised:
            return exact
        # A long text was seldom copied to the letter.
        expected = Counter(words(label))
        given = (Counter(words(text)) for text in texts)
        overlaps = [2 * (expected & own).total() / (expected.total() + own.total() or 1) for own in given]
        return [overlap >= max(_SAME_TEXT, max(overlaps) - _AS_GOOD) for overlap in overlaps]


def next_choices(document: Document, urls: Sequence[str]) -> list[Choice]:
    """Return the choice of the next link, given the addresses that are right, unless no candidate has one of them."""
    links, features = describe_links(document)
    wanted = {link_key(url) for url in map(resolver(document), urls) if url}
    right = np.array([link_key(link.url) in wanted for link in links], bool)
    return [Choice(document.page.site, features, right)] if right.any() or not wanted else []
