"""The files under `items/`, in which spiders leave their labels: e-models' format, with more keys.

A line of e-models' has `markdown` and `indexes`. Ours add the page, the values, and a span for each part of a value.
"""

import gzip
import json
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, cast

from pydantic import BaseModel, JsonValue, ValidationError

from emodels_pipeline.config.environment import items_folder
from emodels_pipeline.document.page import LabelledPage, Page, Span, Value, stable_hash
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.files import read_json_lines
from emodels_pipeline.store.growing import GrowingFile

FORMAT_VERSION = 1
ENDING = ".jl.gz"

# The items of a list page share its HTML, which is left out of a line if it is among the last few written.
_RECENT_PAGES = 8


@dataclass(frozen=True)
class ItemLine:
    """One line of an item file. The spans point into `markdown`, which version `renderer` made (0 is e-models).

    `source` is the spider's name if it is known, else the file's. `position` counts the items of one page or, where
    there are no URLs, the lines of the file. Where the add-on saw the item leave the pipelines, `others` has the
    values that no selector gave.
    """

    labelled: LabelledPage
    item_class: str
    source: str
    position: int
    markdown: str
    renderer: int
    others: Mapping[str, Value] | None = None


class NewerFormat(Failure):
    """The rest of the file is for a later release to read."""


class _StoredLine(BaseModel):
    markdown: str
    indexes: dict[str, Span | None]
    source: str = ""  # In e-models' merged datasets, this is the item class.
    item_class: str = ""
    spider: str = ""
    position: int | None = None
    renderer: int = 0
    url: str = ""
    site: str = ""
    status: int = 200
    fetched_at: datetime | None = None
    digest: str = ""
    html: str | None = None
    labels: dict[str, JsonValue] | None = None
    spans: dict[str, list[Span | None]] = {}
    others: dict[str, JsonValue] | None = None


def landed_files(folder: Path | None = None) -> list[Path]:
    """List the item files that are complete. None of them changes again."""
    return sorted((folder or items_folder()).glob(f"*/[!.]*{ENDING}"))


def is_item_file(path: Path) -> bool:
    """Tell an item file or a dataset of e-models' from other JSON Lines, by its first whole line."""
    first = next((entry[1] for entry in read_json_lines(path) if not isinstance(entry, Failure)), {})
    return "markdown" in first and "indexes" in first


def first_spans(spans: Mapping[str, Sequence[Span | None]]) -> dict[str, Span]:
    """Return e-models' `indexes`: for each field, the span of its first part that has one."""
    return {name: span for name, parts in spans.items() if (span := next(filter(None, parts), None))}


def read_item_file(path: Path) -> Iterator[ItemLine | Failure]:
    """Yield a file's items. A bad line, a bad span or a cut is reported with its place, and the rest is kept."""
    recent: deque[tuple[str, str]] = deque(maxlen=_RECENT_PAGES)
    for entry in read_json_lines(path):
        if isinstance(entry, Failure):
            yield entry
            continue
        number, data = entry
        if (version := data.get("version", FORMAT_VERSION)) != FORMAT_VERSION:
            cause = f"item file version {version!r} is not {FORMAT_VERSION}, which this release reads"
            yield NewerFormat("", f"{path}, line {number}: {cause}. Upgrade emodels-pipeline.")
            return
        try:
            line = _StoredLine.model_validate(data)
        except ValidationError as error:
            fault = error.errors()[0]
            cause = f"`{'.'.join(map(str, fault['loc'][:2]))}`: {fault['msg']}"
            yield Failure(str(data.get("url", "")), f"{path}, line {number}: not an item ({cause}).")
            continue
        if line.html is not None:
            recent.append((line.digest, line.html))
        yield from _item(line, dict(recent).get(line.digest) if line.digest else line.html, path, number)


def _item(line: _StoredLine, html: str | None, path: Path, number: int) -> Iterator[ItemLine | Failure]:
    """Yield a failure for each field whose spans have to be left out, and then the item."""
    # JSON can spell half of a surrogate pair, which cannot be stored. Its stand-in has the same length.
    markdown = line.markdown.encode(errors="replace").decode()
    spans = line.spans
    if line.labels is None:
        spans = {name: [span] for name, span in line.indexes.items() if span}
    for name, parts in list(spans.items()):
        if not all(0 <= span.start < span.end <= len(markdown) for span in parts if span):
            del spans[name]
            yield Failure(line.url, f"{path}, line {number}: the span of `{name}` is outside the markdown.")
    labels: Any = line.labels
    if labels is None:
        labels = {name: markdown[slice(*span)] for name, span in first_spans(spans).items()}
    kept = Page.from_markdown(markdown) if html is None else Page.from_html(html)
    page = Page(line.url, kept.body, kept.content_type, line.status, line.fetched_at, line.site)
    yield ItemLine(
        LabelledPage(page, labels, spans),
        item_class=line.item_class or line.source or path.absolute().parent.name,
        source=line.spider or re.sub(r"(-\d+)?\.jl(\.gz)?$", "", path.name),
        position=number - 1 if line.position is None else line.position,
        markdown=markdown,
        renderer=line.renderer,
        others=cast(dict[str, Value] | None, line.others),
    )


class ItemFileWriter(GrowingFile):
    def __init__(self, folder: Path, stem: str) -> None:
        super().__init__(folder, stem, ENDING)
        self._recent: deque[str] = deque(maxlen=_RECENT_PAGES)

    def append(self, item: ItemLine) -> None:
        page, spans = item.labelled.page, item.labelled.spans
        html = page.decode()
        digest = f"{stable_hash(html):064x}"
        line: dict[str, object] = {
            "indexes": first_spans(spans),
            "markdown": item.markdown,
            "version": FORMAT_VERSION,
            "renderer": item.renderer,
            "item_class": item.item_class,
            "spider": item.source,
            "url": page.url,
            "site": page.site,
            "status": page.status,
            "fetched_at": page.fetched_at and page.fetched_at.isoformat(),
            "position": item.position,
            "labels": item.labelled.labels,
            "spans": spans,
            "digest": digest,
            "html": None if digest in self._recent else html,
        }
        if item.others is not None:
            line["others"] = item.others
        self.append_member(gzip.compress(f"{json.dumps(line)}\n".encode(), compresslevel=3, mtime=0))
        if digest not in self._recent:
            self._recent.append(digest)
