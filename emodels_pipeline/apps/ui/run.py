"""Dagster's UI and daemon, MLflow's UI and the review page, on loopback."""

import json
import os
import socket
import time
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from emodels_pipeline.apps.ui.services import Services
from emodels_pipeline.assets import definitions
from emodels_pipeline.assets.instance import LOCATION, dagster_home, open_instance
from emodels_pipeline.assets.links import Links
from emodels_pipeline.config.environment import repository
from emodels_pipeline.config.settings import SETTINGS_FILE
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.models import registry
from emodels_pipeline.models.mlflow_files import has_server, tracking_uri
from emodels_pipeline.models.tracking import Tracker, tracker
from emodels_pipeline.store.locks import is_locked, write_lock
from emodels_pipeline.terminal import say

_HOST = "127.0.0.1"
_REVIEW_PORT = 3001


def run_ui(
    port: int = 3000, mlflow_port: int = 5000, review_port: int | None = None, *, project: Path = Path()
) -> None:
    """Serve until this process is interrupted, or one of the services ends."""
    settings = _settings_text(project)
    definitions.build_definitions(project)
    if is_locked(lock := repository() / "locks" / "ui"):
        raise EmodelsError(f"`emodels ui` is running for {repository()} already, at {Links.current().dagster}")
    ports = {"--port": port} if has_server() else {"--port": port, "--mlflow-port": mlflow_port}
    ports["--review-port"] = review_port = review_port or _review_port(taken=ports.values())
    _check_free(ports)
    environment = {
        "DAGSTER_HOME": str(dagster_home()),
        "EMODELS_REPOSITORY": str(repository()),
        "MLFLOW_BACKEND_STORE_URI": tracking_uri(),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    logs = repository() / "logs"
    with write_lock(lock), TemporaryDirectory() as scratch, Services(project, environment, logs) as services:
        say(f"Starting. The logs are in {logs}")
        # The databases are created before the services can race to.
        with open_instance():
            runs = _link_mlflow(Links(dagster=f"http://{_HOST}:{port}", mlflow=f"http://{_HOST}:{mlflow_port}"))
        if not has_server():
            services.start("mlflow", "server", "--host", _HOST, "--port", mlflow_port, "--workers", 1)
        services.start("review", "review", "--port", review_port, module="emodels_pipeline")
        _start_dagster(services, port, Path(scratch))
        _wait(services, lambda: all(map(_is_listening, ports.values())))
        print(f"Dagster: {Links.current().dagster}\nMLflow:  {Links.current().mlflow}/{runs}")
        print(f"Review:  http://{_HOST}:{review_port}", flush=True)
        say("Sensors and schedules run until you press Ctrl-C.")
        while True:
            _wait(services, lambda: _settings_text(project) != settings)  # noqa: B023 (it is called at once)
            settings = _settings_text(project)
            _reload(project, port)


def _start_dagster(services: Services, port: int, scratch: Path) -> None:
    """Give the UI and the daemon one code server. Left to itself, the daemon would start a new one every minute."""
    address, workspace = scratch / "socket", scratch / "workspace.yaml"
    code = ("--module-name", definitions.__name__, "--location-name", LOCATION)
    services.start("dagster", "code-server", "start", "--socket", address, *code)
    _wait(services, address.exists)
    location = {"grpc_server": {"socket": str(address), "location_name": LOCATION}}
    workspace.write_text(json.dumps({"load_from": [location]}), encoding="utf-8")
    services.start("dagster-webserver", _HOST, port, workspace, module="emodels_pipeline.apps.ui.webserver")
    services.start("dagster-daemon", "run", "--workspace", workspace)


def _settings_text(project: Path) -> bytes:
    try:
        return (project / SETTINGS_FILE).read_bytes()
    except FileNotFoundError:
        return b""


def _reload(project: Path, port: int) -> None:
    """Load the definitions again, since the schedules are made from the settings."""
    from dagster_graphql import DagsterGraphQLClient, DagsterGraphQLClientError

    try:
        definitions.build_definitions(project)
        DagsterGraphQLClient(_HOST, port).reload_repository_location(LOCATION)
        say(f"Loaded the new {SETTINGS_FILE}.")
    except (UsageError, DagsterGraphQLClientError) as error:
        say(f"Error: {error}")


def _wait(services: Services, is_over: Callable[[], bool]) -> None:
    while not is_over():
        services.check()
        time.sleep(1)


def _link_mlflow(links: Links) -> str:
    """Keep the new addresses, point MLflow's runs at Dagster's, and return the page in MLflow's UI that lists them."""
    former = Links.current().dagster
    try:
        with tracker() as mlflow:
            if former != links.dagster:
                for dataset in registry.champions():
                    _repoint_runs(dataset, mlflow, former, links.dagster)
            return mlflow.runs_path()
    except EmodelsError as error:
        # The UI and the sensors are of use while a server is down.
        if not has_server():
            raise
        say(f"Warning: {error}")
        return ""
    finally:
        links.save()


def _repoint_runs(dataset: str, mlflow: Tracker, former: str, address: str) -> None:
    registered = mlflow.registered(dataset)
    for model in registry.all_versions(dataset):
        if model.run_id in registered:
            mlflow.replace_in_tags(registered[model.run_id].run_id, f"{former}/runs/", f"{address}/runs/")


def _review_port(taken: Collection[int]) -> int:
    """Return the usual port, or else any free one, so that only a port that was asked for can be in the way."""
    if _REVIEW_PORT not in taken and not _is_listening(_REVIEW_PORT):
        return _REVIEW_PORT
    with socket.create_server((_HOST, 0)) as free:
        return int(free.getsockname()[1])


def _check_free(ports: Mapping[str, int]) -> None:
    if len(set(ports.values())) < len(ports):
        raise UsageError("--port, --mlflow-port and --review-port must differ.")
    for option, port in ports.items():
        try:
            socket.create_server((_HOST, port)).close()
        except OSError as error:
            raise EmodelsError(
                f"Port {port} cannot be used: {os.strerror(error.errno or 0)}. Choose another with {option}."
            ) from error


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
