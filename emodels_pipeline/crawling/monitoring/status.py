"""The state of everything at a glance. It reads small manifests only, and so needs neither Dagster nor MLflow."""

from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from emodels_pipeline.config.environment import repository
from emodels_pipeline.config.settings import Settings, load_settings
from emodels_pipeline.crawling.monitoring.alerts import waiting_alerts
from emodels_pipeline.crawling.monitoring.datasets import summarize
from emodels_pipeline.crawling.monitoring.health import Problem, problems
from emodels_pipeline.models import registry
from emodels_pipeline.store import catalog, extracted
from emodels_pipeline.store.batches import RECORDS_FILE, batch_folders, live_batches, stored_batches
from emodels_pipeline.store.bodies import body_files
from emodels_pipeline.store.corrections import all_logs
from emodels_pipeline.store.formats import is_whole
from emodels_pipeline.store.landing import waiting_files
from emodels_pipeline.store.manifests import Manifest
from emodels_pipeline.store.targets import all_targets
from emodels_pipeline.terminal import counted

Row: TypeAlias = dict[str, Any]

_KINDS = ("spider", "files", "commoncrawl", "topic")
_FORMATS: dict[str, Callable[[Any], str]] = {
    "champion": "version {}".format,
    "test_f1": "{:.3f}".format,
    "in_use": ", ".join,
}
_ADVICE = {
    extracted.ITEMS_FILE: "Its rows are rebuilt from the history, and the target's next crawl writes it again.",
    RECORDS_FILE: "Restore it from a backup, or remove its whole folder.",
}


class _SiteWrappers(Manifest):
    """What is shown of a site's last state. `stored_sites` would import the wrapper learners, a third of our time."""

    site: str
    saved_at: datetime
    templates: list[Row]
    drifts: list[Row]


class Status(NamedTuple):
    sources: list[Row]
    datasets: list[Row]
    wrappers: list[Row]
    targets: list[Row]
    problems: list[Row]

    @property
    def is_failing(self) -> bool:
        return any(problem["severity"] == "error" for problem in self.problems)

    def as_json(self) -> dict[str, Any]:
        return {"repository": str(repository()), "failing": self.is_failing, **self._asdict()}

    def tables(self) -> Iterator[tuple[str, list[str], list[list[object]]]]:
        """Yield each one's title, columns and rows."""
        for name, rows in self._asdict().items():
            title = "Failing checks and runs" if name == "problems" else name.title()
            columns = [key.replace("_", " ").replace("f1", "F1") for row in rows[:1] for key in row]
            yield title, columns, [[_shown(key, value) for key, value in row.items()] for row in rows]


def status(*, project: Path = Path()) -> Status:
    settings = load_settings(project)
    found = list(problems())
    if refused := [alert.refusal for alert in waiting_alerts() if alert.refusal]:
        found.append(Problem(of="webhook", what=f"{counted(len(refused), 'alert')} not delivered", why=refused[0]))
    rows = [problem.model_dump() for problem in (*found, *damaged_files())]
    return Status([*_sources(settings)], [*_datasets(settings)], [*_wrappers()], [*_targets(settings)], rows)


def damaged_files() -> Iterator[Problem]:
    """Of a target, only the last crawl is looked at, so that this stays quick. A query warns of the others."""
    owners = {folder / RECORDS_FILE: folder.parent.name for folder in batch_folders()}
    for target in sorted(extracted.target_folder("").glob("*/")):
        for folder in extracted.reading_folders(target.name)[-1:]:
            files = extracted.ITEMS_FILE, extracted.HISTORY_FILE, extracted.CHANGES_FILE
            owners |= {folder / file: target.name for file in files}
    for path, owner in (owners | dict.fromkeys(body_files(), "bodies")).items():
        if not is_whole(path):
            why = f"{path} is damaged or missing. {_ADVICE.get(path.name, 'Restore it from a backup.')}"
            yield Problem(of=owner, what="stored file", why=why)


def _shown(key: str, value: object) -> object:
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M}"
    return _FORMATS[key](value) if key in _FORMATS and value is not None else value


def _sources(settings: Settings) -> Iterator[Row]:
    waiting, corrected = waiting_files(settings), {log.source for log in all_logs()}
    for name in sorted({*catalog.source_names(settings), *waiting}):
        source, stored, live = catalog.find_source(name, settings), stored_batches(name), live_batches(name)
        kind = next((kind for kind in _KINDS if getattr(source, kind, None) is not None), "spider")
        yield {
            "name": name,
            "kind": "corrections" if name in corrected else kind,
            "crawls": len(stored),
            "forgotten": len(stored) - len(live),
            "last": live[-1].time if live else None,
            "its_records": live[-1].records if live else None,
            "waiting_files": len(waiting.get(name, ())),
        }


def _datasets(settings: Settings) -> Iterator[Row]:
    for name, dataset in catalog.all_datasets(settings).items():
        registry.follow_local_alias(name)
        data, champion, last = summarize(name, dataset), registry.find_champion(name), registry.last_settled(name)
        assessment = champion.assessment() if champion else None
        is_trained = last is not None and last.recipe == data.recipe
        yield {
            "name": name,
            **data.counts,
            "sites": None if data.known_sites_only else data.sites,
            "split_by": "page" if data.known_sites_only and data.recipe else "site",
            "champion": champion and champion.version,
            "test_f1": assessment and assessment.metrics.get("f1"),
            "trained": "up to date" if is_trained else "on older data" if champion else "not yet",
        }


def _wrappers() -> Iterator[Row]:
    states = {path.parent: path for path in sorted(repository().glob("wrappers/*/*/state-*.json"))}
    for folder, path in states.items():
        site = _SiteWrappers.read(path)
        drifts = ("repaired" if drift["repaired"] else "not repaired" for drift in site.drifts)
        yield {
            "dataset": folder.parent.name,
            "site": site.site,
            "in_use": ["t{number}-v{version}".format(**template) for template in site.templates],
            "saved": site.saved_at,
            "drift": ", ".join(drifts) or "none",
        }


def _targets(settings: Settings) -> Iterator[Row]:
    for name, target in all_targets(settings).items():
        last = extracted.last_extraction(name)
        drift = last and ("not repaired" if last.unrepaired else "repaired" if last.drifts or last.repair else "none")
        counts = {count: last and getattr(last, count) for count in ("pages", "items", "by_wrapper")}
        yield {
            "name": name,
            "extractor": (last and last.extractor) or target.model,
            "last": last and last.time,
            **counts,
            "drift": drift,
        }
