"""Links between the UIs.

Dagster never changes what a run has logged, and the ports may differ next time. So a run's links are paths on Dagster's
own address, which `apps/ui/webserver.py` answers.
"""

from typing import Any, Self
from urllib.parse import quote

import dagster as dg

from emodels_pipeline.config.environment import repository
from emodels_pipeline.errors import without_passwords
from emodels_pipeline.models import registry
from emodels_pipeline.models.tracking import Tracker, has_server, tracking_uri
from emodels_pipeline.store.manifests import Manifest

REPORT_PATH = "/emodels/reports/{dataset}/{version}"
MLFLOW_PATH = "/emodels/mlflow"


class Links(Manifest):
    """The addresses at which `emodels ui` last ran."""

    dagster: str = "http://127.0.0.1:3000"
    mlflow: str = "http://127.0.0.1:5000"

    @classmethod
    def current(cls) -> Self:
        server = {"mlflow": without_passwords(tracking_uri()).rstrip("/")} if has_server() else {}
        return cls.read_or_empty(repository() / "ui.json").model_copy(update=server)

    def save(self) -> None:
        self.write(repository() / "ui.json")


def run_link(run: dg.DagsterRun) -> str:
    return f"{Links.current().dagster}/runs/{run.run_id}"


def describe_model(model: registry.ModelVersion, mlflow: Tracker) -> dict[str, Any]:
    """Return the metadata of an asset that is about a model."""
    report = REPORT_PATH.format(dataset=quote(model.dataset), version=model.version)
    # A browser keeps the fragment, which names the page within MLflow's UI, when it is redirected.
    fragment = mlflow.run_path(registry.publish(model, mlflow).run_id)
    run = f"{Links.current().mlflow}/{fragment}" if has_server() else f"{MLFLOW_PATH}{fragment}"
    links = {"report": dg.MetadataValue.url(report), "mlflow_run": dg.MetadataValue.url(run)}
    return links | {"version": model.version, "dataset_version": model.dataset_version, "mlflow_run_id": model.run_id}
