"""Erasing what only quotes a page: alerts, statuses, crawl reports, logs and caches."""

import gzip
import json
import re
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from emodels_pipeline.atomic import write_text
from emodels_pipeline.config.environment import repository
from emodels_pipeline.config.section import as_name
from emodels_pipeline.crawling.monitoring.alerts import outbox, waiting_alerts
from emodels_pipeline.crawling.monitoring.health import Subject
from emodels_pipeline.document.page import site_of
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.removal import Removal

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


def erase_reports_on(kind: str, name: str, removal: Removal) -> None:
    """Delete the status and the waiting alerts of a source or a target that is gone."""
    removal.path("statuses", Subject(kind, name).path)
    with write_lock(outbox()):
        for alert in waiting_alerts():
            if alert.of == name:
                removal.path("alerts", alert.path)


def erase_mentions(sites: Collection[str], removal: Removal) -> None:
    """Delete each line of an alert, each message in a manifest and each dispensable file that names a site."""
    with write_lock(outbox()):
        for alert in waiting_alerts():
            lines = [line for line in alert.text.splitlines() if not names_site(line, sites)]
            if not lines:
                removal.path("alerts", alert.path)
            elif lines != alert.text.splitlines():
                alert.model_copy(update={"text": "\n".join(lines)}).save()
    for path in (path for pattern in _MANIFESTS for path in repository().glob(pattern)):
        if file_names(path, sites):
            # The texts at a manifest's top identify it.
            parts = json.loads(path.read_bytes()).items()
            redacted = {key: part if isinstance(part, str) else _redacted(part, sites) for key, part in parts}
            write_text(path, json.dumps(redacted, indent=2) + "\n")
    for pattern, kind in _DISPENSABLE.items():
        for path in repository().glob(pattern):
            if file_names(path, sites):
                removal.path(kind, path)


def names_site(text: str, sites: Collection[str]) -> bool:
    hosts = _HOST.findall(text.lower()) if any(site in text.lower() for site in sites) else ()
    return any(site_of(f"//{host}") in sites for host in hosts)


def file_names(path: Path, sites: Collection[str]) -> bool:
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
