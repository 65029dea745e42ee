"""Getting a source's pages, by whichever means it names."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from emodels_pipeline.atomic import scratch_folder
from emodels_pipeline.config.settings import Settings
from emodels_pipeline.config.sources import SourceSettings
from emodels_pipeline.document import LabelledPage, Page
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.sources import Failure
from emodels_pipeline.spiders.runner import Crawl
from emodels_pipeline.store.batches import source_folder
from emodels_pipeline.store.ingest import expand_inputs, pages_folder
from emodels_pipeline.store.landing import land
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.page_files import write_pages
from emodels_pipeline.terminal import say, track

_DOWNLOAD_ERRORS = "downloader/exception_type_count/"


def fetch_source(name: str, source: SourceSettings, settings: Settings, project: Path) -> Mapping[str, int | str]:
    """Leave a source's pages where ingestion finds them, and return facts about that."""
    if source.files is not None:
        inputs = expand_inputs(source.files)
        return {"inputs": len(inputs), "first_inputs": ", ".join(inputs[:5])}
    with write_lock(source_folder(name)):
        if source.spider:
            return _crawl(name, source, settings, settings.scrapy_project or project)
        return _download(name, _remote_pages(source, settings))


def _crawl(name: str, source: SourceSettings, settings: Settings, project: Path) -> dict[str, int | str]:
    """Run a spider. Its items land only if it finishes, since half a crawl would pass for a whole one."""
    assert source.spider
    if not project.is_dir():
        raise EmodelsError(f"There is no folder {project}. Set scrapy_project to the one that holds scrapy.cfg.")
    log = source_folder(name) / "crawl.log"
    log.unlink(missing_ok=True)
    say(f"Crawling with {source.spider}. The log is {log}")
    with scratch_folder(source_folder(name)) as staging:
        environment = {"EMODELS_SAVE_EXTRACT_ITEMS": "1", "EMODELS_ITEMS_DIR": str(staging)}
        with Crawl(
            source.spider, source.arguments, settings.fetch, project=project, environment=environment, log=log
        ) as crawl:
            stats = crawl.wait()
        files = land(staging, name)
    responses = stats.get("response_received_count", 0)
    failed = stats.get("spider_exceptions/count", 0) + stats.get("retry/max_reached", 0)
    if not responses and (errors := [key.rpartition(".")[2] for key in stats if key.startswith(_DOWNLOAD_ERRORS)]):
        raise EmodelsError(
            f"The spider {source.spider} got no answer from its site ({', '.join(errors)}). "
            f"Check the site, and `timeout` and `proxy` in [fetch]. Its log is {log}."
        )
    if not files:
        raise EmodelsError(
            f"The spider {source.spider} saved no items from {responses:,} responses, with {failed:,} errors. "
            f"It must build them with ExtractItemLoader, and a selector must match. Its log is {log}."
        )
    if failed:
        say(f"{failed:,} pages could not be fetched or parsed. See {log}")
    items = stats.get("item_scraped_count", 0)
    return {"responses": responses, "items": items, "failed": failed, "files": ", ".join(map(str, files))}


def _remote_pages(source: SourceSettings, settings: Settings) -> Iterator[Page | Failure]:
    if source.commoncrawl:
        from emodels_pipeline.sources.commoncrawl import read_commoncrawl

        return read_commoncrawl(source.commoncrawl, settings.fetch)
    from emodels_pipeline.spiders.topic import topic_pages

    assert source.topic
    return topic_pages(source.topic, settings.fetch)


def _download(name: str, entries: Iterable[Page | Failure]) -> dict[str, int | str]:
    failed = 0

    def pages() -> Iterator[Page]:
        nonlocal failed
        for entry in track(entries, f"Fetching {name}"):
            if isinstance(entry, Failure):
                failed += 1
                say(entry.message)
            else:
                yield entry

    with write_lock(pages_folder(name)):
        path, count = write_pages(pages_folder(name), pages())
    return {"pages": count, "failed": failed, "files": str(path)}


def route_pages(pages: Iterable[Page | Failure], routes: Path) -> Iterator[tuple[LabelledPage, str] | Failure]:
    """Label pages with the plug-ins, models and wrappers that a routes file names."""
    from emodels_pipeline.plugins.labels import label_pages

    return (entry if isinstance(entry, Failure) else (entry.page, entry.by) for entry in label_pages(pages, routes))
