from contextlib import suppress
from typing import Annotated

import typer


def command(port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 3001) -> None:
    """Look at targets and datasets in a browser, and correct their values on the saved pages."""
    from emodels_pipeline.apps.web.review import serve

    with suppress(KeyboardInterrupt):
        serve(port)
