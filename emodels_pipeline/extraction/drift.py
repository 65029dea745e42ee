"""Telling a wrapper that has broken from one that met a few odd pages."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from emodels_pipeline.extraction.batch import Reading
from emodels_pipeline.extraction.teaching import FEWEST_PAGES as TEACHING_PAGES
from emodels_pipeline.extraction.template import Doubt, Template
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


class _Streak(NamedTuple):
    """Faults on pages in a row: how many, the first one's cause, and the first pages."""

    length: int = 0
    cause: str = ""
    urls: tuple[str, ...] = ()


class _FieldRecord:
    """The faults since a field was last right, and the longest streak that it has `recovered` from."""

    right = 0
    streak = recovered = _Streak()

    def see(self, url: str, fault: Doubt | None) -> None:
        length, cause, urls = self.streak
        if fault:
            self.streak = _Streak(length + 1, cause or fault.value, (*urls, url)[:FEWEST_PAGES])
        else:
            self.right, self.streak, self.recovered = self.right + 1, _Streak(), max(self.recovered, self.streak)

    def breakage(self, repaired: bool) -> _Streak | None:
        """Return the streak that shows drift. After a repair less will do, even one that a lucky page has ended."""
        unusual = max(FEWEST_PAGES * (1 + self.recovered.length), min(self.right // 4, MOST_PAGES))
        if self.streak.length >= (FEWEST_PAGES if repaired else unusual):
            return self.streak
        return self.recovered if repaired and self.recovered.length >= TEACHING_PAGES else None


class DriftMonitor:
    """Follows each field of each wrapper through a run. Drift is a streak of faults that does not end."""

    def __init__(self) -> None:
        self._records: dict[tuple[str, str], dict[str, _FieldRecord]] = defaultdict(lambda: defaultdict(_FieldRecord))
        self._item_urls: dict[tuple[str, str], set[Hashable]] = defaultdict(set)

    def see(self, site: str, reading: Reading) -> None:
        if reading.check is None:
            return
        kinds, kind = self._item_urls[site, reading.check.wrapper], url_template(reading.result.url)
        if reading.is_item and len(kinds) < _MOST_URL_KINDS:
            kinds.add(kind)
        # A crawl may end with its "about" and "contact" pages, which the wrapper was never meant for.
        if reading.is_item or kind in kinds or len(kinds) in (0, _MOST_URL_KINDS):
            for name, fault in reading.check.faults.items():
                self._records[site, reading.check.wrapper][name].see(reading.result.url, fault)

    def drifts(self, templates: Mapping[str, Sequence[Template]]) -> Iterator[Drift]:
        for (site, wrapper), records in self._records.items():
            repaired = any(template.succeeds(wrapper) for template in templates.get(site, ()))
            if broken := {name: streak for name, record in records.items() if (streak := record.breakage(repaired))}:
                names = defaultdict(list)
                for name, streak in broken.items():
                    names[streak.cause].append(name)
                cause = "; ".join(f"{cause} ({', '.join(fields)})" for cause, fields in names.items())
                yield Drift(site, wrapper, tuple(broken), cause, max(broken.values()).urls, repaired)
