"""Telling a wrapper that has broken from one that met a few odd pages."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from emodels_pipeline.extraction.baselines import Doubt
from emodels_pipeline.extraction.batch import Reading
from emodels_pipeline.extraction.teaching import FEWEST_PAGES as TEACHING_PAGES
from emodels_pipeline.extraction.template import Template
from emodels_pipeline.sources.rendering import url_template

# How many pages in a row a field must fail on. The more pages it has served, the more it takes, up to the second.
FEWEST_PAGES = 3
MOST_PAGES = 12
_MOST_URL_KINDS = 100


@dataclass(frozen=True)
class Drift:
    """A wrapper that stopped working: on which fields, why, and the first pages that showed it."""

    site: str
    wrapper: str
    fields: tuple[str, ...]
    cause: str
    urls: tuple[str, ...]
    repaired: bool

    def __str__(self) -> str:
        place = f" of {self.site}" if self.site else ""
        outcome = "A new version was learned." if self.repaired else "It is not repaired."
        return f"The wrapper {self.wrapper}{place} has drifted, from {self.urls[0]} on: {self.cause}. {outcome}"


@dataclass
class _Streak:
    """One field's record: the faults since it was last right, and the `longest` streak that it has recovered from."""

    right: int = 0
    length: int = 0
    cause: str = ""
    urls: list[str] = field(default_factory=list)
    longest: "_Streak | None" = None

    def see(self, url: str, fault: Doubt | None) -> None:
        if fault is None:
            self.right += 1
            if self.length > self.longest_recovered:
                self.longest = replace(self, longest=None)
            self.length, self.cause, self.urls = 0, "", []
        else:
            self.length += 1
            self.cause = self.cause or fault.value
            self.urls = [*self.urls, url][:FEWEST_PAGES]

    @property
    def longest_recovered(self) -> int:
        return self.longest.length if self.longest else 0

    def breakage(self, repaired: bool) -> "_Streak | None":
        """Return the streak that shows drift. After a repair less will do, even one that a lucky page has ended."""
        if self.is_unusual or (repaired and self.length >= FEWEST_PAGES):
            return self
        return self.longest if repaired and self.longest_recovered >= TEACHING_PAGES else None

    @property
    def is_unusual(self) -> bool:
        return self.length >= max(FEWEST_PAGES * (1 + self.longest_recovered), min(self.right // 4, MOST_PAGES))


class DriftMonitor:
    """Follows each field of each wrapper through a run. Drift is a streak of faults that does not end."""

    def __init__(self) -> None:
        self._streaks: dict[tuple[str, str], dict[str, _Streak]] = defaultdict(lambda: defaultdict(_Streak))
        self._item_urls: dict[tuple[str, str], set[Hashable]] = defaultdict(set)

    def see(self, site: str, reading: Reading) -> None:
        if reading.check is None:
            return
        kinds, kind = self._item_urls[site, reading.check.wrapper], url_template(reading.result.url)
        if reading.is_item and len(kinds) < _MOST_URL_KINDS:
            kinds.add(kind)
        # A crawl may end with its "about" and "contact" pages, which the wrapper was never meant for.
        if reading.is_item or kind in kinds or len(kinds) in (0, _MOST_URL_KINDS):
            streaks = self._streaks[site, reading.check.wrapper]
            for name, fault in reading.check.faults.items():
                streaks[name].see(reading.result.url, fault)

    def drifts(self, templates: Mapping[str, Sequence[Template]]) -> list[Drift]:
        found = []
        for (site, wrapper), streaks in self._streaks.items():
            repaired = any(template.succeeds(wrapper) for template in templates.get(site, ()))
            broken = {name: fault for name, streak in streaks.items() if (fault := streak.breakage(repaired))}
            if broken:
                urls = max(broken.values(), key=lambda streak: streak.length).urls
                found.append(Drift(site, wrapper, tuple(broken), _explain(broken), tuple(urls), repaired))
        return found


def _explain(broken: Mapping[str, _Streak]) -> str:
    names = defaultdict(list)
    for name, streak in broken.items():
        names[streak.cause].append(name)
    return "; ".join(f"{cause} ({', '.join(fields)})" for cause, fields in names.items())
