"""The `emodels` command. Each public module here is one command, named after it, and holds no logic.

A module's `command` is a function or a Typer group. It imports the library inside its body, so that `--help` is quick.
"""

import atexit
import gc
import importlib
import os
import pkgutil
import signal
import sys
from typing import Annotated

import typer

from emodels_pipeline.config.environment import installed_version
from emodels_pipeline.errors import EmodelsError, UsageError, disk_fault, needing_full_install
from emodels_pipeline.terminal import say


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"emodels {installed_version()}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Turn spiders' labels into extraction models, and models into wrappers."""


def build_app() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_options)
    for module in pkgutil.iter_modules(__path__):
        if module.name.startswith("_"):
            continue
        command = importlib.import_module(f"{__name__}.{module.name}").command
        name = module.name.removesuffix("_")
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    # A page makes tens of thousands of objects, and looking for cycles after every 700 takes a tenth of the time.
    gc.set_threshold(20_000)
    # Python would otherwise search every module's objects for cycles as it exits.
    atexit.register(gc.freeze)
    # OpenMP's threads spin while they wait, which makes training several times slower beside any other work.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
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
