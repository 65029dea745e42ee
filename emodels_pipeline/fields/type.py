"""What a field type is: how its values are checked and spelled, and the roles that its fields can have."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from emodels_pipeline.document.align import fold
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.fields.layout import Layout, once_per_page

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
    candidates: Callable[[Layout], Iterable[RoleCandidate]]
    prior: Cues
    key: Callable[[str], Hashable] = fold
    ranker: float = 0.0
    other_kinds: tuple[str, ...] = ("text", "number", "category")
    is_whole_type: bool = False
    may_be_trimmed: bool = False

    def is_named(self, words: str) -> bool:
        return re.fullmatch(self.names, words) is not None

    def supports(self, layout: Layout) -> dict[Hashable, Support]:
        """Return each candidate value. A source counts once for a value, however often it repeats itself."""
        return _supports(layout, self)

    def best(self, layout: Layout) -> Mention | None:
        """Return the value that the prior prefers, if it prefers any."""
        best = max(self.supports(layout).values(), key=self.odds, default=None)
        return best.mention if best and self.odds(best) > 0 else None

    def odds(self, support: Support) -> float:
        return score(support.cues, self.prior)


def score(cues: Cues, weights: Cues) -> float:
    """Return a value's log odds against there being none."""
    return weights.get("bias", 0) + sum(weights.get(name, 0) * value for name, value in cues.items())


def by_source(stated: Cues, **shared: float) -> dict[str, float]:
    """Return the prior of some sources: each one's weight for the cue `stated`, and the weights that all share."""
    own = {f"{source}.stated": weight for source, weight in stated.items()}
    return own | {f"{source}.{cue}": weight for source in stated for cue, weight in shared.items()}


@once_per_page
def _supports(layout: Layout, role: Role) -> dict[Hashable, Support]:
    found: dict[Hashable, dict[str, list[Support]]] = defaultdict(lambda: defaultdict(list))
    for source, mention, cues in role.candidates(layout):
        if mention.place or not layout.visible_only:
            named = {f"{source}.{cue}": float(value) for cue, value in cues.items() if value}
            found[role.key(mention.value)][source].append(Support(mention, named))
    pooled = {}
    for key, sources in found.items():
        strongest = [max(supports, key=role.odds) for supports in sources.values()]
        # What the page shows makes better evidence than its markup.
        shown = [one for one in strongest if one.mention.place and role.odds(one) > role.prior["bias"]]
        cues = {cue: value for one in strongest for cue, value in one.cues.items()}
        pooled[key] = Support(max(shown or strongest, key=role.odds).mention, cues)
    return pooled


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
