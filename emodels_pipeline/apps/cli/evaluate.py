"""`emodels evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from emodels_pipeline.terminal import printable, say


def command(
    dataset: Annotated[str, typer.Argument(metavar="DATASET", help="The dataset whose champion is scored.")],
    files: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE]...", help="Labelled pages, in place of the test split.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", dir_okay=False, help="Where to write the HTML report.")
    ] = None,
) -> None:
    """Report on the test split, or on other labelled pages."""
    from emodels_pipeline.config.settings import load_settings
    from emodels_pipeline.models.evaluation.versions import evaluate_champion
    from emodels_pipeline.sources.inputs import check_apart

    if output:
        check_apart(output, files or ())
    evaluation, report = evaluate_champion(dataset, files or [], load_settings().fetch, output)
    for message in (*evaluation.failures, *evaluation.caveats):
        say(message)
    print(printable(evaluation.scores.as_table()))
    print(printable(f"Report: {report}"))
    if evaluation.failures:
        raise typer.Exit(3)
