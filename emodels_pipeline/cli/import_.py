from typing import Annotated

import typer


def command(
    files: Annotated[list[str], typer.Argument(help="Labelled pages (Parquet, JSON Lines, CSV) or e-models files.")],
    dataset: Annotated[str, typer.Option(metavar="NAME", help="The dataset that the records join.")],
    schema_org: Annotated[
        str | None, typer.Option(metavar="TYPE", help="Take the labels from the pages' own markup, such as Product.")
    ] = None,
    source: Annotated[
        str | None, typer.Option(metavar="NAME", help="A name for the source, if not its file's.")
    ] = None,
) -> None:
    """Ingest labelled pages or e-models files."""
    from emodels_pipeline.operations.sources import import_files

    ingestion = import_files(files, dataset, schema_org=schema_org, source=source)
    print(ingestion)
    raise typer.Exit(3 if ingestion.failed else 0)
