"""A schedule for each source, dataset and target that has one in the settings. Times are in UTC."""

import re
from collections.abc import Mapping

import dagster as dg

from emodels_pipeline.assets.jobs import CRAWL, EXTRACT, TRAIN
from emodels_pipeline.assets.requests import request, split_answers
from emodels_pipeline.assets.resources import Project
from emodels_pipeline.assets.sensors import request_training
from emodels_pipeline.config.datasets import DatasetSettings
from emodels_pipeline.config.settings import SETTINGS_FILE, Settings
from emodels_pipeline.config.sources import SourceSettings
from emodels_pipeline.config.targets import TargetSettings
from emodels_pipeline.crawling.monitoring.datasets import summarize
from emodels_pipeline.errors import UsageError
from emodels_pipeline.store.catalog import all_datasets
from emodels_pipeline.store.records import digest_of

_NIGHTLY = "0 5 * * *"
_DESCRIPTIONS = {
    CRAWL.name: "Fetches the source {} and ingests its items.",
    TRAIN.name: "Retrains {}, unless its records and settings are unchanged.",
    EXTRACT.name: "Crawls the target {} and reads its items.",
}


def build_schedules(settings: Settings) -> list[dg.ScheduleDefinition]:
    jobs: dict[str, Mapping[str, SourceSettings | DatasetSettings | TargetSettings]] = {
        CRAWL.name: settings.sources,
        TRAIN.name: settings.datasets,
        EXTRACT.name: settings.targets,
    }
    own = [
        _schedule(job, name, entry.schedule)
        for job, table in jobs.items()
        for name, entry in table.items()
        if entry.schedule
    ]
    return [*own, _schedule(TRAIN.name, None, _NIGHTLY)]


def _schedule(job: str, partition: str | None, cron: str) -> dg.ScheduleDefinition:
    """With no partition, the schedule is for every dataset that has none of its own."""

    def tick(context: dg.ScheduleEvaluationContext, project: Project) -> list[dg.RunRequest] | dg.SkipReason:
        instance, now = context.instance, context.scheduled_execution_time
        if partition and job != TRAIN.name:
            answers = [request(instance, job, partition, now, f"The schedule of {partition}, {cron.strip()}, is due.")]
        else:
            answers = [
                request_training(instance, name, summarize(name, dataset).recipe, now)
                for name, dataset in all_datasets(project.settings()).items()
                if name == partition or not (partition or dataset.schedule)
            ]
        requests, reasons = split_answers(answers, context.log)
        return requests or dg.SkipReason(reasons)

    # Dagster's names are ASCII words, so two of ours may come to the same.
    word = re.sub(r"\W", "_", partition or "", flags=re.ASCII)
    name = f"{job}_{word}" if word == partition else f"{job}_{word}_{digest_of(partition)[:6]}"
    try:
        return dg.schedule(
            cron.strip(),
            name=name if partition else "nightly_training",
            job_name=job,
            default_status=dg.DefaultScheduleStatus.RUNNING,
            description=_DESCRIPTIONS[job].format(partition or "each dataset that has no schedule of its own"),
        )(tick)
    except dg.DagsterInvalidDefinitionError as error:
        raise UsageError(
            f"{SETTINGS_FILE}: the schedule of {partition}, {cron!r}, is not in cron's form. "
            'Give minute, hour, day, month and weekday, as in "0 3 * * *".'
        ) from error
