"""Where the two UIs are, so that a run in one can link to its twin in the other."""

from typing import Self

from emodels_pipeline.config.environment import repository
from emodels_pipeline.models.registry import tracking_uri
from emodels_pipeline.models.tracking import has_server
from emodels_pipeline.store.formats import Manifest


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
