"""Item files under `items/`: whose they are, and which of them have yet to be ingested."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

from emodels_pipeline.atomic import atomic_path
from emodels_pipeline.config.environment import items_folder
from emodels_pipeline.config.names import as_name
from emodels_pipeline.config.settings import Settings
from emodels_pipeline.store.batches import batch_folders
from emodels_pipeline.store.item_files import ENDING, Item, landed_files, read_item_file
from emodels_pipeline.store.records import digest_of


def landed_fingerprint(path: Path) -> str:
    """Identify a file's content without opening it. Only e-models' own files ever change, and they grow."""
    status = path.stat()
    return digest_of(path.parent.name, path.name, status.st_size, int(status.st_mtime))[:16]


def land(staging: Path, source: str) -> list[Path]:
    """Move a finished crawl's item files among the others, under names that say which source they are of."""
    stamp = datetime.now(UTC).strftime("%Y%m%dT%H%M%S%f")
    landed = []
    for number, path in enumerate(landed_files(staging)):
        target = items_folder() / path.parent.name / f"{source}@{stamp}-{number}{ENDING}"
        # The items may be kept on another disk, where moving is copying.
        with atomic_path(target) as draft:
            shutil.move(path, draft)
        landed.append(target)
    return landed


def waiting_files(settings: Settings) -> dict[str, list[Path]]:
    """Return, for each source, the files that are not yet ingested, oldest first. It opens only those."""
    ingested = {folder.name.partition("-")[0] for folder in batch_folders()}
    waiting: dict[str, list[Path]] = {}
    paths = (path for path in landed_files() if landed_fingerprint(path) not in ingested)
    for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns):
        waiting.setdefault(_source_of(path, settings), []).append(path)
    return waiting


def source_for_spider(spider: str, settings: Settings) -> str:
    """Return the one source that runs this spider, or else a name of the spider's own."""
    sources = [name for name, source in settings.sources.items() if source.spider == spider]
    return sources[0] if len(sources) == 1 else as_name(spider)


def _source_of(path: Path, settings: Settings) -> str:
    source, mark, _ = path.name.partition("@")
    if mark:
        return as_name(source)
    first = next((entry for entry in read_item_file(path) if isinstance(entry, Item)), None)
    return source_for_spider(first.source if first else path.name.removesuffix(ENDING), settings)
