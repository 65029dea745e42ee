"""Finding labelled records on their page: which row each is, and which group of rows is the list."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from decimal import Decimal
from functools import cache
from typing import TypeAlias

from emodels_pipeline.document import Value
from emodels_pipeline.document.align import leaves
from emodels_pipeline.document.values import PLAIN_NUMBER
from emodels_pipeline.fields.field import Field
from emodels_pipeline.metrics import answer_key
from emodels_pipeline.models.lists.links import link_key, resolver
from emodels_pipeline.models.lists.outline import Outline, Row

Record: TypeAlias = Mapping[str, Value]

_WORD = re.compile(r"\w+")
# A link names its record better than any one text does.
_LINK_WEIGHT = 2.0
_LEAST_SHOWN = 0.45


def records_in(labels: Mapping[str, Value]) -> list[Record]:
    label = labels.get("records")
    return [record for record in label if isinstance(record, dict)] if isinstance(label, list) else []


def value_key(field: Field, text: str) -> Hashable:
    """Return what two spellings of one value share."""
    if field.kind in ("url", "image"):
        return link_key(text)
    return Decimal(text) if field.normalised and PLAIN_NUMBER.fullmatch(text) else answer_key(text)


class RecordFinder:
    """Measures how much of each record a row shows. A word counts for less the more records have it."""

    def __init__(self, outline: Outline, records: Sequence[Record]) -> None:
        self._outline = outline
        self._size = len(records)
        absolute = resolver(outline.document)
        self._links = {position: link_key(absolute(href) or href) for position, href in outline.links.items()}

        def tokens_of(text: str) -> set[str]:
            if text.startswith(("http://", "https://", "/")):
                return {link_key(absolute(text) or text)}
            return set(_WORD.findall(text.casefold()))

        on_page = {*self._links.values(), *_WORD.findall(outline.document.text.casefold())}
        values = [
            [tokens for text in leaves(dict(record)) if (tokens := tokens_of(text) & on_page)] for record in records
        ]
        self._weights = _token_weights(values)
        self._best = cache(self._best_record)

    def _best_record(self, row: Row) -> tuple[int, float]:
        tokens = set(_WORD.findall(self._outline.text(row).casefold()))
        tokens.update(self._links[position] for position in range(row.start, row.end) if position in self._links)
        shown: dict[int, float] = defaultdict(float)
        for token in sorted(tokens & self._weights.keys()):
            for index, weight in self._weights[token].items():
                shown[index] += weight
        return max(shown.items(), key=lambda entry: entry[1], default=(0, 0.0))

    def pair(self, rows: Sequence[Row]) -> dict[int, tuple[int, float]]:
        """Return for each record that has a row the row's index, and the share of the record that it shows."""
        pairs: dict[int, tuple[int, float]] = {}
        for index, row in enumerate(rows):
            record, share = self._best(row)
            if share > max(_LEAST_SHOWN, pairs.get(record, (0, 0.0))[1] + 1e-6):
                pairs[record] = index, share
        return pairs

    def quality(self, rows: Sequence[Row]) -> float:
        """Return the F1 of some rows, in which a row counts for as much of its record as it shows."""
        return 2 * sum(share for _, share in self.pair(rows).values()) / (len(rows) + self._size)


def _token_weights(records: Sequence[Sequence[set[str]]]) -> dict[str, dict[int, float]]:
    """Return each token's share in each record that has it, given the tokens of each record's values."""
    counts = Counter(token for record in records for token in set().union(*record))
    shares: dict[str, dict[int, float]] = defaultdict(dict)
    for index, record in enumerate(records):
        weights: dict[str, float] = defaultdict(float)
        for tokens in record:
            for token in sorted(tokens):
                weights[token] += (_LINK_WEIGHT if "/" in token else 1 / len(tokens)) / counts[token]
        total = sum(weights.values())
        for token, weight in weights.items():
            shares[token][index] = weight / total
    return shares
