"""Dagster's web app, mounted behind the links in `assets/links.py`. `emodels ui` runs it with HOST PORT WORKSPACE.

`dagster-webserver` has no option for more routes, and the workspace that its app needs has no public name.
"""

import sys

import dagster as dg
import uvicorn
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import WorkspaceFileTarget
from dagster_webserver.app import create_app_from_workspace_process_context
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route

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

if __name__ == "__main__":
    host, port, path = sys.argv[1:]
    with WorkspaceProcessContext(dg.DagsterInstance.get(), WorkspaceFileTarget([path]), dg.__version__) as workspace:
        dagster = Mount("", create_app_from_workspace_process_context(workspace))
        uvicorn.run(Starlette(routes=[*ROUTES, dagster]), host=host, port=int(port), log_level="warning")
