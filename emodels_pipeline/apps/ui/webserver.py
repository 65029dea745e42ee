"""Dagster's web server, which also answers the links in `assets/links.py`. `emodels ui` runs it as a program."""

from typing import Any

from dagster_webserver import app, cli
from dagster_webserver.webserver import DagsterWebserver
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Route

from emodels_pipeline.assets.links import MLFLOW_PATH, REPORT_PATH, Links
from emodels_pipeline.models import registry


def _report(request: Request) -> Response:
    dataset, version = request.path_params["dataset"], request.path_params["version"]
    if version.isdecimal() and int(version) in registry.model_versions(dataset):
        report = registry.model_version(dataset, int(version)).report
        if report.exists():
            return FileResponse(report, headers={"Cache-Control": "no-cache"})
    return PlainTextResponse(f"There is no report on version {version} of {dataset}. It may have been pruned.", 404)


def _mlflow(_: Request) -> Response:
    return RedirectResponse(f"{Links.current().mlflow}/")


ROUTES = [Route(REPORT_PATH, _report), Route(MLFLOW_PATH, _mlflow)]


class _Webserver(DagsterWebserver[Any, Any]):
    def build_routes(self) -> list[BaseRoute]:
        return [*ROUTES, *super().build_routes()]  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    # Dagster has no setting for more routes.
    vars(app)[DagsterWebserver.__name__] = _Webserver
    cli.main()  # type: ignore[no-untyped-call]
