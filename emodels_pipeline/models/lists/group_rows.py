"""Measuring all of a page's groups at once, and comparing them with each other."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emodels_pipeline.models.lists.groups import Group

Numbers = NDArray[np.float64]
# Features by name, each with a value for every candidate.
Columns = dict[str, Numbers]

_ASIDES = ("navigation", "footer", "aside", "carousel", "related", "overlay", "hidden")
_COMPARED = ("rows", "marks", "likeness", "likeness.least", "distinct_links", "settings", "evenness", "letters.mean")


class GroupRows:
    """The rows of all groups end to end, to sum anything over each row and then over each group."""

    def __init__(self, groups: Sequence[Group]) -> None:
        bounds = np.fromiter(chain.from_iterable(row for group in groups for row in group.rows), int)
        self.start, self.end, self.first, self.stop = bounds.reshape(-1, 4).T
        self.sizes = np.array([len(group.rows) for group in groups])
        self.heads = np.cumsum(self.sizes) - self.sizes
        self.tails = self.heads + self.sizes - 1

    def of_nodes(self, counts: ArrayLike) -> Numbers:
        totals = running(counts)
        return np.asarray(totals[self.stop] - totals[self.first])

    def of_elements(self, counts: ArrayLike) -> Numbers:
        totals = running(counts)
        return np.asarray(totals[self.end] - totals[self.start])

    def total(self, values: ArrayLike) -> Numbers:
        return np.add.reduceat(np.asarray(values, float), self.heads)

    def mean(self, values: ArrayLike) -> Numbers:
        return np.asarray(self.total(values) / self.sizes)

    def least(self, values: Numbers) -> Numbers:
        return np.minimum.reduceat(values, self.heads)

    def most(self, values: Numbers) -> Numbers:
        return np.maximum.reduceat(values, self.heads)

    def distinct(self, values: ArrayLike) -> Numbers:
        return np.array([len(set(part.tolist())) for part in np.split(np.asarray(values), self.heads[1:])], float)

    def spread(self, values: Numbers) -> Numbers:
        mean = self.mean(values)
        return np.sqrt(np.maximum(self.mean(values**2) - mean**2, 0)) / (mean + 1e-9)


def running(counts: ArrayLike) -> Numbers:
    totals = np.cumsum(np.asarray(counts, float), axis=0)
    return np.concatenate([np.zeros((1, *totals.shape[1:])), totals])


def rivals(rows: GroupRows, strength: Numbers) -> Columns:
    """Compare each group with those that cover much the same part of the page, and with those elsewhere."""
    first, stop = rows.first[rows.heads], rows.stop[rows.tails]
    shared = np.minimum(stop[:, None], stop) - np.maximum(first[:, None], first)
    overlap = shared / np.maximum((stop - first)[:, None], stop - first)
    is_near = overlap > 0.6
    return {
        "rival.near": strength / ((is_near * strength).max(1) + 1e-9),
        "rival.elsewhere": ((shared <= 0) * strength).max(1) / (strength + 1e-9),
        "rival.rows": rows.sizes / rows.sizes[(is_near * (strength + 1e-9)).argmax(1)],
        "rival.same_size": (is_near & (rows.sizes[:, None] == rows.sizes)).sum(1),
    }


def wholes_and_parts(rows: GroupRows, columns: Columns) -> Columns:
    """Compare each group with one that has its rows and more like them, and with one that has only some of them."""
    _, numbers = np.unique(rows.first * (rows.stop.max() + 1) + rows.stop, return_inverse=True)
    members = np.zeros((len(rows.sizes), numbers.max() + 1), np.float32)
    members[np.repeat(np.arange(len(rows.sizes)), rows.sizes), numbers] = 1
    is_part = (members @ members.T >= 0.9 * rows.sizes[:, None]) & (rows.sizes[:, None] < rows.sizes)
    columns = columns | {"aside": sum(columns[f"in.{name}"] for name in _ASIDES), "rows": 1.0 * rows.sizes}
    compared = {}
    for side, relation in (("whole", is_part), ("part", is_part.T)):
        other = (relation * columns["evenness"]).argmax(1)
        for name in _COMPARED:
            compared[f"{side}.{name}"] = relation.any(1) * columns[name][other] / (columns[name] + 1e-9)
        compared[f"{side}.aside"] = relation.any(1) * (columns["aside"][other] - columns["aside"])
    return compared
