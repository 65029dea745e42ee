from pathlib import Path
from typing import Annotated

import typer

from emodels_pipeline.errors import UsageError


def command(
    target: Annotated[str, typer.Argument(help="The target's name, or the URL that was crawled.")],
    file: Annotated[
        Path | None, typer.Argument(help="CSV, .xlsx or JSON Lines: url, and a column for each corrected field.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would change, and store nothing.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the last correction that is in force.")] = False,
) -> None:
    """Correct a target's values from a file. The site's other items follow."""
    from emodels_pipeline.apps.correct import correct_from_file, undo_correction

    if undo == (file is not None) or (undo and dry_run):
        raise UsageError("Give a file of corrections, or --undo alone.")
    outcome = undo_correction(target) if file is None else correct_from_file(target, file, dry_run=dry_run)
    if outcome.refused:
        raise typer.Exit(3)
