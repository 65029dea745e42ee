"""Dicts have no class, so their keys say which of them are the same kind of thing."""

import math
import re
from collections.abc import Collection

ALIKE = 0.5

# Jobs, books and houses all have these, so they count for little.
_GENERIC = {"name", "description", "url", "link", "image", "id", "date", "category", "text", "tag", "type", "source"}
_GENERIC_WEIGHT = 0.25
_SYNONYMS = {"title": "name", "headline": "name", "productname": "name", "imageurl": "image", "img": "image"}


def likeness(first: Collection[str], second: Collection[str]) -> float:
    """Return the cosine of two sets of keys, whatever their case, separators or plurals."""
    ours, theirs = _plain(first), _plain(second)
    sizes = _weight(ours) * _weight(theirs)
    return _weight(ours & theirs) / math.sqrt(sizes) if sizes else 0.0


class DictShapes:
    """The kinds of dict that one spider yields, numbered as they come."""

    def __init__(self) -> None:
        self._keys: list[frozenset[str]] = []

    def number(self, keys: Collection[str]) -> int:
        """A spider may leave out the keys that it has no value for, so a subset is of the same shape."""
        own = frozenset(keys)
        scores = [1.0 if own <= known or known <= own else likeness(own, known) for known in self._keys]
        if not scores or max(scores) < ALIKE:
            self._keys.append(own)
            return len(scores)
        return scores.index(max(scores))


def _plain(keys: Collection[str]) -> set[str]:
    words = (re.sub(r"[\W_]", "", key.rpartition(".")[2].lower()).removesuffix("s") for key in keys)
    return {_SYNONYMS.get(word, word) for word in words}


def _weight(keys: set[str]) -> float:
    return sum(_GENERIC_WEIGHT if key in _GENERIC else 1 for key in keys)
