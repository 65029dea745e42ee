"""What a page's fields say of each other's options."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from decimal import Decimal

import numpy as np

from emodels_pipeline.document.values import parse_price
from emodels_pipeline.fields.price import FORMER_PRICE, PRICE
from emodels_pipeline.models.options import Option, Options, with_probabilities

# A field with this probability counts as being on the page.
_SEEN = 0.1
# With the first share of the other fields seen, a value is not trusted at all; with the second, fully.
_SHARES = (0.25, 0.65)


def discount_other_pages(options: Options, usual: Collection[str]) -> Options:
    """Doubt a field on a page that lacks most of the other fields which such items nearly always have."""
    seen = {name: min(max((option.probability for option in options[name]), default=0) / _SEEN, 1) for name in usual}
    discounted = {}
    for name, found in options.items():
        share = np.mean([value for other, value in seen.items() if other != name] or [1])
        trust = float(np.interp(share, _SHARES, (0, 1)))
        discounted[name] = [replace(option, probability=option.probability * trust) for option in found]
    return discounted


def discount_shared_values(options: Options) -> Options:
    """Weaken a field's doubtful value if another field is more likely to have it."""
    best: dict[int, float] = {}
    for option in (option for found in options.values() for option in found):
        best[option.key] = max(option.probability, best.get(option.key, 0))
    return {
        name: with_probabilities(
            found, [o.probability * (1 - (best[o.key] - o.probability) * (o.probability < 0.5)) for o in found]
        )
        for name, found in options.items()
    }


def keep_former_price_higher(options: Options, roles: Mapping[str, str | None]) -> Options:
    prices = [_amount(found[0]) for name, found in options.items() if found and roles[name] == PRICE.name]
    return {
        name: [o for o in found if _amount(o) > max(prices, default=0)] if roles[name] == FORMER_PRICE.name else found
        for name, found in options.items()
    }


def _amount(option: Option) -> Decimal:
    # A role has read its own values already, and spelled them plainly.
    return Decimal(option.mention.value) if option.normalised else parse_price(option.mention.value) or Decimal(0)
