"""Rows as ranges of the node table, and sums over runs of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emodels_pipeline.document.table import Indexes, NodeTable, Numbers, running

# Features by name, each with a value for every candidate.
NamedFeatures: TypeAlias = dict[str, NDArray[Any]]


def as_columns(candidates: Sequence[Mapping[str, float]]) -> NamedFeatures:
    """Turn each candidate's features, which all have in the same order, into a column for each."""
    values = np.array([list(features.values()) for features in candidates], float)
    return dict(zip(candidates[0], values.T, strict=True))


def numbered(keys: Indexes) -> Indexes:
    """Replace keys by the numbers from 0 up."""
    return np.unique(keys, return_inverse=True)[1]


@dataclass(frozen=True)
class RowRanges:
    """Each row is one element or a run of siblings: the elements `start:end`, and the text nodes `first:stop`."""

    start: Indexes
    end: Indexes
    first: Indexes
    stop: Indexes

    @classmethod
    def of(cls, table: NodeTable, elements: Indexes | Sequence[int]) -> Self:
        start = np.asarray(elements, np.intp)
        return cls(start, table.ends[start], table.firsts[start], table.stops[start])

    @property
    def bounds(self) -> tuple[Indexes, Indexes, Indexes, Indexes]:
        return self.start, self.end, self.first, self.stop

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, indexes: NDArray[Any] | slice | int) -> "RowRanges":
        return RowRanges(self.start[indexes], self.end[indexes], self.first[indexes], self.stop[indexes])

    def sum_nodes(self, values: ArrayLike) -> NDArray[Any]:
        totals = running(values)
        return np.asarray(totals[self.stop] - totals[self.first])

    def sum_elements(self, values: ArrayLike) -> NDArray[Any]:
        totals = running(values)
        return np.asarray(totals[self.end] - totals[self.start])


class Runs:
    """The runs of equal keys in an array, such as the rows of each group. `ids` has the run of each entry."""

    def __init__(self, keys: Indexes) -> None:
        is_head = np.ones(len(keys), bool)
        is_head[1:] = keys[1:] != keys[:-1]
        self.heads, self.ids = np.flatnonzero(is_head), np.cumsum(is_head) - 1
        self.sizes = np.bincount(self.ids)
        self.tails = self.heads + self.sizes - 1

    def __len__(self) -> int:
        return len(self.heads)

    def total(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.add.reduceat(values, self.heads)

    def mean(self, values: NDArray[Any]) -> Numbers:
        return np.asarray(self.total(values) / self.sizes)

    def least(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.minimum.reduceat(values, self.heads)

    def most(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.maximum.reduceat(values, self.heads)

    def median(self, counts: Indexes) -> Indexes:
        limit = counts.max(initial=0) + 1
        return np.asarray(np.sort(self.ids * limit + counts)[(self.heads + self.tails) // 2] % limit)

    def spread(self, values: NDArray[Any]) -> Numbers:
        """Return the standard deviation as a share of the mean."""
        mean = self.mean(values)
        return np.sqrt(np.maximum(self.mean(values**2) - mean**2, 0)) / (mean + 1e-9)

    def distinct(self, keys: Indexes) -> Indexes:
        pairs = np.sort(self.ids << 32 | keys & 0xFFFFFFFF)
        return self.total(np.diff(pairs, prepend=-1) != 0)

    def following(self, values: Indexes, last: int) -> Indexes:
        """Give each entry the value of the next one in its run, and the final entry `last`."""
        shifted = np.append(values[1:], last)[: len(values)]
        shifted[self.tails] = last
        return shifted

    def best(self, *scores: NDArray[Any]) -> Indexes:
        """Return each run's first entry with the highest score. Later scores break ties."""
        return np.lexsort([*(-1.0 * score for score in reversed(scores)), self.ids])[self.heads]
