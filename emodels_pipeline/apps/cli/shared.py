"""What the commands share: options that are spelled alike, the settings, and the exit status."""

from collections.abc import Container
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Context, Exit, Option

if TYPE_CHECKING:
    from emodels_pipeline.config.settings import Settings

Target = Annotated[str, Argument(help="A target's name, or the URL that was crawled.")]
Model = Annotated[str | None, Option(metavar="DATASET", help="Use this dataset's champion, or an exported ./folder.")]
WrapperFile = Annotated[Path | None, Option(metavar="FILE", help="Use this wrapper, and no model.")]
PageType = Annotated[str | None, Option(metavar="TYPE", help="article, product, jobPosting, productList, ...")]
Fields = Annotated[str | None, Option(metavar="A,B:TYPE", help="Find these fields, with no training.")]
SchemaFile = Annotated[Path | None, Option(metavar="FILE", help="Find this schema's fields, with no training.")]
Records = Annotated[bool, Option("--records", help="Find every row of a page's list, and the next page.")]
Render = Annotated[
    Literal["never", "auto", "always"],
    Option(help="Run the scripts of downloaded pages in Chromium: never, only where that shows an item, or always."),
]
Columns = Annotated[str | None, Option(metavar="A,B", help="Pick and order a flat table's columns.")]
Variants = Annotated[bool, Option("--variants", help="Give a table a row for each variant of a product.")]
Format = Annotated[Literal["table", "csv", "jsonl"], Option("--format", case_sensitive=False)]


def settings() -> "Settings":
    from emodels_pipeline.config.settings import load_settings

    return load_settings()


def given(context: Context, names: Container[str]) -> dict[str, Any]:
    """Return some of a command's parameters, for a library that has the same names for them."""
    return {name: value for name, value in context.params.items() if name in names}


def finish(faults: object) -> None:
    """Exit with status 3 if there are any: the work is done, but not all of it went well."""
    if faults:
        raise Exit(3)
