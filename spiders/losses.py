"""The pages that a crawl lost, by cause. Scrapy's own stats count attempts, and miss whatever an errback handles."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

LOST = "emodels/lost/"
REDIRECTED = "emodels/redirected/"
STATUS = "HTTP status "
# Most sites have a dead or private link, so such answers fail a crawl only past this share of its responses.
_TOLERATED_SHARE = 0.1
_TOLERATED = {f"{STATUS}{status}" for status in range(400, 500) if status not in (408, 429)}
_CAUSES_SHOWN = 5


@dataclass(frozen=True)
class Losses:
    """`redirects` has the URL that most redirects led to, such as a login page, and their number."""

    causes: Counter[str]
    responses: int
    redirects: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, stats: Mapping[str, Any]) -> Self:
        return cls(_counts(stats, LOST), stats.get("response_received_count", 0), _counts(stats, REDIRECTED))

    @property
    def failed(self) -> int:
        """How many pages were lost, not counting a few dead links."""
        dead = sum(count for cause, count in self.causes.items() if cause in _TOLERATED)
        are_few = dead <= max(1, _TOLERATED_SHARE * self.responses)
        return self.causes.total() - (dead if are_few else 0)

    def __str__(self) -> str:
        commonest = self.causes.most_common(_CAUSES_SHOWN)
        others = self.causes.total() - sum(count for _, count in commonest)
        return "; ".join(f"{count:,} with {cause}" for cause, count in [*commonest, ("other causes", others)] if count)


def _counts(stats: Mapping[str, Any], prefix: str) -> Counter[str]:
    return Counter({key.removeprefix(prefix): count for key, count in stats.items() if key.startswith(prefix)})
