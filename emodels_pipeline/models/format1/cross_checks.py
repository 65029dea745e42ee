"""What a page's fields say of each other's options."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from emodels_pipeline.models.format1.options import Option, with_chances

# A field with this chance counts as being on the page.
_SEEN = 0.1
# With the first share of the other fields seen, a value is not trusted at all; with the second, fully.
_SHARES = (0.25, 0.65)


def doubting_kind(options: Mapping[str, list[Option]], usual: Collection[str]) -> dict[str, list[Option]]:
    """Lower a field's chances on a page that lacks most of the other fields which such items nearly always have."""
    seen = {name: min(max((option.chance for option in options[name]), default=0) / _SEEN, 1) for name in usual}
    doubted = {}
    for name, found in options.items():
        share = np.mean([value for other, value in seen.items() if other != name] or [1])
        trust = float(np.interp(share, _SHARES, (0, 1)))
        doubted[name] = [replace(option, chance=option.chance * trust) for option in found]
    return doubted


def yielding(options: Mapping[str, list[Option]]) -> dict[str, list[Option]]:
    """Weaken a field's doubtful claim to a value that another field has a better claim to."""
    claims: dict[int, float] = {}
    for option in (option for found in options.values() for option in found):
        claims[option.key] = max(option.chance, claims.get(option.key, 0))
    return {
        name: with_chances(found, [o.chance * (1 - (claims[o.key] - o.chance) * (o.chance < 0.5)) for o in found])
        for name, found in options.items()
    }
