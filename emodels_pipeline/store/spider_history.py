"""What is kept of a spider's crawls, in its source's folder `history/`, so that a break can be noticed and mended."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal, Self, TypeAlias

from pydantic import Base64Bytes, BaseModel, Field

from emodels_pipeline.config.environment import repository
from emodels_pipeline.document import Document, Page
from emodels_pipeline.store.growing import zstd
from emodels_pipeline.store.manifests import Manifest

# A page that gives more items or links than this is compared by its first ones.
MAX_OUTPUTS = 300

Row: TypeAlias = dict[str, list[str]]
"""An item's strings by field. A key of an object is a field of its own, as `offer.price`."""


def history_folder(source: str) -> Path:
    return repository() / "records" / source / "history"


class SampledPage(BaseModel):
    """A page, whose text is `packed`, and what a callback made of it. `links` has URLs by the callback they go to."""

    url: str
    packed: Base64Bytes = Field(default=b"", repr=False)
    items: list[Row] = []
    links: Row = {}
    error: str = ""

    def values(self, field: str) -> list[str]:
        return [text for row in self.items for text in row.get(field, [])]

    def pack(self, html: str) -> None:
        self.packed = zstd.compress(html.encode(errors="replace"), 1)

    @cached_property
    def document(self) -> Document:
        return Document(Page.from_html(zstd.decompress(self.packed).decode(), self.url))


class SiteCallback(BaseModel):
    """A callback on one site. `code` is a digest of the spider's source."""

    site: str
    callback: str
    code: str = ""

    @property
    def key(self) -> str:
        return f"{self.site} {self.callback}"


class CallbackRun(SiteCallback):
    """What a callback did in one crawl, before the pipelines.

    `filled` counts items by field, and `linking` counts requests by the callback that they went to. `types` names each
    field's Python type, or is `url` for the page's own, and `formats` tells how its first values were written.
    """

    item_class: str = ""
    types: dict[str, str] = {}
    formats: dict[str, list[str]] = {}
    pages: int = 0
    errors: int = 0
    productive_pages: int = 0
    items: int = 0
    filled: Counter[str] = Counter()
    linking: Counter[str] = Counter()
    sample: list[SampledPage] = []

    @property
    def is_list(self) -> bool:
        return self.items > 1.5 * self.productive_pages

    @property
    def fields(self) -> list[str]:
        """Those that had a value from the page."""
        return [name for name, count in self.filled.items() if count and self.types.get(name) != "url"]


class SpiderCrawl(BaseModel):
    """The add-on's report of a crawl. `spider_class` is a dotted path, and `started` a POSIX time.

    `items` counts those that passed the pipelines, and `filled` those that had each field.
    """

    spider_class: str
    started: float
    runs: list[CallbackRun] = []
    items: int = 0
    filled: Counter[str] = Counter()


class BreakExample(BaseModel):
    url: str
    before: str | None
    after: str | None

    @property
    def outcome(self) -> str:
        before, after = (repr(text[:60]) if text else "nothing" for text in (self.before, self.after))
        return f"gives {after}" + (f" in place of {before}" if self.before else "")


class Break(SiteCallback):
    """`field` is a field's name, or for `no_links` the callback that the links led to."""

    kind: Literal["emptied", "wrong", "raises", "no_items", "no_links"]
    field: str = ""
    examples: list[BreakExample] = []

    @property
    def is_field(self) -> bool:
        return self.kind in ("emptied", "wrong")

    @property
    def with_example(self) -> str:
        return "".join([str(self), *(f": {example.url} {example.outcome}" for example in self.examples[:1])])

    def __str__(self) -> str:
        what = {
            "emptied": f"{self.field} has gone empty in {self.callback}",
            "wrong": f"{self.field} has wrong values in {self.callback}",
            "raises": f"{self.callback} now raises an exception",
            "no_items": f"{self.callback} no longer gives items",
            "no_links": f"{self.callback} no longer finds its links to {self.field}",
        }[self.kind]
        return f"{what} on {self.site}" if self.site else what


class HistoryFile(Manifest):
    NAME: ClassVar[str]

    @classmethod
    def of(cls, source: str) -> Self | None:
        path = history_folder(source) / cls.NAME
        return cls.read(path) if path.exists() else None

    def save(self, source: str) -> None:
        self.write(history_folder(source) / self.NAME)


class SpiderState(HistoryFile):
    """What is broken now, how the last crawl `misses` what is expected, and each last `sound` run with no sample."""

    NAME = "state.json"

    spider_class: str
    exclude_fields: list[str]
    breaks: list[Break]
    misses: list[str] = []
    sound: dict[str, CallbackRun]


class SpiderHistory(SpiderState):
    """The state with its runs' samples and, while the spider is broken, each callback's `latest` run. It is large."""

    NAME = "samples.json"

    latest: dict[str, CallbackRun]

    def save(self, source: str) -> None:
        super().save(source)
        sound = {key: run.model_copy(update={"sample": []}) for key, run in self.sound.items()}
        SpiderState.model_validate(dict(self) | {"sound": sound}).save(source)


class Repair(HistoryFile):
    """A proposed patch. `files` has each changed file's text before and after, by its path in the Scrapy project."""

    NAME = "repair.json"

    breaks: list[Break]
    diff: str
    proof: str
    unmended: list[str]
    files: dict[str, tuple[str, str]] = Field(exclude=True, default={})


def spider_states() -> Iterator[tuple[str, SpiderState]]:
    for path in sorted(repository().glob(f"records/*/history/{SpiderState.NAME}")):
        yield path.parent.parent.name, SpiderState.read(path)


def broken_spiders() -> dict[str, list[Break]]:
    """Return the breaks of each source that has any."""
    return {source: state.breaks for source, state in spider_states() if state.breaks}
