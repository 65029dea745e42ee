"""The `emodels` command. Each subcommand imports the library inside its body, so that `--help` is quick."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated

from typer import Exit, Option, Typer

from emodels_pipeline.apps.cli import archive, crawls, models, pages, services, store, topic
from emodels_pipeline.config.environment import installed_version
from emodels_pipeline.errors import EmodelsError, UsageError, disk_fault, needing_full_install
from emodels_pipeline.terminal import say

_COMMANDS: list[Callable[..., None]] = [
    *(crawls.crawl, crawls.changes, services.review, crawls.correct, services.init, services.demo),
    *(models.import_, models.train, models.evaluate, models.promote, models.export, crawls.repair, crawls.spider),
    *(pages.extract, pages.markdown, store.query, store.status, store.forget, store.prune),
    *(services.ui, services.worker, services.mcp, services.serve),
]
_LOADING_DAGSTER = ("crawl", "import", "train", "promote", "prune")
_GROUPS = {"wrapper": pages.wrapper_commands, "archive": archive.commands, "topic": topic.commands}


def _options(version: Annotated[bool, Option("--version", help="Print the version and exit.")] = False) -> None:
    """Turn spiders' labels into extraction models, and models into wrappers."""
    if version:
        print(f"emodels {installed_version()}")
        raise Exit


def build_app() -> Typer:
    app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(invoke_without_command=True)(_options)
    for command in _COMMANDS:
        app.command(command.__name__.removesuffix("_"))(command)
    for name, group in _GROUPS.items():
        app.add_typer(group, name=name)
    return app


def main() -> None:
    # A page makes tens of thousands of objects, and looking for cycles after every 700 takes a tenth of the time.
    gc.set_threshold(100_000)
    if sys.argv[1:] and sys.argv[1] in _LOADING_DAGSTER:
        # That makes most of a million objects, none of them garbage. Searching them is a tenth of the start.
        gc.set_threshold(1_000_000)
        gc.callbacks.append(lambda *_: gc.set_threshold(100_000))
    # Python would otherwise search every module's objects for cycles as it exits.
    atexit.register(gc.freeze)
    # OpenMP's and numpy's threads spin while they wait, which slows any other work. numpy gains nothing by them here.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        with needing_full_install():
            build_app()(prog_name="emodels")
    except SystemExit as ending:
        if ending.code == 128 + signal.SIGINT:
            say("Interrupted. Nothing stored is lost.")
        raise
    except Exception as error:
        fault = disk_fault(error)
        if not (fault or isinstance(error, EmodelsError | OSError)):
            raise
        say(f"Error: {fault or error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
