from pathlib import Path
from typing import Annotated

import typer

from emodels_pipeline.terminal import counted, printable


def command(
    dataset: Annotated[str, typer.Argument(metavar="DATASET", help="The dataset whose champion is written.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="A new folder, or an old export.")],
) -> None:
    """Write a champion and its wrappers to a folder, which --model ./FOLDER reads on any machine."""
    from emodels_pipeline.extraction.export import export_model

    export = export_model(dataset, output)
    wrappers = f"the wrappers of {counted(len(export.sites), 'site')}"
    print(printable(f"Exported {dataset} version {export.version}, with {wrappers}, to {output.absolute()}"))
