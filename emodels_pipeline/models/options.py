"""The values that a page offers for a field, each with the probability that it is right."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from emodels_pipeline.document.mention import Mention
from emodels_pipeline.models.odds import expit, softmax

if TYPE_CHECKING:
    from emodels_pipeline.models.features.table import CandidateTable
    from emodels_pipeline.models.ranking.context import Shortlist

_MAX_OPTIONS = 12
_LEAST_ELEMENT_PROBABILITY = 0.02
# A visible copy of a value makes better evidence than a meta tag, unless the ranker thinks this many times less of it.
_VISIBLE_PREFERENCE = 20


@dataclass(frozen=True)
class Option:
    """A value, at its best `mention`. A single value's probabilities add up to at most 1; the rest is none's.

    `positions` name its places in ways that a site's pages share. `normalised` is the value, where a field type has
    read it already. `order` sorts a list's elements.
    """

    key: int
    probability: float
    mention: Mention
    positions: tuple[tuple[int, ...], ...] = ()
    normalised: str | None = None
    order: tuple[int, int] = (-1, 0)


Options = dict[str, list[Option]]


def options_of(table: "CandidateTable", shortlist: "Shortlist", is_list: bool) -> list[Option]:
    """Return the options, likeliest first."""
    return _elements(table, shortlist) if is_list else _values(table, shortlist)


def option_at(table: "CandidateTable", rows: Sequence[int], key: int, probability: float) -> Option:
    """Name the two likeliest places in two ways each: by caption, and by rank among the elements of one path."""
    positions = tuple(
        (int(table.paths[row]), mark)
        for row in rows[:2]
        for mark in (int(table.captions[row]), -round(table.feature(row, "path_rank") * 100))
    )
    return Option(key, probability, table.mention(rows[0]), positions, order=(int(table.spans[rows[0], 0]), rows[0]))


def _values(table: "CandidateTable", shortlist: "Shortlist") -> list[Option]:
    probabilities = softmax(np.append(shortlist.scores, 0))[:-1]
    preference = probabilities * np.where(table.spans[shortlist.rows, 0] >= 0, _VISIBLE_PREFERENCE, 1)
    copies = defaultdict(list)
    for index in np.argsort(-preference, kind="stable"):
        copies[int(shortlist.keys[index])].append(index)
    options = [
        option_at(table, shortlist.rows[indexes].tolist(), key, float(probabilities[indexes].sum()))
        for key, indexes in copies.items()
    ]
    return likeliest_first(options)[:_MAX_OPTIONS]


def _elements(table: "CandidateTable", shortlist: "Shortlist") -> list[Option]:
    """Return a list's possible elements: from the visible text or from structured data, and not overlapping."""
    ranked = shortlist.best(len(shortlist.rows))
    found = [
        option_at(table, [int(row)], int(key), float(probability))
        for row, key, probability in zip(ranked.rows, ranked.keys, expit(ranked.scores), strict=True)
        if probability >= _LEAST_ELEMENT_PROBABILITY
    ]
    sources = apart([o for o in found if o.mention.place]), [o for o in found if not o.mention.place]
    return max(map(_without_copies, sources), key=lambda kept: sum(option.probability**2 for option in kept))


def apart(options: list[Option]) -> list[Option]:
    """Keep each option that overlaps none before it."""
    kept: list[Option] = []
    taken: list[tuple[int, int]] = []
    for option in options:
        start, end = option.mention.place or (0, 0)
        if not any(start < other_end and other_start < end for other_start, other_end in taken):
            kept.append(option)
            taken.append((start, end))
    return kept


def _without_copies(options: list[Option]) -> list[Option]:
    """Drop a second printing of the list, but keep an element that one list has twice."""
    likely = Counter(option.key for option in options if option.probability > 0.3)
    printed_twice = 2 * sum(count > 1 for count in likely.values()) > len(likely)
    paths: dict[int, int] = {}
    kept = []
    for option in options:
        path = option.positions[0][0]
        if option.key not in paths or (paths[option.key] == path and not printed_twice):
            kept.append(option)
        paths.setdefault(option.key, path)
    return kept


def likeliest_first(options: list[Option]) -> list[Option]:
    return sorted(options, key=lambda option: -option.probability)


def with_probabilities(options: list[Option], probabilities: list[float]) -> list[Option]:
    return likeliest_first(
        [replace(option, probability=probability) for option, probability in zip(options, probabilities, strict=True)]
    )


def offered(options: Sequence[Option], is_list: bool) -> Sequence[Option]:
    """Return the options that would be given if there were no threshold."""
    return options if is_list else options[:1]
