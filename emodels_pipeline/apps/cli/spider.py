import sys
from typing import Annotated

import typer

from emodels_pipeline.errors import UsageError


def command(
    target: Annotated[str, typer.Argument(help="A target's name, or the URL that was crawled.")],
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE.py", help="A new file. By default, stdout.")
    ] = None,
) -> None:
    """Write a plain Scrapy spider that gives a target's items, and needs nothing of this package."""
    from emodels_pipeline.atomic import write_text
    from emodels_pipeline.config.settings import load_settings
    from emodels_pipeline.crawling.repair.writing import write_spider
    from emodels_pipeline.sources.files import as_path

    if output and as_path(output).exists():
        raise UsageError(f"{output} exists, and may have your own edits. Remove it, or give -o another name.")
    source = write_spider(target, load_settings())
    write_text(as_path(output), source) if output else sys.stdout.write(source)
