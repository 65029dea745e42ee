from typing import Annotated

import typer

from emodels_pipeline.errors import UsageError
from emodels_pipeline.terminal import counted


def command(
    source: Annotated[str | None, typer.Argument(help="A source or, with --erase, a site.")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only what was crawled or imported since, as in 2026-03-01.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take the records back.")] = False,
    erase: Annotated[bool, typer.Option("--erase", help="Delete the stored pages. This cannot be undone.")] = False,
    site: Annotated[
        str | None, typer.Option("--site", metavar="SITE", help="The site to erase, even if a source has its name.")
    ] = None,
) -> None:
    """Leave a source's records out of later datasets, reversibly, or erase a source or a site."""
    from emodels_pipeline.config.settings import load_settings
    from emodels_pipeline.store.forget import forget, parse_time

    time = None if since is None else parse_time(since)
    if bool(source) == bool(site):
        raise UsageError("Name either a source, or a site with --site.")
    if (undo and erase) or (site and (since or not erase)):
        raise UsageError("--erase cannot be undone, and --site goes only with --erase, for all times.")
    if erase:
        from emodels_pipeline.crawling import erase as erasing

        print(
            erasing.erase(source, load_settings(), time) if source else erasing.erase_site(str(site), load_settings())
        )
        return
    count = forget(str(source), load_settings(), time, undo=undo)
    records = f"{counted(count, 'record')} of {source}"
    if undo:
        print(f"Restored {records}.")
    else:
        print(f"Forgot {records}. Later crawls still count. To undo: emodels forget {source} --undo")
