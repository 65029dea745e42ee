"""The log of corrections: a folder for each target or dataset, and in it a numbered file for each entry.

An entry holds the pages that it is about, so it outlives any crawl. To undo one is to add another.
"""

import base64
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypeAlias, get_args

from pydantic import BaseModel, Field

from emodels_pipeline.config.environment import repository
from emodels_pipeline.config.section import as_name
from emodels_pipeline.document.page import Page
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.manifests import Manifest

Kind: TypeAlias = Literal["targets", "datasets"]
Author: TypeAlias = Literal["person", "agent"]

_ENTRIES = "[0-9]" * 6 + ".json"


class SavedCopy(BaseModel, frozen=True):
    """A page as it was when a person looked at it. Its body is compressed, in Base64."""

    url: str
    site: str
    content_type: str
    body: str = Field(repr=False)

    @classmethod
    def of(cls, page: Page) -> Self:
        body = base64.b64encode(zlib.compress(page.body)).decode()
        return cls(url=page.url, site=page.site, content_type=page.content_type, body=body)

    def page(self) -> Page:
        return Page(self.url, zlib.decompress(base64.b64decode(self.body)), self.content_type, site=self.site)


class Correction(BaseModel, frozen=True):
    """A value that a person set or accepted. None means "not on this page".

    `was` is what the extractor had read, `was_at` names the kind of place that it came from, and `was_also` the other
    fields that had the same value. `seen` is what the person was shown, which earlier corrections may have put there.
    `picked` is the slice of the visible text that the person pointed at, if they did.
    """

    field: str
    value: Any
    was: Any = None
    was_at: str = ""
    was_also: tuple[str, ...] = ()
    was_unsure: bool = False
    seen: Any = Field(default_factory=lambda known: known["was"])
    picked: tuple[int, int] | None = None

    @property
    def overrules(self) -> bool:
        """Whether the value differs from the extractor's."""
        return bool(self.value != self.was)

    @property
    def is_edit(self) -> bool:
        """Whether the person changed the value, and did not just accept it."""
        return bool(self.value != self.seen)


class CorrectedItem(BaseModel, frozen=True):
    """The corrections of one item. If it is a row of a list, `row` has its index and `part` its own HTML."""

    key: str
    row: int | None = None
    part: SavedCopy | None = None
    corrections: list[Correction]


class CorrectedPage(BaseModel, frozen=True):
    """The page's records are of `item_class`. `labels` has what else is known of each of its items.

    If they are the rows of a list, they make one record, under the key `rows`.
    """

    saved: SavedCopy
    item_class: str
    labels: list[dict[str, Any]]
    rows: str | None = None
    items: list[CorrectedItem]


class LogEntry(Manifest):
    """Some corrections, or the number of the entry that this one `undoes`. `taught` has what its sites then learned."""

    number: int
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    pages: list[CorrectedPage] = []
    by: Author = "person"
    undoes: int | None = None
    taught: dict[str, dict[str, Any]] = {}

    def corrections(self) -> Iterator["LoggedCorrection"]:
        for page in self.pages:
            for item in page.items:
                yield from (LoggedCorrection(self, page, item, correction) for correction in item.corrections)

    def edits(self) -> list["LoggedCorrection"]:
        return [one for one in self.corrections() if one.correction.is_edit]


class LoggedCorrection(NamedTuple):
    """A correction, with what it belongs to."""

    entry: LogEntry
    page: CorrectedPage
    item: CorrectedItem
    correction: Correction

    @property
    def shown_on(self) -> SavedCopy:
        return self.item.part or self.page.saved

    @property
    def site_field(self) -> tuple[str, str]:
        return self.page.saved.site, self.correction.field


@dataclass(frozen=True)
class Log:
    """The entries of one target or dataset, oldest first."""

    kind: Kind
    name: str
    entries: tuple[LogEntry, ...] = ()

    @classmethod
    def read(cls, kind: Kind, name: str) -> Self:
        paths = sorted((_root() / kind / name).glob(_ENTRIES))
        return cls(kind, name, tuple(_read_entry(path, path.stat().st_mtime_ns) for path in paths))

    @classmethod
    @contextmanager
    def locked(cls, kind: Kind, name: str) -> Iterator[Self]:
        """Read the log, and let nobody else add to it until the block ends."""
        with write_lock(_root() / kind / name):
            yield cls.read(kind, name)

    @property
    def source(self) -> str:
        """The source that holds the records which these corrections make."""
        return as_name(f"corrections-{self.name}" if self.kind == "targets" else f"corrections-dataset-{self.name}")

    @property
    def next_number(self) -> int:
        return self.entries[-1].number + 1 if self.entries else 1

    def with_entry(self, entry: LogEntry) -> "Log":
        """Return the log as it would be with one more entry, and store nothing."""
        return Log(self.kind, self.name, (*self.entries, entry))

    def append(self, entry: LogEntry) -> "Log":
        entry.write(_root() / self.kind / self.name / f"{entry.number:06}.json")
        return self.with_entry(entry)

    def in_force(self) -> list[LogEntry]:
        undone = {entry.undoes for entry in self.entries}
        return [entry for entry in self.entries if entry.pages and entry.number not in undone]

    def undone(self) -> list[LogEntry]:
        numbers = {entry.undoes for entry in self.entries}
        return [entry for entry in self.entries if entry.number in numbers]

    def active(self) -> list[LoggedCorrection]:
        """Return the last correction in force of each field of each item, oldest first.

        If a person accepted a value that other corrections had put there, that ends when one of those is undone.
        """
        undone_at = {entry.undoes: entry.number for entry in self.entries}
        lifetimes = defaultdict(set)
        for entry in self.undone():
            for one in entry.edits():
                lifetimes[one.site_field].add(range(entry.number, undone_at[entry.number]))
        latest: dict[tuple[str, str], LoggedCorrection] = {}
        for one in (one for entry in self.in_force() for one in entry.corrections()):
            is_secondhand = one.correction.overrules and not one.correction.is_edit
            if not (is_secondhand and any(one.entry.number in lifetime for lifetime in lifetimes[one.site_field])):
                latest.pop((one.item.key, one.correction.field), None)
                latest[one.item.key, one.correction.field] = one
        return list(latest.values())

    def taught(self) -> dict[str, dict[str, Any]]:
        return {site: taught for entry in self.entries for site, taught in entry.taught.items()}


def all_logs() -> list[Log]:
    logs = (Log.read(kind, path.name) for kind in get_args(Kind) for path in sorted((_root() / kind).glob("*/")))
    return [log for log in logs if log.entries]


def erase_site(site: str) -> int:
    """Remove a site's pages from every log, which nothing else ever does. Return the number of pages."""
    erased = 0
    for path in sorted(_root().glob(f"*/*/{_ENTRIES}")):
        with write_lock(path.parent):
            entry = LogEntry.read(path)
            pages = [page for page in entry.pages if page.saved.site != site]
            taught = {name: lesson for name, lesson in entry.taught.items() if name != site}
            if (pages, taught) != (entry.pages, entry.taught):
                entry.model_copy(update={"pages": pages, "taught": taught}).write(path)
            erased += len(entry.pages) - len(pages)
    return erased


def _root() -> Path:
    return repository() / "corrections"


@lru_cache(maxsize=1024)
def _read_entry(path: Path, _modified: int) -> LogEntry:
    return LogEntry.read(path)
