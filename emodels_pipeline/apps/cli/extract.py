from pathlib import Path
from typing import Annotated, Literal

import typer

# Every command that reads pages spells these options in the same way.
Model = Annotated[
    str | None, typer.Option(metavar="DATASET", help="Use this dataset's champion, or an exported ./folder.")
]
WrapperFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Use this wrapper, and no model.")]
PageType = Annotated[str | None, typer.Option(metavar="TYPE", help="article, product, jobPosting, productList, ...")]
Fields = Annotated[str | None, typer.Option(metavar="A,B:TYPE", help="Find these fields, with no training.")]
SchemaFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Find this schema's fields, with no training.")]
Records = Annotated[bool, typer.Option("--records", help="Find every row of a page's list, and the next page.")]
Render = Annotated[
    Literal["never", "auto", "always"],
    typer.Option(
        help="Run the scripts of downloaded pages in Chromium: never, only where that shows an item, or always."
    ),
]
Columns = Annotated[str | None, typer.Option(metavar="A,B", help="Pick and order a flat table's columns.")]
Variants = Annotated[bool, typer.Option("--variants", help="Give a table a row for each variant of a product.")]


def command(
    inputs: Annotated[
        list[str], typer.Argument(help="HTML, Parquet, JSON Lines, CSV or WARC files, folders, URLs, or lists of URLs.")
    ],
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .jsonl, .csv, .xlsx, .parquet, .sqlite or .duckdb file. By default, stdout.",
        ),
    ] = None,
    model: Model = None,
    wrapper: WrapperFile = None,
    page_type: PageType = None,
    fields: Fields = None,
    schema: SchemaFile = None,
    records: Records = False,
    flat: Annotated[
        bool, typer.Option("--flat", help="Give a table plain columns, and a row for each record.")
    ] = False,
    columns: Columns = None,
    variants: Variants = False,
    render: Render = "never",
    no_wrappers: Annotated[bool, typer.Option("--no-wrappers", help="Have the model read every page.")] = False,
    save_wrappers: Annotated[bool, typer.Option("--save-wrappers", help="Keep the wrappers that are learned.")] = False,
    precision: Annotated[
        float | None, typer.Option(metavar="P", help="Give only values that are this often right, such as 0.95.")
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(min=1, help="Processes to use. By default, one for each core, or the cluster's workers."),
    ] = None,
) -> None:
    """Extract an item or a list from each page, with one of --model, --wrapper, --page-type, --fields and --schema."""
    from emodels_pipeline.extraction.command import extract
    from emodels_pipeline.extraction.options import ExtractorOptions
    from emodels_pipeline.sources.files import as_path

    failed = extract(
        inputs,
        as_path(output) if output else None,
        ExtractorOptions(model, page_type, wrapper, fields, schema, records),
        render=render,
        flat=flat,
        variants=variants,
        columns=columns,
        wrappers=not no_wrappers,
        save_wrappers=save_wrappers,
        precision=precision,
        workers=workers,
    )
    if failed:
        raise typer.Exit(3)
