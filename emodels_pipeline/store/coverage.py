"""How often each field has a value, and whether a crawl has it so much less often that its selector must be broken."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

# A field has collapsed if it is this much rarer than before, and the crawl lacks at least this many expected values.
_SHARE_LEFT = 0.5
_MISSING_VALUES = 3


class Coverage(NamedTuple):
    """Of the records that label a field, how many give it a value."""

    filled: int = 0
    labelled: int = 0

    @property
    def share(self) -> float:
        return self.filled / self.labelled


class Collapse(NamedTuple):
    item_class: str
    field: str
    before: float
    now: float

    def __str__(self) -> str:
        return f"{self.item_class}.{self.field} is filled in {self.now:.0%} of the records, down from {self.before:.0%}"


ByField: TypeAlias = Mapping[str, Mapping[str, Coverage]]


def find_collapses(now: ByField, earlier: Sequence[ByField]) -> list[Collapse]:
    """Compare a crawl's coverage, by item class and field, with that of the source's earlier crawls together."""
    collapses = []
    for item_class, fields in now.items():
        for field, coverage in fields.items():
            history = [crawl[item_class][field] for crawl in earlier if field in crawl.get(item_class, {})]
            before = Coverage(*map(sum, zip(*history, strict=True))).share if history else 0
            missing = before * coverage.labelled - coverage.filled
            if missing >= _MISSING_VALUES and coverage.share <= _SHARE_LEFT * before:
                collapses.append(Collapse(item_class, field, before, coverage.share))
    return collapses
