"""What a crawl found besides its pages: what failed, what is gone, and whether it saw the whole site."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from emodels_pipeline.crawling.visits import NOT_FOUND, NOT_HTML
from emodels_pipeline.spiders.target import FORBIDDEN, OFF_SITE
from emodels_pipeline.terminal import counted, say

_FAILURES_SHOWN = 5
_REPORTED = ("extent", "pages", "unchanged", "requests", "listed", "forbidden", "starved")


@dataclass
class Findings:
    """The sets hold URLs that were asked for.

    The pages in `gone` no longer exist. Those in `held` still show an item that could not be read, and those in `moved`
    now lead to a list. The items in `belated` are new only because the way to them could not be read before.
    The pages in `unrecognised` show no item, though others of their kind of URL do.
    `doubts` are the reasons, other than failures, why an item that was not found may still be on the site.
    """

    extent: str = "site"
    pages: int = 0
    unchanged: int = 0
    requests: int = 0
    shells: int = 0
    listed: int = 0
    forbidden: int = 0
    starved: int = 0
    itemless: int = 0
    foreign: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    failed: set[str] = field(default_factory=set)
    gone: set[str] = field(default_factory=set)
    held: set[str] = field(default_factory=set)
    moved: set[str] = field(default_factory=set)
    belated: set[str] = field(default_factory=set)
    unrecognised: list[str] = field(default_factory=list)
    doubts: dict[str, None] = field(default_factory=dict)
    has_lost_sitemap: bool = False
    has_harmful_failure: bool = False

    @property
    def proves_absence(self) -> bool:
        """A page that has never led to an item may fail every day, and must not keep removals from being noticed."""
        return not (self.doubts or self.has_harmful_failure)

    def report(self) -> dict[str, Any]:
        """Return its part of an `Extraction`."""
        failed = self.failures.total()
        example = min(self.unrecognised, default="")
        warnings = {
            f"showed no item, though others at such URLs do. One is {example}": len(self.unrecognised),
            "on the list showed no item": self.itemless,
            "still showed an item that could not be read, which stays as it was": len(self.held),
            "came in another language, and gave no row. Use --language all to keep them": self.foreign,
            "came as an empty shell that scripts fill in. Try --render auto": self.shells,
        }
        return {
            **{name: getattr(self, name) for name in _REPORTED},
            "failed": failed,
            "failures": dict(self.failures.most_common()),
            "not_found": len(self.gone),
            "gaps": [*self.doubts, *([f"{counted(failed, 'page')} failed"] if failed else [])],
            "warnings": [f"{counted(pages, 'page')} {how}" for how, pages in warnings.items() if pages],
        }

    def doubt(self, reason: str) -> None:
        self.doubts[reason] = None

    def note_fault(self, url: str, fault: str, *, is_harmless: bool = False) -> bool:
        """Note why a URL gave no page, and return whether that is a failure."""
        if fault in NOT_FOUND:
            self.gone.add(url)
        self.forbidden += fault == FORBIDDEN
        if fault in (*NOT_FOUND, NOT_HTML, FORBIDDEN, OFF_SITE):
            return False
        self.failed.add(url)
        self.failures[fault] += 1
        self.has_harmful_failure |= not is_harmless
        if self.failures.total() <= _FAILURES_SHOWN:
            say(f"{url} failed: {fault}.")
        return True
