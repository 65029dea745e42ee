"""What a crawl found besides its pages: what failed, what is gone, and whether it saw the whole site."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from emodels_pipeline.crawling.visits import NOT_FOUND, NOT_HTML
from emodels_pipeline.spiders.channel import FORBIDDEN, OFF_SITE
from emodels_pipeline.terminal import counted, say

_FAILURES_SHOWN = 5


@dataclass
class Findings:
    """The sets hold URLs that were asked for, and `failed` has each one's cause.

    The pages in `gone` no longer exist. Those in `held` still show an item that could not be read, and those in `moved`
    now lead to a list. The items in `belated` are new only because the way to them could not be read before.
    No item is new unless the crawl `is_comparable` with the last. `warnings` counts pages by what is said of them.
    `doubts` are the reasons, other than failures, why an item that was not found may still be on the site.
    """

    is_comparable: bool
    extent: str = "list"
    pages: int = 0
    unchanged: int = 0
    listed: int = 0
    forbidden: int = 0
    failed: dict[str, str] = field(default_factory=dict)
    gone: set[str] = field(default_factory=set)
    held: set[str] = field(default_factory=set)
    moved: set[str] = field(default_factory=set)
    belated: set[str] = field(default_factory=set)
    warnings: Counter[str] = field(default_factory=Counter)
    doubts: dict[str, None] = field(default_factory=dict)
    has_lost_sitemap: bool = False
    proves_absence: bool = True

    def report(self) -> dict[str, Any]:
        """Return its part of an `Extraction`."""
        return {
            **{name: getattr(self, name) for name in ("extent", "pages", "unchanged", "listed", "forbidden")},
            "failed": len(self.failed),
            "failures": dict(Counter(self.failed.values()).most_common()),
            "not_found": len(self.gone),
            "gaps": [*self.doubts, *([f"{counted(len(self.failed), 'page')} failed"] if self.failed else [])],
            "warnings": [f"{counted(pages, 'page')} {how}" for how, pages in self.warnings.items() if pages],
        }

    def doubt(self, reason: str) -> None:
        self.doubts[reason], self.proves_absence = None, False

    def note_fault(self, url: str, fault: str, *, is_harmless: bool = False) -> None:
        """Note why a URL gave no page. One that `is_harmless` may fail every day, and removals are still noticed."""
        if fault in NOT_FOUND:
            self.gone.add(url)
        self.forbidden += fault == FORBIDDEN
        if fault not in (*NOT_FOUND, NOT_HTML, FORBIDDEN, OFF_SITE):
            self.failed[url] = fault
            self.proves_absence &= is_harmless
            if len(self.failed) <= _FAILURES_SHOWN:
                say(f"{url} failed: {fault}.")
