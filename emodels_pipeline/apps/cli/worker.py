from typing import Annotated

import typer

from emodels_pipeline.config.cluster import WorkerQueue


def command(
    queue: Annotated[
        list[WorkerQueue] | None,
        typer.Option(case_sensitive=False, help="Take steps only from this queue. Repeatable."),
    ] = None,
) -> None:
    """Run the steps of a cluster, one at a time."""
    from emodels_pipeline.assets.worker import run_worker

    run_worker(queue or list(WorkerQueue))
