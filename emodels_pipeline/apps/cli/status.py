import json
from datetime import datetime
from typing import Annotated

import typer


def command(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object in place of the tables.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Exit with status 1 if anything is failing.")] = False,
) -> None:
    """Show sources, datasets, champions, wrappers, targets and what is failing."""
    from emodels_pipeline.apps.cli._tables import print_table
    from emodels_pipeline.config.environment import repository
    from emodels_pipeline.crawling.monitoring.status import status

    found = status()
    if as_json:
        print(json.dumps(found.as_json(), indent=2, default=datetime.isoformat))
    else:
        print(f"Repository: {repository()}")
        for table in found.tables():
            print(f"\n{table.title}" if table.rows else f"\n{table.title}: none")
            print_table(table.columns, table.rows, cell_width=600)
    if check and found.is_failing:
        raise typer.Exit(1)
