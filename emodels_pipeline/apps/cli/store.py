"""The commands that look at what is stored, and delete from it."""

import json
from datetime import datetime
from typing import Annotated

from typer import Argument, Exit, Option

from emodels_pipeline.apps.cli.shared import Format, settings
from emodels_pipeline.apps.cli.tables import print_rows, print_table
from emodels_pipeline.config.environment import repository
from emodels_pipeline.errors import UsageError
from emodels_pipeline.terminal import counted


def query(sql: str, output: Format = "table") -> None:
    """Run DuckDB's SQL over the views records, fields, splits, items, history and changes."""
    from emodels_pipeline.store.query import query

    with query(sql, settings()) as (columns, rows):
        print_rows(columns, rows, output)


def status(
    as_json: Annotated[bool, Option("--json", help="Print one JSON object in place of the tables.")] = False,
    check: Annotated[bool, Option("--check", help="Exit with status 1 if anything is failing.")] = False,
) -> None:
    """Show sources, datasets, champions, wrappers, targets and what is failing."""
    from emodels_pipeline.crawling.monitoring.status import status

    found = status()
    if as_json:
        print(json.dumps(found.as_json(), indent=2, default=datetime.isoformat))
    else:
        print(f"Repository: {repository()}")
        for title, columns, rows in found.tables():
            print(f"\n{title}" if rows else f"\n{title}: none")
            print_table(columns, rows, cell_width=600)
    if check and found.is_failing:
        raise Exit(1)


def forget(
    source: Annotated[str | None, Argument(help="A source or, with --erase, a site.")] = None,
    since: Annotated[
        str | None, Option(metavar="TIME", help="Only what was crawled or imported since, as in 2026-03-01.")
    ] = None,
    undo: Annotated[bool, Option("--undo", help="Take the records back.")] = False,
    erase: Annotated[bool, Option("--erase", help="Delete the stored pages. This cannot be undone.")] = False,
    site: Annotated[
        str | None, Option("--site", metavar="SITE", help="The site to erase, even if a source has its name.")
    ] = None,
) -> None:
    """Leave a source's records out of later datasets, reversibly, or erase a source or a site."""
    from emodels_pipeline.config.times import parse_time
    from emodels_pipeline.store.catalog import forget

    time = None if since is None else parse_time(since)
    if bool(source) == bool(site):
        raise UsageError("Name either a source, or a site with --site.")
    if (undo and erase) or (site and (since or not erase)):
        raise UsageError("--erase cannot be undone, and --site goes only with --erase, for all times.")
    if erase:
        from emodels_pipeline.assets.history import DagsterHistory, has_history
        from emodels_pipeline.crawling import erase as erasing

        known, runs = settings(), DagsterHistory() if has_history() else erasing.NO_RUNS
        print(erasing.erase(source, known, time, runs) if source else erasing.erase_site(str(site), known, runs))
        return
    records = f"{counted(forget(str(source), settings(), time, undo=undo), 'record')} of {source}"
    if undo:
        print(f"Restored {records}.")
    else:
        print(f"Forgot {records}. Later crawls still count. To undo: emodels forget {source} --undo")


def prune(
    older_than: Annotated[
        str, Option(metavar="AGE", help="Keep whatever is younger, as in 12h, 30d or 6mo. 0 keeps only what is used.")
    ] = "30d",
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be deleted.")] = False,
) -> None:
    """Delete the bodies, crawls, versions and caches that nothing in use needs."""
    from emodels_pipeline.apps.prune import parse_age, prune

    print(prune(settings(), parse_age(older_than), dry_run=dry_run))
