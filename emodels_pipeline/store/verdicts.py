"""Keeping a broken spider's values, and those that a model gave in their place, out of its labels."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import urlsplit

from emodels_pipeline.document.align import leaves
from emodels_pipeline.document.page import LabelledPage
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.store.labelling.report import Report
from emodels_pipeline.store.records import MODEL, Record
from emodels_pipeline.store.scrape_files import is_scrape_file, read_scrape_file
from emodels_pipeline.store.spider_history import Break, SpiderCrawl

Judge: TypeAlias = Callable[[SpiderCrawl], list[Break] | None]
"""Finds a crawl's breaks, or gives None for a spider that has no history."""


@dataclass(frozen=True)
class CrawlVerdict:
    """What may be believed of a crawl: the `sound` fields of each site where any is broken, and those `rescued` by URL.

    A crawl that `is_judged` was compared with the spider's history.
    """

    is_judged: bool = False
    sound: Mapping[str, Collection[str]] = field(default_factory=dict)
    rescued: Mapping[str, Collection[str]] = field(default_factory=dict)

    def believed(self, entries: Iterable[Record | Failure | Report]) -> Iterator[Record | Failure | Report]:
        for entry in entries:
            if isinstance(entry, Report):
                entry.is_judged, entry.is_broken = self.is_judged, bool(self.sound)
            yield from self._records(entry) if isinstance(entry, Record) else [entry]

    def _records(self, record: Record) -> Iterator[Record]:
        """Yield a record without its broken fields, and then the model's values as a record of their own."""
        page = record.labelled.page
        sites = (site for site in (page.site, urlsplit(page.url).hostname, "") if site in self.sound)
        sound = next((self.sound[site] for site in sites if site is not None), None)
        rescued = self.rescued.get(page.url, ())
        if sound is None and not rescued:
            yield record
            return
        # A pipeline may have made a field of its own from a broken one, so only the sound ones stay.
        own = _only(record.labelled, lambda name: name not in rescued and (sound is None or name in sound))
        for labelled, labelled_by in ((own, record.labelled_by), (_only(record.labelled, rescued.__contains__), MODEL)):
            if leaves(labelled.labels.get("records", dict(labelled.labels))):
                yield replace(record, labelled=labelled, labelled_by=labelled_by)


def _only(labelled: LabelledPage, keep: Callable[[str], bool]) -> LabelledPage:
    """Return the labels of some fields, be they an item's or those of a list's rows."""
    rows: Any = labelled.labels.get("records")
    if not (isinstance(rows, list) and all(isinstance(row, dict) for row in rows)):
        return replace(labelled, labels={name: label for name, label in labelled.labels.items() if keep(name)})
    are_kept = (keep(name) for row in rows for name, label in row.items() for _ in leaves(label))
    spans = {**labelled.spans, "records": list(compress(labelled.spans["records"], are_kept))}
    rows = [{name: label for name, label in row.items() if keep(name)} for row in rows]
    return LabelledPage(labelled.page, {**labelled.labels, "records": rows}, spans)


def judged_files(paths: Sequence[Path], judge: Judge | None) -> dict[Path, CrawlVerdict]:
    """Have each of the add-on's crawls judged, oldest first. The verdict holds for its loaders' files too."""
    verdicts = dict.fromkeys(paths, CrawlVerdict())
    for path in filter(is_scrape_file, paths):
        crawl = None
        rescued: dict[str, list[str]] = {}
        # A file that is cut short is reported when its items are read.
        for line, _ in read_scrape_file(path):
            crawl = SpiderCrawl.model_validate(line["report"]) if "report" in line else crawl
            rescued |= {line["url"]: line["rescued"]} if "rescued" in line else {}
        verdicts[path] = CrawlVerdict(rescued=rescued)
        if crawl and judge and (breaks := judge(crawl)) is not None:
            ended = path.stat().st_mtime
            for written in (other for other in paths if crawl.started - 1 <= other.stat().st_mtime <= ended):
                if written == path or not is_scrape_file(written):
                    verdicts[written] = CrawlVerdict(True, _sound_fields(crawl, breaks), rescued)
    return verdicts


def _sound_fields(crawl: SpiderCrawl, breaks: Sequence[Break]) -> dict[str, set[str]]:
    sound: dict[str, set[str]] = {}
    for found in filter(attrgetter("is_field"), breaks):
        names = {name for run in crawl.runs if run.site == found.site for name in run.filled}
        tops = {name.partition(".")[0] for name in names}
        sound.setdefault(found.site, names | tops).difference_update((found.field, found.field.partition(".")[0]))
    return sound
