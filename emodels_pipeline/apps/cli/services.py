"""The commands that start a project, and those that run until they are stopped."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from emodels_pipeline.apps.cli.shared import Render
from emodels_pipeline.config.settings import WorkerQueue
from emodels_pipeline.terminal import printable, say

Port = Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")]
AllowPrivate = Annotated[
    bool, Option("--allow-private", help="Also download from loopback, private and link-local addresses.")
]


def init(
    folder: Annotated[Path, Argument(metavar="[FOLDER]", file_okay=False, help="By default, this one.")] = Path(),
) -> None:
    """Scaffold a project that crawls and trains as it stands, or add settings to a Scrapy project."""
    from emodels_pipeline.spiders.scaffold import scaffold

    say(scaffold(folder))


def demo() -> None:
    """Run the whole loop on generated shops: crawl, train, read a new site, and repair its wrapper."""
    from emodels_pipeline.apps.demo import run_demo

    print(printable(f"Report: {run_demo()}"))


def ui(
    port: Annotated[int, Option(min=1, max=65535, help="For Dagster's UI.")] = 3000,
    mlflow_port: Annotated[int, Option(min=1, max=65535, help="For MLflow's UI.")] = 5000,
    review_port: Annotated[
        int | None, Option(min=1, max=65535, help="For the review page. By default 3001, or else a free one.")
    ] = None,
) -> None:
    """Run Dagster's UI and daemon, MLflow's UI and the review page, on loopback."""
    from emodels_pipeline.apps.ui.run import run_ui

    with suppress(KeyboardInterrupt):
        run_ui(port, mlflow_port, review_port)


def review(port: Port = 3001) -> None:
    """Look at targets and datasets in a browser, and correct their values on the saved pages."""
    from emodels_pipeline.apps.web.review import serve

    with suppress(KeyboardInterrupt):
        serve(port)


def serve(
    host: Annotated[str, Option(help="The address to listen on. Any but loopback needs a key.")] = "127.0.0.1",
    port: Port = 8000,
    api_key: Annotated[
        list[str] | None, Option(envvar="EMODELS_API_KEY", help="A key that clients must send. Repeat it for several.")
    ] = None,
    allow_private: AllowPrivate = False,
    workers: Annotated[int | None, Option(min=1, help="Extracting processes. By default one a core, up to 4.")] = None,
    render: Render = "never",
) -> None:
    """Serve the page types and your champions, in the protocols of the Zyte API and of AutoExtract."""
    from emodels_pipeline.apps.server.listen import serve

    serve(host, port, api_key or (), allow_private, workers, render)


def mcp(allow_private: AllowPrivate = False) -> None:
    """Offer extract, crawl, query, correct and repair to an agent, in the Model Context Protocol on stdio."""
    from emodels_pipeline.apps.mcp import create_server

    create_server(Path(), allow_private).run()


def worker(
    queue: Annotated[
        list[WorkerQueue] | None, Option(case_sensitive=False, help="Take steps only from this queue. Repeatable.")
    ] = None,
) -> None:
    """Run the steps of a cluster, one at a time."""
    from emodels_pipeline.assets.cluster import run_worker

    run_worker(queue or list(WorkerQueue))
