from typing import Annotated

import typer

from emodels_pipeline.terminal import counted


def command(
    source: str,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only what was crawled or imported since, as in 2026-03-01.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take the records back.")] = False,
) -> None:
    """Leave a source's records out of later datasets, reversibly."""
    from emodels_pipeline.config.settings import load_settings
    from emodels_pipeline.store.forget import forget, parse_time

    count = forget(source, load_settings(), None if since is None else parse_time(since), undo=undo)
    records = f"{counted(count, 'record')} of {source}"
    if undo:
        print(f"Restored {records}.")
    else:
        print(f"Forgot {records}. Later crawls still count. To undo: emodels forget {source} --undo")
