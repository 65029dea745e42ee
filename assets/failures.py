"""How a step's error gets into Dagster, and out again."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from emodels_pipeline.errors import EmodelsError, UsageError

INTERRUPTED = "It was interrupted."


@contextmanager
def plain_failure() -> Iterator[None]:
    """Have the UI show the message of an error that is meant for the user, and not our traceback."""
    try:
        yield
    except EmodelsError as error:
        raise dg.Failure(str(error), {"wrong_request": isinstance(error, UsageError)}) from None


def failure_of(instance: dg.DagsterInstance, run_id: str) -> EmodelsError:
    """Return the error that a run failed with."""
    events = [
        entry.get_dagster_event()
        for kind in (dg.DagsterEventType.STEP_FAILURE, dg.DagsterEventType.RUN_FAILURE)
        for entry in instance.all_logs(run_id, kind)
    ]
    for event in events:
        if failure := getattr(event.event_specific_data, "user_failure_data", None):
            return (UsageError if failure.metadata["wrong_request"].value else EmodelsError)(failure.description)
        # A run that was marked as failed from outside has only a message.
        if error := getattr(event.event_specific_data, "error", None):
            if "Interrupt" in str(error.cls_name):
                return EmodelsError(INTERRUPTED)
            cause = error.cause if error.cause and str(error.cls_name).startswith("Dagster") else error
            # Of a step that no worker would run, Dagster quotes the worker's whole traceback.
            message = cause.message.partition("Traceback (most recent call last):")[0]
            message = re.sub(r"^(emodels_pipeline|dagster)[\w.]+: ", "", message).strip()
            return (UsageError if cause.cls_name == UsageError.__name__ else EmodelsError)(message)
    return EmodelsError(" ".join(event.message or "" for event in events))
