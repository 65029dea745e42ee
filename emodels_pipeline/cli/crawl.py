from typing import Annotated

import typer

from emodels_pipeline.errors import UsageError


def command(
    spider: Annotated[str, typer.Argument(help="A spider of the project, or a source or target in emodels.toml.")],
    argument: Annotated[
        list[str] | None, typer.Option("-a", metavar="NAME=VALUE", help="An argument for the spider. Repeatable.")
    ] = None,
) -> None:
    """Crawl a source and ingest its items."""
    pairs = [text.partition("=") for text in argument or []]
    if not all(name and mark for name, mark, _ in pairs):
        raise UsageError("Write each argument as -a NAME=VALUE.")
    from emodels_pipeline.config.settings import load_settings
    from emodels_pipeline.operations.sources import crawl
    from emodels_pipeline.operations.targets import extract_target

    arguments, settings = {name: value for name, _, value in pairs}, load_settings()
    is_target = spider in settings.targets and spider not in settings.sources
    if is_target and arguments:
        raise UsageError(f"{spider} is a target, which takes no -a. Change its table in emodels.toml instead.")
    outcome = extract_target(spider) if is_target else crawl(spider, arguments)
    print(outcome)
    raise typer.Exit(3 if outcome.failed else 0)
