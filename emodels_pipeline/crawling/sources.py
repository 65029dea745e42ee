"""Getting a source's pages, by whichever means it names."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeGuard

from emodels_pipeline.atomic import scratch_folder
from emodels_pipeline.config.settings import Settings, SourceSettings
from emodels_pipeline.document import LabelledPage, Page
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.sources import Failure
from emodels_pipeline.sources.inputs import expand_inputs
from emodels_pipeline.spiders.runner import Crawl
from emodels_pipeline.store.batches import source_folder
from emodels_pipeline.store.bodies import write_pages
from emodels_pipeline.store.catalog import find_source
from emodels_pipeline.store.ingest import Ingested, ingest, pages_folder
from emodels_pipeline.store.landing import all_landed, land
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.spider_history import Break, SpiderCrawl, SpiderState, broken_spiders
from emodels_pipeline.store.verdicts import judged_files
from emodels_pipeline.terminal import counted, say, track

_STATUS_COUNT = "downloader/response_status_count/"
# Stats that may explain why a crawl has no items.
_SIGNS = {
    "emodels/causes": "Lost pages: {}",
    "robotstxt/forbidden": "Requests that robots.txt forbids: {:,}",
    "offsite/filtered": "Requests outside allowed_domains: {:,}",
    "item_dropped_count": "Items that its pipelines dropped: {:,}",
    "emodels/landing": "Redirects that led to {}",
}


@dataclass(frozen=True)
class SpiderRun:
    """For one crawl: where its log goes, the Scrapy settings that it overrides, and a limit of responses."""

    log: Path
    settings: Mapping[str, str]
    max_pages: int | None


def fetch_source(
    name: str, source: SourceSettings, settings: Settings, project: Path, run: SpiderRun
) -> Mapping[str, Any]:
    """Leave a source's pages where ingestion finds them, and return facts about that."""
    if run.settings and not source.spider:
        raise UsageError(f"The source {name} has no spider, so it takes no -s.")
    if source.files is not None:
        inputs = expand_inputs(source.files)
        return {"inputs": len(inputs), "first_inputs": ", ".join(inputs[:5])}
    with write_lock(source_folder(name)):
        if source.spider:
            return _crawl(name, source, settings, scrapy_folder(settings, project), run)
        return _download(name, _remote_pages(source, settings))


def ingest_source(name: str, settings: Settings, shares: Mapping[str, Ingested] = {}) -> Ingested:
    """Store what is new of a source. Each of its spider's crawls is first compared with the spider's history."""
    return ingest(name, find_source(name, settings), settings, route_pages, shares, partial(_judge, name, settings))


def _judge(name: str, settings: Settings, crawl: SpiderCrawl) -> list[Break] | None:
    from emodels_pipeline.crawling.repair.noticing import notice_breaks

    return notice_breaks(name, crawl, settings)


def scrapy_folder(settings: Settings, project: Path) -> Path:
    folder = settings.scrapy_project or project
    if not folder.is_dir():
        raise EmodelsError(f"There is no folder {folder}. Set scrapy_project to the one that holds scrapy.cfg.")
    return folder


def crawl_log(source: str, run_id: str) -> Path:
    return source_folder(source) / "logs" / f"{run_id}.log"


def _crawl(name: str, source: SourceSettings, settings: Settings, project: Path, run: SpiderRun) -> dict[str, Any]:
    """Run a spider. Its items land only if it finishes, since half a crawl would pass for a whole one."""
    assert source.spider
    run.log.parent.mkdir(parents=True, exist_ok=True)
    latest = source_folder(name) / "crawl.log"
    latest.unlink(missing_ok=True)
    latest.symlink_to(run.log.relative_to(latest.parent))
    say(f"Crawling with {source.spider}. The log is {latest}")
    addon = {"name": name, "settings": source.model_dump(mode="json", include={"spider", "exclude_fields", "rescue"})}
    with scratch_folder(source_folder(name)) as staging:
        with Crawl(
            source.spider,
            source.arguments,
            settings.fetch,
            project=project,
            settings={"EMODELS_SOURCE": addon, **run.settings},
            log=run.log,
            labels=staging,
            max_pages=run.max_pages,
        ) as crawl:
            items = sum(1 for _ in track(crawl, f"Crawling with {source.spider}"))
            stats = crawl.wait()
        # A crawl with no items fails, unless that is a break, which has its own alert and may be mended.
        if not items and SpiderState.of(name):
            judged_files(all_landed(staging), partial(_judge, name, settings))
        files = land(staging, name) if items or name in broken_spiders() else []
    if not files:
        raise EmodelsError(f"The spider {source.spider} {_why_empty(stats)}. Its log is {run.log}.")
    if lost := stats.get("emodels/lost"):
        say(f"The spider {source.spider} lost {counted(lost, 'page')}: {stats['emodels/causes']}. See {run.log}")
    if stats["finish_reason"] != "finished":
        say(f"The spider {source.spider} stopped at a limit ({stats['finish_reason']}), so its site may have more.")
    return {
        "responses": stats.get("response_received_count", 0),
        "items": items,
        "failed": stats.get("emodels/failed", 0),
        "lost_pages": stats.get("emodels/causes") or "none",
        "finish_reason": stats["finish_reason"],
        "log": str(run.log),
    }


def _why_empty(stats: Mapping[str, Any]) -> str:
    lost = stats.get("emodels/causes")
    if lost and not stats.get("downloader/response_count") and stats.get("downloader/exception_count"):
        return f"got no answer from its site: {lost}. Check the site, and `timeout` and `proxy` in [fetch]"
    causes = [sign.format(stats[key]) for key, sign in _SIGNS.items() if stats.get(key)]
    if not causes:
        statuses = ", ".join(sorted(key.removeprefix(_STATUS_COUNT) for key in stats if key.startswith(_STATUS_COUNT)))
        causes = [f"Their statuses were {statuses}, so check its selectors" if statuses else "It sent no request"]
    return ". ".join([f"saved no items from {stats.get('response_received_count', 0):,} responses", *causes])


def _remote_pages(source: SourceSettings, settings: Settings) -> Iterator[Page | Failure]:
    if source.commoncrawl:
        from emodels_pipeline.sources.commoncrawl import read_commoncrawl

        return read_commoncrawl(source.commoncrawl, settings.fetch)
    from emodels_pipeline.topics.crawl import topic_pages

    assert source.topic
    return topic_pages(source.topic, settings.fetch)


def _download(name: str, entries: Iterable[Page | Failure]) -> dict[str, int | str]:
    failures = []

    def is_page(entry: Page | Failure) -> TypeGuard[Page]:
        if isinstance(entry, Failure):
            failures.append(entry.url)
            say(entry.message)
        return isinstance(entry, Page)

    with write_lock(pages_folder(name)):
        path, count = write_pages(pages_folder(name), filter(is_page, track(entries, f"Fetching {name}")))
    return {"pages": count, "failed": len(failures), "files": str(path)}


def route_pages(pages: Iterable[Page | Failure], routes: Path) -> Iterator[tuple[LabelledPage, str] | Failure]:
    """Label pages with the plug-ins, models and wrappers that a routes file names."""
    from emodels_pipeline.plugins.labels import label_pages

    return label_pages(pages, routes)
