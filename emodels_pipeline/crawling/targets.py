"""Crawling a target, and reading its pages with the champion and the wrappers that it teaches."""

from collections import Counter, deque
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from emodels_pipeline.config.settings import Settings
from emodels_pipeline.config.targets import TargetSettings
from emodels_pipeline.document import Page
from emodels_pipeline.errors import unknown
from emodels_pipeline.extraction import Extractor
from emodels_pipeline.models import registry
from emodels_pipeline.spiders.target import target_pages
from emodels_pipeline.store.extracted import Extraction, item_writer, target_folder
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.page_files import page_files, read_page_file, write_pages
from emodels_pipeline.terminal import say, track

# How much of a target that was never crawled is fetched to learn its wrappers from.
_SAMPLE_PAGES = 60


def target_settings(name: str, settings: Settings) -> TargetSettings:
    if name not in settings.targets:
        raise unknown("target", name, settings.targets)
    return settings.targets[name]


def read_target(name: str, settings: Settings, *, repair: bool = False) -> Extraction:
    """Store the items of a new crawl or, for a repair, of the last one, and keep the wrappers that were learned."""
    target = target_settings(name, settings)
    champion, extractor = registry.champion(target.model), Extractor.load(target.model)
    with write_lock(target_folder(name)):
        path = (_last_crawl(name) if repair else None) or _crawl(name, target, settings)
        time, counts = datetime.now(UTC), Counter[str]()
        run = extractor.run(track(read_page_file(path), f"Reading {name}"))
        with item_writer(name, target.model, champion.version, time) as items:
            for reading in run:
                if reading.result.error:
                    say(reading.result.error)
                elif reading.is_item:
                    items.append(reading.result, reading.site, reading.by)
                by_wrapper = reading.is_item and "model" not in reading.by
                counts.update(pages=1, items=reading.is_item, by_wrapper=by_wrapper, failed=bool(reading.result.error))
            extraction = Extraction(
                target=name,
                model=target.model,
                model_version=champion.version,
                time=time,
                repair=repair,
                drifts=[str(drift) for drift in run.drifts],
                unrepaired=sum(not drift.repaired for drift in run.drifts),
                **{count: counts[count] for count in ("pages", "items", "by_wrapper", "failed")},
            )
            items.describe(extraction)
        # After the items: if this is killed, the drift is on record, and the repair learns the wrappers again.
        run.save_wrappers()
    return extraction


def teach_wrappers(dataset: str, settings: Settings) -> list[Path]:
    """Have the champion check, and where needed learn, the wrappers of its targets. Return the new wrapper files."""
    registry.champion(dataset)
    learned = []
    for name, target in settings.targets.items():
        if target.model == dataset:
            with write_lock(target_folder(name)):
                run = Extractor.load(dataset).run(_sample(name, target, settings))
                deque(run, maxlen=0)
                learned += run.save_wrappers()
    return learned


def _last_crawl(name: str) -> Path | None:
    return next(reversed(page_files(target_folder(name) / "pages")), None)


def _fetch(name: str, target: TargetSettings, settings: Settings) -> Iterator[Page]:
    log = target_folder(name) / "crawl.log"
    log.unlink(missing_ok=True)
    return target_pages(target, settings.fetch, log)


def _crawl(name: str, target: TargetSettings, settings: Settings) -> Path:
    """Fetch the target's pages. Only the last crawl is kept, for a repair to read."""
    with write_lock(folder := target_folder(name) / "pages"):
        path, _ = write_pages(folder, _fetch(name, target, settings))
    for older in set(page_files(folder)) - {path}:
        older.unlink()
    return path


def _sample(name: str, target: TargetSettings, settings: Settings) -> Iterator[Page]:
    if path := _last_crawl(name):
        return read_page_file(path)
    return _fetch(name, target.model_copy(update={"max_pages": min(target.max_pages, _SAMPLE_PAGES)}), settings)
