"""`emodels init`."""

from pathlib import Path
from typing import Annotated

import typer

from emodels_pipeline.terminal import say


def command(
    folder: Annotated[Path, typer.Argument(metavar="[FOLDER]", file_okay=False, help="By default, this one.")] = Path(),
) -> None:
    """Scaffold a project that crawls and trains as it stands, or add settings to a Scrapy project."""
    from emodels_pipeline.spiders.scaffold import scaffold

    say(scaffold(folder))
