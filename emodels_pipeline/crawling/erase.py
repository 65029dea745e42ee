"""Deleting a source's or a site's pages for good, from every place in the repository that holds them."""

import gzip
import json
import re
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from emodels_pipeline.atomic import rename, scratch_folder, write_text
from emodels_pipeline.config.environment import repository
from emodels_pipeline.config.section import as_name
from emodels_pipeline.config.settings import Settings
from emodels_pipeline.crawling.monitoring.alerts import outbox, waiting_alerts
from emodels_pipeline.crawling.monitoring.health import Subject
from emodels_pipeline.crawling.sources import route_pages
from emodels_pipeline.document.page import site_of
from emodels_pipeline.errors import UsageError, unknown
from emodels_pipeline.extraction.stored import stored_sites
from emodels_pipeline.models import registry, tracking
from emodels_pipeline.models.registry import ModelVersion
from emodels_pipeline.scratch import ScratchTable
from emodels_pipeline.store import corrections
from emodels_pipeline.store.batches import RECORDS_FILE, StoredBatch, source_folder, stored_batches
from emodels_pipeline.store.bodies import page_files
from emodels_pipeline.store.catalog import find_source, source_names
from emodels_pipeline.store.datasets import stored_versions
from emodels_pipeline.store.extracted import COLUMNS_FILE, target_folder
from emodels_pipeline.store.ingest import SourceReader, pages_folder
from emodels_pipeline.store.item_files import ItemFileWriter, ItemLine, read_item_file
from emodels_pipeline.store.landing import land_abandoned, landed_by_batch, landed_fingerprint, waiting_files
from emodels_pipeline.store.locks import removal_lock, write_lock
from emodels_pipeline.store.removal import Keep, KeyRow, Removal, key_rows
from emodels_pipeline.store.scrape_files import is_scrape_file
from emodels_pipeline.store.spider_history import history_folder
from emodels_pipeline.store.target_pages import page_store
from emodels_pipeline.store.views import SPLITS

_HOST = re.compile(r"(?<=//)[\w.-]*\w|(?<![\w.-])[\w-]+(?:\.[\w-]+)+")
_ERASED = "(erased)"
_MANIFESTS = (
    "health/*/*.json",
    "extracted/*/[!.]*/extraction.json",
    "extracted/*/marks.json",
    "records/*/[!.]*/batch.json",
)
_DISPENSABLE = {
    "records/*/logs/*.log": "crawl logs",
    "extracted/*/crawl.log": "crawl logs",
    "reports/*/*.html": "reports",
    "commoncrawl/*/*/[!.]*": "cached downloads",
}


class RunHistory:
    """The runs, whose logs quote pages. This one is for a repository that has none, and `assets/` has Dagster's."""

    def erase_runs_of(self, subject: Subject, removal: Removal) -> None:
        """This comes before the subject's pages go, since after a kill only they would tell whose runs to erase."""

    def erase_runs_naming(self, sites: Collection[str], removal: Removal) -> None:
        pass


NO_RUNS = RunHistory()


class Erasure(Removal):
    """What was deleted, and the `models` that were trained or tuned on it, which still hold what they learned."""

    def __init__(self, runs: RunHistory) -> None:
        super().__init__()
        self.runs = runs
        self.models: list[ModelVersion] = []

    def __str__(self) -> str:
        champions = registry.champions()
        names = [m.title + (" (the champion)" if champions.get(m.dataset) == m.version else "") for m in self.models]
        learned = "No model learned from them."
        if names:
            learned = f"These models learned from them: {'; '.join(names)}. `emodels train` makes one that has not."
        later = "A later crawl or import would store them again, so take them out of emodels.toml too."
        return f"{super().__str__()}\n{learned}\n{later}"


