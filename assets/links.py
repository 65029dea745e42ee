"""Links between the UIs.

Dagster never changes what a run has logged, and the ports may differ next time. So a run's links are paths on Dagster's
own address, which `apps/ui/webserver.py` answers.
"""

from typing import Self
from urllib.parse import quote

from emodels_pipeline.config.environment import repository
from emodels_pipeline.models.mlflow_files import has_server, tracking_uri
from emodels_pipeline.store.manifests import Manifest

REPORT_PATH = "/emodels/reports/{dataset}/{version}"
MLFLOW_PATH = "/emodels/mlflow"


def report_link(dataset: str, version: int) -> str:
    return REPORT_PATH.format(dataset=quote(dataset), version=version)


def mlflow_link(fragment: str) -> str:
    """A browser keeps the fragment, which names the page within MLflow's UI, when it is redirected."""
    return f"{Links.current().mlflow}/{fragment}" if has_server() else f"{MLFLOW_PATH}{fragment}"


class Links(Manifest):
    """The addresses at which `emodels ui` last ran."""

    dagster: str = "http://127.0.0.1:3000"
    mlflow: str = "http://127.0.0.1:5000"

    @classmethod
    def current(cls) -> Self:
        path = repository() / "ui.json"
        links = cls.read(path) if path.exists() else cls()
        # A password in the address must not reach a page that others see.
        scheme, _, address = tracking_uri().partition("://")
        server = f"{scheme}://{address.rpartition('@')[2].rstrip('/')}"
        return links.model_copy(update={"mlflow": server}) if has_server() else links

    def save(self) -> None:
        self.write(repository() / "ui.json")

    def dagster_run(self, run_id: str) -> str:
        return f"{self.dagster}/runs/{run_id}"
