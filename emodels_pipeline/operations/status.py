"""The state of everything at a glance, as a few tables."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import dagster as dg

from emodels_pipeline.assets.instance import failure_of, open_instance
from emodels_pipeline.assets.partitions import DATASETS, JOB_PARTITIONS, SOURCES, TARGETS
from emodels_pipeline.assets.requests import ATTEMPT_TAG, PARTITION_TAG
from emodels_pipeline.config.settings import Settings, load_settings
from emodels_pipeline.extraction import stored_sites
from emodels_pipeline.models import registry
from emodels_pipeline.models.challenger import is_trained
from emodels_pipeline.store import catalog
from emodels_pipeline.store.batches import live_batches, stored_batches
from emodels_pipeline.store.datasets import describe_dataset
from emodels_pipeline.store.extracted import last_extraction
from emodels_pipeline.store.landing import waiting_files

_KINDS = ("spider", "files", "commoncrawl", "topic")
_CHECKED = {"extraction_records": SOURCES, "dataset": DATASETS, "extracted_items": TARGETS}
_RECENT_RUNS = 10


class Table(NamedTuple):
    title: str
    columns: Sequence[str]
    rows: list[Sequence[object]]


def status(*, project: Path = Path()) -> list[Table]:
    settings = load_settings(project)
    with open_instance() as instance:
        problems = list(_problems(instance))
    return [
        Table(
            "Sources",
            ("name", "kind", "crawls", "forgotten", "last", "its records", "waiting files"),
            list(_sources(settings)),
        ),
        Table(
            "Datasets",
            ("name", "train", "validation", "test", "sites", "champion", "test F1", "trained"),
            list(_datasets(settings)),
        ),
        Table("Wrappers", ("dataset", "site", "in use", "saved", "drift"), list(_wrappers())),
        Table("Targets", ("name", "model", "last", "pages", "items", "by wrapper", "drift"), list(_targets(settings))),
        Table("Failing checks and runs", ("of", "what", "why"), problems),
    ]


def _when(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M}"


def _sources(settings: Settings) -> Iterator[Sequence[object]]:
    waiting = waiting_files(settings)
    for name in sorted({*catalog.source_names(settings), *waiting}):
        source, stored, live = catalog.find_source(name, settings), stored_batches(name), live_batches(name)
        kind = next((kind for kind in _KINDS if getattr(source, kind, None) is not None), "spider")
        last = (_when(live[-1].time), live[-1].records) if live else (None, None)
        yield name, kind, len(stored), len(stored) - len(live), *last, len(waiting.get(name, ()))


def _datasets(settings: Settings) -> Iterator[Sequence[object]]:
    for name, dataset in catalog.all_datasets(settings).items():
        data, champion = describe_dataset(name, dataset), registry.find_champion(name)
        assessment = champion.assessment() if champion else None
        f1 = f"{assessment.metrics['f1']:.3f}" if assessment and "f1" in assessment.metrics else None
        state = "up to date" if is_trained(data, dataset) else "on older data" if champion else "not yet"
        sites = (
            "too few: split by page"
            if data.known_sites_only and any(data.counts.values())
            else sum(data.sites.values())
        )
        yield name, *data.counts.values(), sites, champion and f"version {champion.version}", f1, state


def _wrappers() -> Iterator[Sequence[object]]:
    for site in stored_sites():
        drifts = ("repaired" if drift.repaired else "not repaired" for drift in site.drifts)
        names = ", ".join(wrapper.name for wrapper in site.templates)
        yield site.dataset, site.site, names, _when(site.saved_at), ", ".join(drifts) or "none"


def _targets(settings: Settings) -> Iterator[Sequence[object]]:
    for name, target in settings.targets.items():
        if last := last_extraction(name):
            drift = "not repaired" if last.unrepaired else "repaired" if last.drifts or last.repair else "none"
            yield name, target.model, _when(last.time), last.pages, last.items, last.by_wrapper, drift
        else:
            yield name, target.model, "never", None, None, None, None


def _problems(instance: dg.DagsterInstance) -> Iterator[Sequence[object]]:
    """Yield each partition's failed checks and, if its last run failed, the reason."""
    finished = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE]
    for asset, partitions in _CHECKED.items():
        jobs = {job for job, own in JOB_PARTITIONS.items() if own == partitions}
        for key in instance.get_dynamic_partitions(str(partitions.name)):
            made = instance.fetch_materializations(dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=[key]), 1)
            for record in made.records:
                yield from ((key, *check) for check in _failed_checks(instance, record.run_id))
            runs = instance.get_runs(dg.RunsFilter(tags={PARTITION_TAG: key}, statuses=finished), limit=_RECENT_RUNS)
            run = next((run for run in runs if run.job_name in jobs), None)
            if run and run.is_failure:
                attempt = f", attempt {run.tags[ATTEMPT_TAG]}" if ATTEMPT_TAG in run.tags else ""
                yield key, f"{run.job_name} run{attempt}", failure_of(instance, run.run_id)[1]


def _failed_checks(instance: dg.DagsterInstance, run_id: str) -> Iterator[tuple[str, str]]:
    for entry in instance.all_logs(run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION):
        check = entry.get_dagster_event().asset_check_evaluation_data
        if not check.passed:
            yield check.check_name, check.description or ""
