from contextlib import suppress
from typing import Annotated

import typer


def command(
    port: Annotated[int, typer.Option(min=1, max=65535, help="For Dagster's UI.")] = 3000,
    mlflow_port: Annotated[int, typer.Option(min=1, max=65535, help="For MLflow's UI.")] = 5000,
    review_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="For the review page. By default 3001, or else a free one.")
    ] = None,
) -> None:
    """Run Dagster's UI and daemon, MLflow's UI and the review page, on loopback."""
    from emodels_pipeline.apps.ui.run import run_ui

    with suppress(KeyboardInterrupt):
        run_ui(port, mlflow_port, review_port)
