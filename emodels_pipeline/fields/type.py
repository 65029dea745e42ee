"""What a field type is: how its values are checked and spelled, and the roles that its fields can have."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from emodels_pipeline.document.align import fold
from emodels_pipeline.document.mention import Mention

if TYPE_CHECKING:
    from emodels_pipeline.fields.layout import Layout

Cues = Mapping[str, float]


class RoleCandidate(NamedTuple):
    """What one kind of source says, such as the text or the markup, and the cues for and against believing it."""

    source: str
    mention: Mention
    cues: Cues


class Support(NamedTuple):
    """One value, with the cues of all its sources, named `source.cue`."""

    mention: Mention
    cues: Cues


@dataclass(frozen=True, eq=False)
class Role:
    """A field that many schemas have, such as the price or the former price, and what is known about finding it.

    A field has the role if its name, as words, matches `names`. `prior` has each cue's weight in log odds, and the
    `bias` against any value; training starts from it. `ranker` is the weight of the model's ranker beside those.
    A field of one of the `other_kinds` may have it too, and if it `is_whole_type`, every field of its type has it.
    If a value `may_be_trimmed`, its cues hold too for a large part of it that the ranker prefers.
    """

    name: str
    names: str
    candidates: Callable[["Layout"], Iterable[RoleCandidate]]
    prior: Cues
    key: Callable[[str], Hashable] = fold
    ranker: float = 0.0
    other_kinds: tuple[str, ...] = ("text", "number", "category")
    is_whole_type: bool = False
    may_be_trimmed: bool = False

    def is_named(self, words: str) -> bool:
        return re.fullmatch(self.names, words) is not None

    def weight(self, candidate: RoleCandidate) -> float:
        return sum(self.prior.get(f"{candidate.source}.{cue}", 0) * value for cue, value in candidate.cues.items())

    def supports(self, layout: "Layout") -> dict[Hashable, Support]:
        """Return each candidate value. A source counts once for a value, however often it repeats itself."""
        if self not in layout.supports:
            strongest: dict[Hashable, dict[str, tuple[float, RoleCandidate]]] = {}
            for candidate in self.candidates(layout):
                if candidate.mention.place or not layout.visible_only:
                    sources, weight = (
                        strongest.setdefault(self.key(candidate.mention.value), {}),
                        self.weight(candidate),
                    )
                    if candidate.source not in sources or weight > sources[candidate.source][0]:
                        sources[candidate.source] = weight, candidate
            layout.supports[self] = {key: _pooled(sources.values()) for key, sources in strongest.items()}
        return layout.supports[self]

    def best(self, layout: "Layout") -> Mention | None:
        """Return the value that the prior prefers, for a role that depends on this one."""
        scores = Counter({key: score(support.cues, self.prior) for key, support in self.supports(layout).items()})
        return next((self.supports(layout)[key].mention for key, odds in scores.most_common(1) if odds > 0), None)


def score(cues: Cues, weights: Cues) -> float:
    """Return a value's log odds against there being none."""
    return weights.get("bias", 0) + sum(weights.get(name, 0) * value for name, value in cues.items())


def _pooled(candidates: Iterable[tuple[float, RoleCandidate]]) -> Support:
    candidates = list(candidates)
    # What the page shows makes better evidence than its markup.
    _, shown = max(candidates, key=lambda pair: (bool(pair[1].mention.place) and pair[0] > 0, pair[0]))
    cues = {
        f"{candidate.source}.{cue}": float(value)
        for _, candidate in candidates
        for cue, value in candidate.cues.items()
        if value
    }
    return Support(shown.mention, cues)


@dataclass(frozen=True)
class FieldType:
    """`parse(text, url, locale)` gives the normal spelling of a valid value, else None.

    `pattern` finds its values inside a longer text. A field of this type whose name matches none of the `roles` is
    found by the ranker and the tagger alone. A field with no type is given this one if its name matches `names`.
    """

    name: str
    parse: Callable[[str, str, str], str | None]
    pattern: re.Pattern[str] | None = None
    roles: tuple[Role, ...] = ()
    names: str = "(?!)"
