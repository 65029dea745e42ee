"""The pages of one site agree on where a field stands."""

from collections import defaultdict
from collections.abc import Sequence

from emodels_pipeline.models.options import Option, likeliest_first, with_probabilities

_MIN_PAGES = 3
# How many pages' worth of its own opinion a page keeps.
_SELF_WEIGHT = 1
# On a page that lacks the field, something else stands in its place, and no majority should make that right.
_MAX_LIFT = 15


def vote(options: Sequence[list[Option]], is_list: bool) -> list[list[Option]]:
    """Move each option's probability towards the probability that its position has on the site's other pages."""
    if len(options) < _MIN_PAGES:
        return list(options)
    ballots: dict[tuple[int, ...], list[float]] = defaultdict(list)
    for page in options:
        best = {position: option.probability for option in likeliest_first(page)[::-1] for position in option.positions}
        for position, probability in best.items():
            ballots[position].append(probability)
    voted = []
    for page in options:
        agreed = [_agreed(one.probability, [ballots[at] for at in one.positions], len(options)) for one in page]
        total = 1 if is_list else max(sum(agreed), 1)
        voted.append(with_probabilities(page, [probability / total for probability in agreed]))
    return voted


def _agreed(own: float, ballots: list[list[float]], pages: int) -> float:
    fullest = max(ballots, key=sum)
    # A position that few pages have may be a second template's, so the pages that lack it count only a little.
    voters = len(fullest) + (pages - len(fullest)) / 4
    return min((sum(fullest) + _SELF_WEIGHT * own) / (voters + _SELF_WEIGHT), _MAX_LIFT * own)
