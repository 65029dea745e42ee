"""What a field's examples have in common: their words, captions, markup and form."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.document.table import Floats
from emodels_pipeline.models.examples import PageExample, by_site
from emodels_pipeline.models.features.place import WORD_CHANNELS
from emodels_pipeline.models.features.table import CHANNELS, FEATURES, CandidateTable
from emodels_pipeline.models.features.tokens import BUCKETS, TokenVectors, unit

# How many sites' worth of doubt a token starts with.
_SMOOTHING = 0.2
_STEPS_PER_UNIT = 12


@dataclass(frozen=True)
class Profile:
    """`odds` is each token's log odds of marking the field, in each channel, and `directions` point the same way.

    `means` and `spreads` are those of the table's features. Each site counts once, however many pages it has.
    """

    odds: Floats
    directions: Floats
    means: Floats
    spreads: Floats
    sites: float
    presence: float

    def as_arrays(self) -> dict[str, NDArray[np.generic]]:
        arrays = {name: np.asarray(value, np.float16) for name, value in vars(self).items()}
        names = {
            "features": np.array(FEATURES),
            "channels": np.array(CHANNELS),
            "word_channels": np.array(WORD_CHANNELS),
        }
        return arrays | names | {"odds": (self.odds * _STEPS_PER_UNIT).round().astype(np.int8)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[np.generic]]) -> Self:
        def by_name(part: str, stored_names: str, names: Sequence[str]) -> Floats:
            """Line a part up with today's names. What was added since the model was trained is zero."""
            rows = dict(zip(arrays[stored_names].tolist(), arrays[part].astype(np.float32), strict=True))
            return np.array([rows.get(name, np.zeros(arrays[part].shape[1:], np.float32)) for name in names])

        return cls(
            odds=by_name("odds", "channels", CHANNELS) / np.float32(_STEPS_PER_UNIT),
            directions=by_name("directions", "word_channels", WORD_CHANNELS),
            means=by_name("means", "features", FEATURES),
            spreads=by_name("spreads", "features", FEATURES),
            sites=float(arrays["sites"].astype(float)),
            presence=float(arrays["presence"].astype(float)),
        )


class _Tally:
    """Weighted counts of the tokens of some candidates."""

    def __init__(self, tokens: TokenVectors) -> None:
        self.weight = 0.0
        self.counts = np.zeros((len(CHANNELS), BUCKETS), np.float32)
        self.mixture = np.zeros((len(WORD_CHANNELS), len(tokens.vectors)), np.float32)

    def add(self, table: CandidateTable, weights: Floats) -> None:
        self.weight += float(weights.sum())
        for index, name in enumerate(CHANNELS):
            bags = table.bags[name]
            np.add.at(self.counts[index], bags.ids % BUCKETS, bags.spread(weights))
            if name in WORD_CHANNELS:
                np.add.at(self.mixture[index], bags.ids, bags.spread(weights / table.lengths[name].clip(0.5)))


def learn_profile(field: str, examples: Sequence[PageExample], tokens: TokenVectors) -> Profile | None:
    """Return a field's profile, or None if no example shows the field."""
    right, background = _Tally(tokens), _Tally(tokens)
    rows, row_weights = [], []
    teaching = (example for example in examples if field in example.truths and example.truths[field].teaches)
    for pages in by_site(teaching).values():
        for example in pages:
            table, marked = example.table, example.truths[field].marked
            background.add(table, np.full(len(table), 1 / len(table) / len(pages), np.float32))
            if marked.any():
                # A value that is all of a text is likelier to be the field than a mention inside another.
                weights = marked * (table.column("share_of_whole") ** 2 + 0.02)
                weights /= weights.sum() * len(pages)
                right.add(table, weights)
                rows.append(table.features[marked])
                row_weights.append(weights[marked])
    if not rows:
        return None
    presence = right.weight / background.weight
    odds = np.log((right.counts + _SMOOTHING) / (background.counts * presence + _SMOOTHING))
    directions = (right.mixture - background.mixture * presence) @ tokens.vectors
    means, spreads = _moments(np.concatenate(rows).astype(np.float32), np.concatenate(row_weights))
    return Profile(odds.clip(-10, 10), np.array(list(map(unit, directions))), means, spreads, right.weight, presence)


def _moments(rows: Floats, weights: Floats) -> tuple[Floats, Floats]:
    shares = weights[:, None] * ~np.isnan(rows)
    shares /= shares.sum(0) + 1e-9
    means = np.nansum(rows * shares, 0)
    return means, np.sqrt(np.nansum((rows - means) ** 2 * shares, 0)).reshape(len(FEATURES))
