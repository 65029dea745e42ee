"""The one ranker: boosted trees over named features choose one of some candidates, or none."""

import gzip
import json
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from itertools import chain, compress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emodels_pipeline.document.table import Floats, Indexes, Numbers
from emodels_pipeline.models.ranking.trees import Trees

# Every candidate starts as an unlikely one.
_PRIOR = -4.0
_MOST_WORDS = 120


@dataclass(frozen=True)
class Features:
    """A row of `values` for each candidate, and its words. A word is a feature too, such as `class:price`."""

    names: tuple[str, ...]
    values: Floats
    words: Sequence[Collection[str]]

    @classmethod
    def of(cls, columns: Mapping[str, ArrayLike], words: Sequence[Collection[str]]) -> Self:
        values = np.empty((len(words), len(columns)), np.float32)
        for index, column in enumerate(columns.values()):
            values[:, index] = column
        return cls(tuple(columns), values, words)

    @classmethod
    def of_cues(cls, cues: Sequence[Mapping[str, float]]) -> Self:
        """Take each candidate's own few features. Those that it lacks are 0."""
        columns = {name: column for column, name in enumerate(dict.fromkeys(chain.from_iterable(cues)))}
        values = np.zeros((len(cues), len(columns)), np.float32)
        for row, own in zip(values, cues, strict=True):
            row[[columns[name] for name in own]] = list(own.values())
        return cls(tuple(columns), values, [()] * len(cues))

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, name: str) -> Floats:
        return self.values[:, self.names.index(name)]

    def take(self, indexes: Sequence[int]) -> "Features":
        return Features(self.names, self.values[list(indexes)], [self.words[index] for index in indexes])

    def matrix(self, names: Sequence[str]) -> Floats:
        """Return these features in this order. One that is unknown here is 0."""
        columns = _columns(tuple(names))
        matrix = np.zeros((len(self), len(names)), np.float32)
        known = [index for index, name in enumerate(self.names) if name in columns]
        matrix[:, [columns[self.names[index]] for index in known]] = self.values[:, known]
        for row, words in enumerate(self.words):
            for word in columns.keys() & words:
                matrix[row, columns[word]] = 1
        return matrix


@lru_cache(maxsize=64)
def _columns(names: tuple[str, ...]) -> dict[str, int]:
    return {name: column for column, name in enumerate(names)}


class Choice(NamedTuple):
    """Something to learn from: candidates, of which any right one will do. If none is right, none is to be chosen."""

    site: str
    features: Features
    right: NDArray[np.bool_]
    weight: float = 1.0


@dataclass(frozen=True)
class Ranker:
    """Each stage adds to the scores of those before it, as a dataset's trees do to the shipped ones.

    `prior` has weights for some features, from which the first stage starts.
    """

    stages: tuple[Trees, ...] = ()
    prior: Mapping[str, float] = field(default_factory=dict)

    def scores(self, features: Features) -> Floats:
        """Return the log odds of each candidate against none."""
        scores = np.full(len(features), _PRIOR, np.float32)
        if self.prior:
            scores += features.matrix(list(self.prior)) @ np.array(list(self.prior.values()), np.float32)
        for stage in self.stages if len(features) else ():
            scores += stage.predict(stage.features, features.matrix(stage.features))
        return scores

    def taught(self, choices: Sequence[Choice], rounds: int, word_sites: int, **parameters: float) -> "Ranker":
        """Return this with a stage more. A word is learned only if at least `word_sites` sites use it."""
        # It imports LightGBM, which takes seconds that a command with no list should not pay.
        from emodels_pipeline.models.ranking.boosting import Question, fit

        choices = [choice for choice in choices if len(choice.features)]
        if not choices:
            return self
        names = (*_common_names(choices, word_sites), *_common_words(choices, word_sites))
        totals = Counter(choice.site for choice in choices)
        # A site counts for more with more examples, but far less than in proportion.
        questions = [
            Question(names, features.matrix(names), right, self.scores(features), False, weight / totals[site] ** 0.7)
            for site, features, right, weight in choices
        ]
        settings = {"num_leaves": 12, "learning_rate": 0.08, "lambda_l2": 1.0, "feature_pre_filter": False}
        return replace(self, stages=(*self.stages, fit(questions, rounds, settings | parameters)))


def write_trees(path: Path, holder: object) -> None:
    """Write a structure that holds `Trees` and `Ranker`s as compressed JSON."""
    path.write_bytes(gzip.compress(json.dumps(holder, default=asdict).encode(), mtime=0))


def read_trees(path: Path) -> Any:
    def typed(entry: dict[str, Any]) -> object:
        match entry:
            case {"features": list(names), "text": str(text)}:
                return Trees(tuple(names), text)
            case {"stages": list(stages), "prior": dict(prior)}:
                return Ranker(tuple(stages), prior)
        return entry

    return json.loads(gzip.decompress(path.read_bytes()), object_hook=typed)


def choice_probabilities(scores: Floats, one_is_right: bool = False, groups: Indexes | None = None) -> Numbers:
    """Return each candidate's probability among all, or in its one of some `groups`. The rest of 1 is that of none."""
    odds = np.exp(scores.astype(float).clip(-30, 30))
    totals = odds.sum() if groups is None else np.bincount(groups, odds)[groups]
    return np.asarray(odds / (totals + (not one_is_right)))


def _common_names(choices: Sequence[Choice], least_sites: int) -> list[str]:
    sites: dict[str, set[str]] = defaultdict(set)
    for choice in choices:
        for name in choice.features.names:
            sites[name].add(choice.site)
    least = min(least_sites, max(map(len, sites.values())))
    return [name for name in sites if len(sites[name]) >= least]


def _common_words(choices: Sequence[Choice], least_sites: int) -> list[str]:
    words_by_site: dict[str, set[str]] = defaultdict(set)
    of_right_ones: set[str] = set()
    for site, features, right, _ in choices:
        words_by_site[site].update(*features.words)
        of_right_ones.update(*compress(features.words, right))
    sites = Counter(word for words in words_by_site.values() for word in words)
    common = (word for word in sites if sites[word] >= least_sites)
    ranked = sorted(common, key=lambda word: (word not in of_right_ones, -sites[word], word))
    return ranked[:_MOST_WORDS]
