from typing import Annotated

import typer

from emodels_pipeline.apps.cli.query import Format, show


def command(
    target: Annotated[str, typer.Argument(help="A target's name, or the URL that was crawled.")],
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="A date or a time, in UTC unless it has a zone, or an age: 7d.")
    ] = None,
    output: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.TABLE,
) -> None:
    """List the items that a site has added, changed and removed, oldest first."""
    from emodels_pipeline.config.settings import load_settings
    from emodels_pipeline.store.changes import target_changes
    from emodels_pipeline.store.extracted import Change

    show(Change._fields, target_changes(target, since, load_settings()), output)
