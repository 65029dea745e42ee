"""Dagster's UI and daemon, MLflow's UI and the review page, on loopback."""

import json
import socket
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from emodels_pipeline.apps.ui.services import Services
from emodels_pipeline.apps.web.front_end import LOOPBACK, listening
from emodels_pipeline.assets import definitions
from emodels_pipeline.assets.instance import LOCATION, dagster_home, open_instance
from emodels_pipeline.assets.links import Links
from emodels_pipeline.config.environment import repository
from emodels_pipeline.config.settings import SETTINGS_FILE
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.models import registry
from emodels_pipeline.models.tracking import has_server, tracker, tracking_uri
from emodels_pipeline.store.locks import is_locked, write_lock
from emodels_pipeline.terminal import say

_REVIEW_PORT = 3001


def run_ui(port: int = 3000, mlflow_port: int = 5000, review_port: int | None = None) -> None:
    """Serve until this process is interrupted, or one of the services ends."""
    settings = _settings_text()
    definitions.build_definitions(Path())
    if is_locked(lock := repository() / "locks" / "ui"):
        raise EmodelsError(f"`emodels ui` is running for {repository()} already, at {Links.current().dagster}")
    ports = {"--port": port} if has_server() else {"--port": port, "--mlflow-port": mlflow_port}
    ports["--review-port"] = review_port = _checked_review_port(review_port, ports)
    environment = {
        "DAGSTER_HOME": str(dagster_home()),
        "EMODELS_REPOSITORY": str(repository()),
        "MLFLOW_BACKEND_STORE_URI": tracking_uri(),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    with write_lock(lock), TemporaryDirectory() as scratch, closing(Services(environment)) as services:
        say(f"Starting. The logs are in {services.logs}")
        # The databases are created before the services can race to.
        with open_instance():
            runs = _link_mlflow(Links(dagster=f"http://{LOOPBACK}:{port}", mlflow=f"http://{LOOPBACK}:{mlflow_port}"))
        if not has_server():
            services.start("mlflow", "server", "--host", LOOPBACK, "--port", mlflow_port, "--workers", 1)
        services.start("review", "review", "--port", review_port, module="emodels_pipeline")
        _start_dagster(services, port, Path(scratch))
        services.wait_until(lambda: all(map(_is_listening, ports.values())))
        print(f"Dagster: {Links.current().dagster}\nMLflow:  {Links.current().mlflow}/{runs}")
        print(f"Review:  http://{LOOPBACK}:{review_port}", flush=True)
        say("Sensors and schedules run until you press Ctrl-C.")
        while True:
            services.wait_until(lambda: _settings_text() != settings)  # noqa: B023 (it is called at once)
            settings = _settings_text()
            _reload(port)


def _start_dagster(services: Services, port: int, scratch: Path) -> None:
    """Give the UI and the daemon one code server. Left to itself, the daemon would start a new one every minute."""
    address, workspace = scratch / "socket", scratch / "workspace.yaml"
    code = ("--module-name", definitions.__name__, "--location-name", LOCATION)
    services.start("dagster", "code-server", "start", "--socket", address, *code)
    services.wait_until(address.exists)
    location = {"grpc_server": {"socket": str(address), "location_name": LOCATION}}
    workspace.write_text(json.dumps({"load_from": [location]}), encoding="utf-8")
    services.start("dagster-webserver", LOOPBACK, port, workspace, module="emodels_pipeline.apps.ui.webserver")
    services.start("dagster-daemon", "run", "--workspace", workspace)


def _settings_text() -> bytes:
    with suppress(FileNotFoundError):
        return Path(SETTINGS_FILE).read_bytes()
    return b""


def _reload(port: int) -> None:
    """Load the definitions again, since the schedules are made from the settings."""
    from dagster_graphql import DagsterGraphQLClient, DagsterGraphQLClientError

    try:
        definitions.build_definitions(Path())
        DagsterGraphQLClient(LOOPBACK, port).reload_repository_location(LOCATION)
        say(f"Loaded the new {SETTINGS_FILE}.")
    except (UsageError, DagsterGraphQLClientError) as error:
        say(f"Error: {error}")


def _link_mlflow(links: Links) -> str:
    """Keep the new addresses, point MLflow's runs at Dagster's, and return the page in MLflow's UI that lists them."""
    former = Links.current().dagster
    try:
        with tracker() as mlflow:
            for dataset in registry.champions() if former != links.dagster else ():
                ours = {model.run_id for model in registry.all_versions(dataset)}
                for twin in (twin for run_id, twin in mlflow.registered(dataset).items() if run_id in ours):
                    mlflow.replace_in_tags(twin.run_id, f"{former}/runs/", f"{links.dagster}/runs/")
            return mlflow.runs_path()
    except EmodelsError as error:
        # The UI and the sensors are of use while a server is down.
        if not has_server():
            raise
        say(f"Warning: {error}")
        return ""
    finally:
        links.save()


def _checked_review_port(port: int | None, others: Mapping[str, int]) -> int:
    """Check that all the ports are free and differ. Only a port that was asked for can be in the way."""
    if len({port, *others.values()}) <= len(others):
        raise UsageError("--port, --mlflow-port and --review-port must differ.")
    with ExitStack() as held:
        for option, other in others.items():
            held.enter_context(listening(LOOPBACK, other, option))
        usual = 0 if _is_listening(_REVIEW_PORT) else _REVIEW_PORT
        with listening(LOOPBACK, port or usual, "--review-port") as (listener, _):
            return int(listener.getsockname()[1])


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
