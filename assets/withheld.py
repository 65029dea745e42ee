"""Options that may be secret. They reach a command's steps past Dagster, which keeps all that it is given."""

import json
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import dagster as dg

from emodels_pipeline.config.cluster import ClusterSettings
from emodels_pipeline.errors import UsageError

_TAG = "emodels/withheld"

_held_here: dict[str, str] = {}


@contextmanager
def withholding(options: Mapping[str, Any], cluster: ClusterSettings | None) -> Iterator[dict[str, str]]:
    """Hold the options in memory, or for workers in Redis, and yield the tags by which a run finds them."""
    key = f"emodels-options-{uuid.uuid4().hex}"
    if not any(options.values()):
        yield {}
    elif cluster:
        from emodels_pipeline.assets.cluster import connect

        with connect(cluster) as redis:
            # The expiry is for a command that is killed.
            redis.set(key, json.dumps(options), ex=timedelta(days=1))
            try:
                yield {_TAG: key}
            finally:
                redis.delete(key)
    else:
        _held_here[key] = json.dumps(options)
        try:
            yield {_TAG: key}
        finally:
            del _held_here[key]


def withheld_from(run: dg.DagsterRun, cluster: ClusterSettings | None) -> dict[str, Any]:
    if _TAG not in run.tags:
        return {}
    text: Any = _held_here.get(run.tags[_TAG])
    if cluster:
        from emodels_pipeline.assets.cluster import connect

        with connect(cluster) as redis:
            text = redis.get(run.tags[_TAG])
    if not text:
        raise UsageError("This run had options, such as -a or -s, whose values are never kept. Run its command again.")
    return dict(json.loads(text))
