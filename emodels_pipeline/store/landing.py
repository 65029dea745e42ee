"""Item files under `items/`: whose they are, and which of them have yet to be ingested."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from emodels_pipeline.atomic import atomic_path
from emodels_pipeline.config.environment import items_folder, repository
from emodels_pipeline.config.section import as_name
from emodels_pipeline.config.settings import Settings
from emodels_pipeline.store import item_files, scrape_files
from emodels_pipeline.store.batches import batch_folders, stored_batches
from emodels_pipeline.store.item_files import ItemFileWriter, ItemLine, landed_files, read_item_file
from emodels_pipeline.store.records import digest_of
from emodels_pipeline.store.scrape_files import ScrapeFileWriter, is_scrape_file, landed_scrape_files, read_scrape_file

# A landed file is a run of checksummed members, each with its time, so its end stands for all of it.
_END_BYTES = 4096


def all_landed(folder: Path | None = None) -> list[Path]:
    """List the complete files of loaders and of the add-on."""
    return [*landed_files(folder), *landed_scrape_files(folder)]


def land(staging: Path, source: str) -> list[Path]:
    """Move a finished crawl's item files among the others, under names that say which source they are of."""
    stamp = datetime.now(UTC).strftime("%Y%m%dT%H%M%S%f")
    landed = []
    for number, path in enumerate(all_landed(staging)):
        target = items_folder() / path.parent.name / f"{source}@{stamp}-{number}{_ending(path)}"
        # The items may be kept on another disk, where moving is copying.
        with atomic_path(target) as draft:
            shutil.move(path, draft)
        landed.append(target)
    return landed


def landed_fingerprint(path: Path) -> str:
    """Identify a file under `items/` quickly, as every tick of a sensor does. Only e-models' own ever grow."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - _END_BYTES, 0))
        return digest_of(path.parent.name, path.name, size, hashlib.sha256(file.read()).hexdigest())[:16]


def _with_batches(paths: list[Path]) -> Iterator[tuple[Path, Path | None]]:
    """Yield each landed file with its batch's folder. Batches' names mostly tell; manifests are read only if not."""
    named = {folder.name.partition("-")[0]: folder for folder in batch_folders()}
    rewritten = cache(lambda: {other: batch.folder for batch in stored_batches() for other in batch.rewritten_inputs})
    for path in paths:
        # The add-on's files are removed as soon as they are ingested, perhaps just now.
        with suppress(FileNotFoundError):
            fingerprint = landed_fingerprint(path)
            yield path, named.get(fingerprint) or rewritten().get(fingerprint)


def waiting_files(settings: Settings) -> dict[str, list[Path]]:
    """Return, for each source, the files that are not yet ingested, oldest first."""
    found = []
    for path in (path for path, batch in _with_batches(all_landed()) if not batch):
        with suppress(FileNotFoundError):
            found.append((path.stat().st_mtime_ns, path, _source_of(path, settings)))
    waiting: dict[str, list[Path]] = {}
    for _, path, source in sorted(found):
        waiting.setdefault(source, []).append(path)
    return waiting


def landed_by_batch() -> dict[Path, Path]:
    """Map the folders of batches to the landed files that they were made of, where those are still there."""
    return {batch: path for path, batch in _with_batches(all_landed()) if batch}


def land_abandoned() -> None:
    """Land what killed crawls left, as a writer does before it starts."""
    for folder in {path.parent for path in items_folder().glob("*/.*.part")}:
        ItemFileWriter(folder, "none").land()
        ScrapeFileWriter("none").land()


def remove_ingested_scrapes() -> None:
    """The add-on's files hold whole items, excluded fields and all. Outside the repository, others may need them."""
    if items_folder().is_relative_to(repository()):
        for path, batch in _with_batches(landed_scrape_files()):
            if batch:
                path.unlink(missing_ok=True)


def source_for_spider(spider: str, settings: Settings) -> str:
    """Return the one source that runs this spider, or else a name of the spider's own."""
    sources = [name for name, source in settings.sources.items() if source.spider == spider]
    return sources[0] if len(sources) == 1 else as_name(spider)


def _source_of(path: Path, settings: Settings) -> str:
    source, mark, _ = path.name.partition("@")
    if mark:
        return as_name(source)
    return source_for_spider(_spider_of(path) or path.name.removesuffix(_ending(path)), settings)


def _spider_of(path: Path) -> str:
    if is_scrape_file(path):
        return next((str(line["spider"]) for line, _ in read_scrape_file(path)), "")
    return next((entry.source for entry in read_item_file(path) if isinstance(entry, ItemLine)), "")


def _ending(path: Path) -> str:
    return scrape_files.ENDING if is_scrape_file(path) else item_files.ENDING