def erase(name: str, settings: Settings, since: datetime | None = None, runs: RunHistory = NO_RUNS) -> Erasure:
    """Erase a source or, if none has that name, a site."""
    if name in source_names(settings) or name in waiting_files(settings):
        return _erase_source(name, settings, since, runs)
    if since:
        raise unknown("source", name, source_names(settings))
    return erase_site(name, settings, runs)


def _erase_source(name: str, settings: Settings, since: datetime | None, runs: RunHistory) -> Erasure:
    """A page that another source has too stays with that one. Until the last step, it can be run again."""
    erasure = Erasure(runs)
    _ingest_waiting(settings, only=name)
    with write_lock(source_folder(name)), removal_lock(exclusive=True):
        batches, landed = stored_batches(), landed_by_batch()
        chosen = [batch for batch in batches if batch.source == name and (since is None or batch.time >= since)]
        going, staying = _pages_of(chosen), _pages_of(batch for batch in batches if batch not in chosen)
        _erase_from_datasets(
            lambda row: row["body_hash"] in staying or not (row["body_hash"] in going or row["url"] in going), erasure
        )
        for batch in chosen:
            erasure.records(batch, lambda _: False)
            if batch.folder in landed:
                erasure.path("item files", landed[batch.folder])
            if Path(batch.input).parent.name == "pages":
                erasure.path("files of fetched pages", pages_folder(name) / Path(batch.input).name)
        erasure.unused_bodies()
        _erase_logs(name, erasure)
        _erase_reports_on("sources", name, erasure)
        rest = [batch.folder for batch in chosen] if since else source_folder(name).glob("[!.]*")
        for path in list(rest):
            Removal().path("manifests", path)
    return erasure


def erase_site(name: str, settings: Settings, runs: RunHistory = NO_RUNS) -> Erasure:
    """`name` is a site as the views have it. A host or a URL will do if nothing else of its site is stored."""
    domain = site_of(_as_url(name)).removeprefix("www.")
    sites = {name, domain, f"www.{domain}"} - {""}
    erasure = Erasure(runs)
    _ingest_waiting(settings)
    _refuse_a_part(name, domain)

    def keep(row: KeyRow) -> bool:
        return row.get("site") not in sites and site_of(row["url"]) not in sites

    for site in sites:
        erasure.counts += {"corrected pages": corrections.erase_site(site)}
    for folder in _target_folders():
        with write_lock(folder):
            _erase_from_target(folder, keep, erasure)
    wrappers = {each.path.parent for stored in stored_sites() if stored.site in sites for each in stored.templates}
    # A site that has no wrapper in use has a folder too.
    for folder in wrappers.union(*(repository().glob(f"wrappers/*/{as_name(site)}") for site in sites)):
        erasure.path("folders of wrappers", folder)
    with removal_lock(exclusive=True):
        _erase_from_datasets(keep, erasure)
        batches, landed = stored_batches(), landed_by_batch()
        for source in {batch.source for batch in batches if not _keeps_all(batch, keep)}:
            _erase_logs(source, erasure)
        for batch in batches:
            if batch.folder in landed:
                _erase_from_item_file(landed[batch.folder], batch, keep, erasure)
            erasure.records(batch, keep)
        for source in source_names(settings):
            # Its records of the site may have been pruned.
            if any(_file_names(path, sites) for path in history_folder(source).glob("*.json")):
                _erase_logs(source, erasure)
            for path in page_files(pages_folder(source)):
                erasure.rows("fetched pages", path, keep)
        erasure.unused_bodies()
    _erase_mentions(sites, erasure)
    runs.erase_runs_naming(sites, erasure)
    if not erasure.counts:
        known = ", ".join(source_names(settings)) or "none"
        raise UsageError(f"Nothing is stored of a source or a site {name!r}. The sources are: {known}.")
    return erasure


def _as_url(name: str) -> str:
    return name if "://" in name else f"//{name}"


