"""Pairing the rows that a model gave with those of a label, so that a list is scored by rows and by fields."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

# A value that more of the rows have, such as a currency, does not tell which row is which.
_MOST_HOLDERS = 50
_LEAST_SHARED = 1 / 3


def pair_rows(labels: Sequence[set[Hashable]], given: Sequence[set[Hashable]]) -> dict[int, int]:
    """Return the label's index for each given row that has one. A row is the set of its fields with their values.

    Two rows are one if they share a third of the label's values, each counting for less the more labels have it.
    """
    holders: dict[Hashable, list[int]] = defaultdict(list)
    for index, label in enumerate(labels):
        for value in label:
            holders[value].append(index)

    def weight(values: set[Hashable]) -> float:
        return sum(sorted(1 / len(holders[value]) for value in values))

    shares = []
    for row, values in enumerate(given):
        telling = (holders[value] for value in values & holders.keys() if len(holders[value]) <= _MOST_HOLDERS)
        for index in {index for indexes in telling for index in indexes}:
            shares.append((weight(values & labels[index]) / weight(labels[index]), row, index))
    pairs: dict[int, int] = {}
    taken = set()
    for share, row, index in sorted(shares, key=lambda entry: (-entry[0], entry[1:])):
        if share >= _LEAST_SHARED and row not in pairs and index not in taken:
            pairs[row] = index
            taken.add(index)
    return pairs
