from contextlib import suppress
from typing import Annotated

import typer


def command(
    port: Annotated[int, typer.Option(min=1, max=65535, help="For Dagster's UI.")] = 3000,
    mlflow_port: Annotated[int, typer.Option(min=1, max=65535, help="For MLflow's UI.")] = 5000,
) -> None:
    """Run Dagster's UI and daemon, and MLflow's UI, on loopback."""
    from emodels_pipeline.operations.ui import run_ui

    with suppress(KeyboardInterrupt):
        run_ui(port, mlflow_port)