def _refuse_a_part(name: str, domain: str) -> None:
    """Wrappers and corrections belong to a whole site, so a host or a path of one cannot be erased alone."""
    if not domain or name.lower().split("://")[-1].rstrip("/") == domain:
        return
    for url in _stored_urls():
        if site_of(url).removeprefix("www.") == domain and not _address(url).startswith(_address(name)):
            raise UsageError(
                f"{name} is part of the site {domain}, which also has {url}. Nothing was erased. "
                f"To erase all of it: emodels forget --site {domain} --erase"
            )


def _stored_urls() -> Iterator[str]:
    for pattern in ("records/*/[!.]*/*.parquet", "datasets/*/[!.]*/*.parquet", "extracted/*/[!.]*/history.parquet"):
        yield from (row["url"] for path in repository().glob(pattern) for row in key_rows(path))
    for folder in _target_folders():
        with page_store(folder.name) as store:
            yield from (url for url, _ in store.sites())


def _target_folders() -> list[Path]:
    return sorted(target_folder("").glob("[!.]*/"))


def _address(url: str) -> str:
    parts = urlsplit(_as_url(url))
    rest = f"{parts.path}?{parts.query}" if parts.query else parts.path
    return f"{parts.netloc.lower().removeprefix('www.')}{rest.rstrip('/')}/"


def _ingest_waiting(settings: Settings, only: str | None = None) -> None:
    """Make records of the item files that wait, so that there is one kind of thing to search."""
    land_abandoned()
    for name in waiting_files(settings):
        if only in (None, name):
            with write_lock(source_folder(name)):
                SourceReader(name, find_source(name, settings), settings, route_pages).store_landed()


def _pages_of(batches: Iterable[StoredBatch]) -> ScratchTable[None]:
    """Return the URLs and the body hashes of some batches' records."""
    pages = ScratchTable[None]()
    for row in (row for batch in batches for row in key_rows(batch.folder / RECORDS_FILE)):
        for key in filter(None, (row["url"], row["body_hash"])):
            pages.add(key, None)
    return pages


def _keeps_all(batch: StoredBatch, keep: Keep) -> bool:
    return all(map(keep, key_rows(batch.folder / RECORDS_FILE)))


def _erase_from_datasets(keep: Keep, erasure: Erasure) -> None:
    """Take the rows out of every dataset version, and delete the reports that may quote their pages."""
    for version in stored_versions():
        touched = {split for split in SPLITS if not all(map(keep, key_rows(version.file(split))))}
        for model in registry.all_versions(version.name) if touched else ():
            if model.dataset_version == version.version:
                erasure.models += [model] if touched - {"test"} else []
                copies = tracking.own_artifacts().glob(f"*/{model.run_id}/artifacts/{model.report.name}")
                for report in (model.report, *copies):
                    erasure.path("reports", report)
        for split in touched:
            erasure.rows("rows of dataset versions", version.file(split), keep)
        version.recount()
    erasure.models.sort(key=lambda model: (model.dataset, model.version))


def _erase_from_target(folder: Path, keep: Keep, erasure: Erasure) -> None:
    """A target that has nothing else goes whole. One that watches other sites too keeps theirs."""
    tables = sorted(folder.glob("[!.]*/*.parquet"))
    with page_store(folder.name) as store:
        pages = {url: keep({"url": url, "site": site}) for url, site in store.sites()}
        verdicts = {*pages.values(), *(keep(row) for path in tables for row in key_rows(path))}
        if False in verdicts:
            erasure.runs.erase_runs_of(Subject("targets", folder.name), erasure)
        if verdicts == {True, False}:
            store.erase(erased := [url for url, is_kept in pages.items() if not is_kept])
            erasure.counts["target pages"] += len(erased)
            for path in tables:
                erasure.rows("items", path, keep)
            erasure.path("logs", folder / "crawl.log")
            # Its columns are named after the pages' captions. The next crawl finds the other sites' again.
            erasure.path("lists of columns", folder / COLUMNS_FILE)
    if verdicts == {False}:
        erasure.path("targets", folder)
        _erase_reports_on("targets", folder.name, erasure)


