"""A schedule for each source, dataset and target that has one in the settings. Times are in UTC."""

import re

import dagster as dg

from emodels_pipeline.assets.requests import request, request_training, tick_result
from emodels_pipeline.assets.resources import Project
from emodels_pipeline.config.settings import SETTINGS_FILE, Settings
from emodels_pipeline.crawling.monitoring.datasets import summarize
from emodels_pipeline.errors import UsageError
from emodels_pipeline.store.catalog import all_datasets
from emodels_pipeline.store.records import digest_of

_NIGHTLY = "0 5 * * *"
_SCHEDULED = {
    "crawl": "Fetches the source {} and ingests its items.",
    "train": "Retrains {}, unless its records and settings are unchanged.",
    "extract": "Crawls the target {} and reads its items.",
}


def build_schedules(settings: Settings) -> list[dg.ScheduleDefinition]:
    schedules = [_schedule("train", None, _NIGHTLY)]
    for job, table in (("crawl", settings.sources), ("train", settings.datasets), ("extract", settings.targets)):
        schedules += [_schedule(job, name, entry.schedule.strip()) for name, entry in table.items() if entry.schedule]
    return schedules


def _schedule(job: str, partition: str | None, cron: str) -> dg.ScheduleDefinition:
    """With no partition, the schedule is for every dataset that has none of its own."""

    def tick(context: dg.ScheduleEvaluationContext, project: Project) -> list[dg.RunRequest] | dg.SkipReason:
        instance, now = context.instance, context.scheduled_execution_time
        if partition and job != "train":
            answers = [request(instance, job, partition, now, f"The schedule of {partition}, {cron}, is due.")]
        else:
            answers = [
                request_training(instance, name, summarize(name, dataset).recipe, now)
                for name, dataset in all_datasets(project.settings()).items()
                if name == partition or not (partition or dataset.schedule)
            ]
        return tick_result(answers, context.log)

    # Dagster's names are ASCII words, so two of ours may come to the same.
    word = re.sub(r"\W", "_", partition or "", flags=re.ASCII)
    name = f"{job}_{word}" if word == partition else f"{job}_{word}_{digest_of(partition)[:6]}"
    try:
        return dg.schedule(
            cron,
            name=name if partition else "nightly_training",
            job_name=job,
            default_status=dg.DefaultScheduleStatus.RUNNING,
            description=_SCHEDULED[job].format(partition or "each dataset that has no schedule of its own"),
        )(tick)
    except dg.DagsterInvalidDefinitionError as error:
        raise UsageError(
            f"{SETTINGS_FILE}: the schedule of {partition}, {cron!r}, is not in cron's form. "
            'Give minute, hour, day, month and weekday, as in "0 3 * * *".'
        ) from error
