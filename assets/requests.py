"""When a sensor or a schedule may ask for a run: once for each change, never two at a time, with a few retries.

Dagster's `AutomationCondition` sees only its own events, and so neither an edit of the settings nor `emodels forget`.
Its `RetryPolicy` lives in the run's process, so it ends with a kill, and would keep a command waiting.
"""

import time
from collections.abc import Iterable, Mapping
from logging import Logger
from typing import Any, TypeAlias

import dagster as dg

from emodels_pipeline.assets.instance import ATTEMPT_TAG, CHANGE_TAG, PARTITION_TAG, UNFINISHED, UNREPORTED
from emodels_pipeline.assets.partitions import JOB_PARTITIONS
from emodels_pipeline.models import registry
from emodels_pipeline.store.records import digest_of

# For each partition, the request for its run, or the reason why there is none.
Answers: TypeAlias = Iterable[dg.RunRequest | str]

ATTEMPTS = 3
RETRY_SECONDS = 60
REASON_TAG = "emodels/reason"


def busy_partitions(instance: dg.DagsterInstance, job: str) -> set[str]:
    """Return the partitions that have an unfinished run, of this job or of any other on the same partitions."""
    jobs = {name for name, partitions in JOB_PARTITIONS.items() if partitions == JOB_PARTITIONS[job]}
    runs = instance.get_runs(dg.RunsFilter(statuses=UNFINISHED))
    # A run that was launched from the asset graph belongs to none of our jobs.
    ours = (run for run in runs if run.job_name in jobs or run.job_name not in JOB_PARTITIONS)
    return {run.tags[PARTITION_TAG] for run in ours if PARTITION_TAG in run.tags}


def request(
    instance: dg.DagsterInstance, job: str, partition: str, change: object, reason: str, config: Mapping[str, Any] = {}
) -> dg.RunRequest | str:
    """Return the request for the run that deals with a change, or the reason why there is none now."""
    if partition in busy_partitions(instance, job):
        return f"{partition} has a run going on."
    key = f"{job}:{partition}:{digest_of(change)[:12]}"
    earlier = instance.get_run_records(dg.RunsFilter(tags={CHANGE_TAG: key}))
    statuses = {record.dagster_run.status for record in earlier}
    if dg.DagsterRunStatus.SUCCESS in statuses:
        return f"{partition} has had its run."
    if dg.DagsterRunStatus.CANCELED in statuses or len(earlier) >= ATTEMPTS:
        ending = "was cancelled" if dg.DagsterRunStatus.CANCELED in statuses else f"failed {ATTEMPTS} times"
        return f"The run of {partition} {ending}. It starts again at the next change, on its schedule, or by hand."
    if earlier and time.time() < (earlier[0].end_time or 0) + RETRY_SECONDS * len(earlier):
        return f"{partition} failed, and will be tried again shortly."
    instance.add_dynamic_partitions(str(JOB_PARTITIONS[job].name), [partition])
    attempt = len(earlier) + 1
    # A run key fires only once. One made from the last failed run is new even if other runs were deleted.
    return dg.RunRequest(
        run_key=f"{key}:{earlier[0].dagster_run.run_id if earlier else 1}",
        partition_key=partition,
        tags={CHANGE_TAG: key, ATTEMPT_TAG: f"{attempt} of {ATTEMPTS}", REASON_TAG: reason, **UNREPORTED},
        run_config=config,
    )


def request_training(
    instance: dg.DagsterInstance, dataset: str, recipe: str, occasion: object = None
) -> dg.RunRequest | str:
    """Ask for a training, unless the last one had this recipe. Each `occasion` has its own attempts."""
    last = registry.last_settled(dataset)
    if not recipe:
        return f"{dataset} has no records."
    if last and last.recipe == recipe:
        return f"{dataset} is unchanged."
    change = f"has changed since version {last.version} was trained" if last else "has records, and no model yet"
    return request(instance, "train", dataset, [recipe, last and last.version, occasion], f"{dataset} {change}.")


def tick_result(answers: Answers, log: Logger) -> list[dg.RunRequest] | dg.SkipReason:
    requests, reasons = [], []
    for answer in answers:
        if isinstance(answer, str):
            reasons.append(answer)
        else:
            log.info(answer.tags[REASON_TAG])
            requests.append(answer)
    return requests or dg.SkipReason(" ".join(reasons) or "Nothing has changed.")