def _erase_from_item_file(path: Path, batch: StoredBatch, keep: Keep, erasure: Erasure) -> None:
    """Write an item file again without some lines, and note that its batch stands for the new file too."""
    if is_scrape_file(path):
        if not _keeps_all(batch, keep):
            erasure.path("item files", path)
        return

    def lines() -> Iterable[tuple[ItemLine, bool]]:
        for item in (entry for entry in read_item_file(path) if isinstance(entry, ItemLine)):
            yield item, keep({"site": item.labelled.page.site or path.name, "url": item.labelled.page.url})

    if all(is_kept for _, is_kept in lines()):
        return
    erasure.counts["item files"] += 1
    with scratch_folder(path.parent) as temporary:
        writer = ItemFileWriter(temporary / path.parent.name, path.name.removesuffix(".jl.gz"))
        for item in (item for item, is_kept in lines() if is_kept):
            writer.append(item)
        writer.land()
        if not writer.path.exists():
            path.unlink()
            return
        batch.rewritten_inputs += (landed_fingerprint(writer.path),)
        batch.save()
        rename(writer.path, path)


def _erase_logs(source: str, erasure: Erasure) -> None:
    """A spider's log quotes the items that it dropped, and its history has a sample of its pages."""
    erasure.runs.erase_runs_of(Subject("sources", source), erasure)
    erasure.path("spiders' histories", history_folder(source))
    for path in (*source_folder(source).glob("logs/*.log"), source_folder(source) / "crawl.log"):
        erasure.path("crawl logs", path)


def _erase_reports_on(kind: str, name: str, removal: Removal) -> None:
    """Delete the status and the waiting alerts of a source or a target that is gone."""
    removal.path("statuses", Subject(kind, name).path)
    with write_lock(outbox()):
        for alert in waiting_alerts():
            if alert.of == name:
                removal.path("alerts", alert.path)


def _erase_mentions(sites: Collection[str], removal: Removal) -> None:
    """Delete each line of an alert, each message in a manifest and each dispensable file that names a site."""
    with write_lock(outbox()):
        for alert in waiting_alerts():
            lines = [line for line in alert.text.splitlines() if not names_site(line, sites)]
            if not lines:
                removal.path("alerts", alert.path)
            elif lines != alert.text.splitlines():
                alert.model_copy(update={"text": "\n".join(lines)}).save()
    for path in (path for pattern in _MANIFESTS for path in repository().glob(pattern)):
        if _file_names(path, sites):
            # The texts at a manifest's top identify it.
            parts = json.loads(path.read_bytes()).items()
            redacted = {key: part if isinstance(part, str) else _redacted(part, sites) for key, part in parts}
            write_text(path, json.dumps(redacted, indent=2) + "\n")
    for pattern, kind in _DISPENSABLE.items():
        for path in repository().glob(pattern):
            if _file_names(path, sites):
                removal.path(kind, path)


def names_site(text: str, sites: Collection[str]) -> bool:
    hosts = _HOST.findall(text.lower()) if any(site in text.lower() for site in sites) else ()
    return any(site_of(f"//{host}") in sites for host in hosts)


def _file_names(path: Path, sites: Collection[str]) -> bool:
    with path.open("rb") as file, suppress(gzip.BadGzipFile, EOFError, zlib.error):
        lines = gzip.GzipFile(fileobj=file) if file.peek().startswith(b"\x1f\x8b") else file
        return any(names_site(line.decode(errors="replace"), sites) for line in lines)
    return False


def _redacted(data: Any, sites: Collection[str]) -> Any:
    """The name of a source or a dataset stays, even if it is the site's."""
    if isinstance(data, dict):
        return {_redacted(key, sites): _redacted(part, sites) for key, part in data.items()}
    if isinstance(data, list):
        return [_redacted(part, sites) for part in data]
    return _ERASED if isinstance(data, str) and data != as_name(data) and names_site(data, sites) else data
