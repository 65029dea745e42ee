"""Which of the scored pages a collection keeps."""

from collections import Counter, defaultdict
from typing import NamedTuple, TypeAlias

from emodels_pipeline.sources import Failure
from emodels_pipeline.topics.scoring import ScoredPage
from emodels_pipeline.topics.text import sentences, words

# Scrapegoat's adaptive threshold stays where it is for this many links.
_FIXED_LINKS = 6
# A copy may differ in its date or its byline.
_COPIED_SHARE = 0.9


class SkippedLink(NamedTuple):
    """A link that is sound but not wanted."""

    url: str
    reason: str


# What became of one link. A collection has one for each, in the order of its links.
Outcome: TypeAlias = ScoredPage | SkippedLink | Failure


class Sieve:
    """Keeps the first copy of each text that is in the right language and scores above the threshold."""

    def __init__(self, threshold: float, adaptive: bool) -> None:
        self._threshold, self._adaptive = threshold, adaptive
        self._holders: defaultdict[int, list[int]] = defaultdict(list)

    def sift(self, position: int, scored: ScoredPage) -> ScoredPage | SkippedLink:
        """Judge the page of the link at this position, counted from 0."""
        if scored.other_language:
            return SkippedLink(scored.page.url, "in another language")
        if scored.score <= self._threshold or not scored.text:
            return SkippedLink(scored.page.url, "off the topic")
        folded = (" ".join(words(sentence.casefold())) for sentence in sentences(scored.text))
        lengths = {hash(sentence): len(sentence) for sentence in folded}
        if self._is_copy(lengths):
            return SkippedLink(scored.page.url, "duplicate")
        for sentence in lengths:
            self._holders[sentence].append(position)
        if self._adaptive and position >= _FIXED_LINKS:
            self._threshold = (self._threshold + scored.score) / 2
        return scored

    def _is_copy(self, lengths: dict[int, int]) -> bool:
        """Tell whether one page that was kept has nearly all of these sentences."""
        shared: Counter[int] = Counter()
        for sentence, length in lengths.items():
            for position in self._holders.get(sentence, ()):
                shared[position] += length
        return any(length >= _COPIED_SHARE * sum(lengths.values()) for length in shared.values())
