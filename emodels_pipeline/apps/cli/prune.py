from typing import Annotated

import typer


def command(
    older_than: Annotated[
        str,
        typer.Option(metavar="AGE", help="Keep whatever is younger, as in 12h, 30d or 6mo. 0 keeps only what is used."),
    ] = "30d",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be deleted.")] = False,
) -> None:
    """Delete the bodies, crawls, versions and caches that nothing in use needs."""
    from emodels_pipeline.apps.prune import parse_age, prune
    from emodels_pipeline.config.settings import load_settings

    print(prune(load_settings(), parse_age(older_than), dry_run=dry_run))
