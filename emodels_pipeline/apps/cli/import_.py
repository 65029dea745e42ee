from typing import Annotated

import typer


def command(
    files: Annotated[
        list[str],
        typer.Argument(help="Labelled pages, e-models files, or with --items any pages or Scrapy's HTTP cache."),
    ],
    dataset: Annotated[str, typer.Option(metavar="NAME", help="The dataset that the records join.")],
    schema_org: Annotated[
        str | None, typer.Option(metavar="TYPE", help="Take the labels from the pages' own markup, such as Product.")
    ] = None,
    source: Annotated[
        str | None, typer.Option(metavar="NAME", help="A name for the source, if not its file's.")
    ] = None,
    items: Annotated[
        str | None, typer.Option(metavar="FEED", help="Take the labels from a spider's feed: JSON Lines, JSON or CSV.")
    ] = None,
    url_field: Annotated[str, typer.Option(metavar="FIELD", help="The feed's field that has the page's URL.")] = "url",
) -> None:
    """Ingest labelled pages, e-models files, or a feed with its pages."""
    from emodels_pipeline.assets.commands import import_files

    ingestion = import_files(files, dataset, schema_org=schema_org, source=source, items=items, url_field=url_field)
    print(ingestion)
    raise typer.Exit(3 if ingestion.failed else 0)
