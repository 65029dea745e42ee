"""The values that a page offers for a field, each with the chance that it is right."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, softmax

from emodels_pipeline.models.format1.context import Shortlist
from emodels_pipeline.models.format1.sheet import Sheet

_MAX_OPTIONS = 12
_LEAST_ELEMENT_CHANCE = 0.02


@dataclass(frozen=True)
class Option:
    """A value, and the rows that spell it, best first. The reader may have trimmed it to `span` of the page's text.

    For a single value the chances of a page's options add up to at most 1, and the rest is the chance of none.
    """

    key: int
    chance: float
    rows: tuple[int, ...]
    span: tuple[int, int] | None = None

    def text(self, sheet: Sheet) -> str:
        return sheet.page_text[slice(*self.span)] if self.span else sheet.text(self.rows[0])


def options_of(sheet: Sheet, shortlist: Shortlist, is_list: bool) -> list[Option]:
    """Return the options, likeliest first."""
    return _elements(sheet, shortlist) if is_list else _values(sheet, shortlist)


def _values(sheet: Sheet, shortlist: Shortlist) -> list[Option]:
    chances = softmax(np.append(shortlist.scores, 0))[:-1]
    # A visible copy of a value makes better evidence than a meta tag, unless the ranker thinks far less of it.
    preference = chances * np.where(sheet.spans[shortlist.rows, 0] >= 0, 20, 1)
    groups = defaultdict(list)
    for index in np.argsort(-preference, kind="stable"):
        groups[int(shortlist.keys[index])].append(index)
    options = [
        Option(key, float(chances[indexes].sum()), tuple(shortlist.rows[indexes].tolist()))
        for key, indexes in groups.items()
    ]
    return likeliest_first(options)[:_MAX_OPTIONS]


def _elements(sheet: Sheet, shortlist: Shortlist) -> list[Option]:
    """Return a list's possible elements: from the visible text or from structured data, and not overlapping."""
    ranked = shortlist.best(len(shortlist.rows))
    found = [
        Option(int(key), float(chance), (int(row),))
        for row, key, chance in zip(ranked.rows, ranked.keys, expit(ranked.scores), strict=True)
        if chance >= _LEAST_ELEMENT_CHANCE
    ]
    sources = (_apart(sheet, [o for o in found if (o.rows[0] in sheet.hidden) == hidden]) for hidden in (False, True))
    return max((_without_copies(sheet, kept) for kept in sources), key=lambda kept: sum(o.chance**2 for o in kept))


def _apart(sheet: Sheet, options: list[Option]) -> list[Option]:
    kept: list[Option] = []
    for option in options:
        start, end = sheet.spans[option.rows[0]]
        if not any(start < other[1] and other[0] < end for other in (sheet.spans[o.rows[0]] for o in kept)):
            kept.append(option)
    return kept


def _without_copies(sheet: Sheet, options: list[Option]) -> list[Option]:
    """Drop a second printing of the list, but keep an element that one list has twice."""
    likely = Counter(option.key for option in options if option.chance > 0.3)
    printed_twice = 2 * sum(count > 1 for count in likely.values()) > len(likely)
    paths: dict[int, int] = {}
    kept = []
    for option in options:
        path = int(sheet.paths[option.rows[0]])
        if option.key not in paths or (paths[option.key] == path and not printed_twice):
            kept.append(option)
        paths.setdefault(option.key, path)
    return kept


def likeliest_first(options: list[Option]) -> list[Option]:
    return sorted(options, key=lambda option: -option.chance)


def with_chances(options: list[Option], chances: list[float]) -> list[Option]:
    return likeliest_first([replace(option, chance=chance) for option, chance in zip(options, chances, strict=True)])
