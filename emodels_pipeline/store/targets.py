"""Which targets there are, in the settings or made by a command, and what a user asks or says of one."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC
from typing import NamedTuple

from emodels_pipeline.atomic import write_text
from emodels_pipeline.config.settings import Settings, TargetSettings
from emodels_pipeline.config.times import parse_time
from emodels_pipeline.errors import EmodelsError, UsageError, split_userinfo, unknown
from emodels_pipeline.store.extracted import Change, changes_of, extractions, reading_folders, target_folder
from emodels_pipeline.store.manifests import Manifest, Remembered
from emodels_pipeline.terminal import say

_FILE = "target.json"
_MARKS_FILE = "marks.json"


class PageMark(NamedTuple):
    """A person's word on whether a page shows an item. Its `parts` find its template, even once the page is gone."""

    is_item: bool
    parts: list[int]


class _PageMarks(Manifest):
    pages: dict[str, PageMark] = {}


def page_marks(name: str) -> dict[str, PageMark]:
    return _PageMarks.read_or_empty(target_folder(name) / _MARKS_FILE).pages


def marked_parts(name: str) -> dict[frozenset[int], bool]:
    return {frozenset(mark.parts): mark.is_item for mark in page_marks(name).values()}


def save_page_marks(name: str, marks: dict[str, PageMark]) -> None:
    _PageMarks(pages=marks).write(target_folder(name) / _MARKS_FILE)


def all_targets(settings: Settings) -> dict[str, TargetSettings]:
    notes = sorted(target_folder("").glob(f"*/{_FILE}"))
    stored = {note.parent.name: TargetSettings.model_validate(Remembered.read(note).settings) for note in notes}
    return stored | settings.targets


def find_target(name: str, settings: Settings) -> TargetSettings:
    if name in settings.targets:
        return settings.targets[name]
    if name not in (targets := all_targets(settings)):
        raise unknown("target", name, targets)
    return targets[name]


def target_name(text: str, settings: Settings) -> str:
    """Return the name of the target that a user means, by that name or by its URL, with or without the scheme."""
    if text in (targets := all_targets(settings)):
        return text
    names = [name for name, target in targets.items() if target.url and _bare(target.url) == _bare(text)]
    if len(names) > 1:
        raise UsageError(f"Several targets start at {text}. Name one of them: {', '.join(names)}.")
    if not names:
        raise unknown("target", text, targets)
    return names[0]


def remember_target(name: str, target: TargetSettings) -> None:
    given = target.model_dump(mode="json", by_alias=True, exclude_unset=True)
    Remembered(settings=given).write(target_folder(name) / _FILE)


@contextmanager
def trying_target(name: str, target: TargetSettings) -> Iterator[None]:
    """Remember a target, unless the block shows that its settings are wrong or that its site cannot be read."""
    path = target_folder(name) / _FILE
    before = path.read_text(encoding="utf-8") if path.exists() else None
    remember_target(name, target)
    try:
        yield
    except EmodelsError:
        if before is not None:
            write_text(path, before)
        elif not reading_folders(name):
            path.unlink()
        raise


def target_changes(target: str, since: str | None, settings: Settings) -> Iterator[Change]:
    start = None if since is None else parse_time(since, UTC)
    name = target_name(target, settings)
    crawls = [crawl for crawl in extractions(name) if crawl.is_crawl]
    if len(crawls) < 2:
        say(f"{name} has been crawled {'only once' if crawls else 'never'}. Changes show from its second crawl on.")
    elif crawls[-1].gaps:
        say(f"The last crawl did not see the whole site, so there may be more: {'; '.join(crawls[-1].gaps)}.")
    return (change for crawl in crawls if not start or crawl.time >= start for change in changes_of(crawl))


def _bare(url: str) -> str:
    return split_userinfo(url.strip())[0].split("://", 1)[-1].rstrip("/").lower()
