"""The pages of one site agree on where a field stands."""

from collections import defaultdict
from collections.abc import Sequence

from emodels_pipeline.models.options import Option, with_probabilities

_MIN_PAGES = 3
# How many pages' worth of its own opinion a page keeps.
_SELF_WEIGHT = 1
# On a page that lacks the field, something else stands in its place, and no majority should make that right.
_MAX_LIFT = 15


def vote(options: Sequence[list[Option]], is_list: bool) -> list[list[Option]]:
    """Move each option's probability towards the probability that its position has on the site's other pages."""
    if len(options) < _MIN_PAGES:
        return list(options)
    positions = [[option.positions for option in page] for page in options]
    ballots: dict[tuple[int, ...], list[float]] = defaultdict(list)
    for page, places in zip(options, positions, strict=True):
        best: dict[tuple[int, ...], float] = {}
        for option, held in zip(page, places, strict=True):
            best |= {position: max(option.probability, best.get(position, 0)) for position in held}
        for position, probability in best.items():
            ballots[position].append(probability)
    voted = []
    for page, places in zip(options, positions, strict=True):
        probabilities = [
            _agreed(option.probability, [ballots[position] for position in held], len(options))
            for option, held in zip(page, places, strict=True)
        ]
        total = 1 if is_list else max(sum(probabilities), 1)
        voted.append(with_probabilities(page, [probability / total for probability in probabilities]))
    return voted


def _agreed(own: float, ballots: list[list[float]], pages: int) -> float:
    fullest = max(ballots, key=sum)
    # A position that few pages have may be a second template's, so the pages that lack it count only a little.
    voters = len(fullest) + (pages - len(fullest)) / 4
    return min((sum(fullest) + _SELF_WEIGHT * own) / (voters + _SELF_WEIGHT), _MAX_LIFT * own)
