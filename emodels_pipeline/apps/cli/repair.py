import sys
from pathlib import Path
from typing import Annotated

import typer

from emodels_pipeline.errors import UsageError
from emodels_pipeline.terminal import say


def command(
    name: Annotated[str, typer.Argument(help="A spider of the project, or its source.")],
    apply: Annotated[bool, typer.Option("--apply", help="Write the patch to the spider's files.")] = False,
    accept: Annotated[
        bool, typer.Option("--accept", help="Patch nothing: what the spider now gives is right.")
    ] = False,
    argument: Annotated[
        list[str] | None,
        typer.Option("-a", metavar="NAME=VALUE", help="An argument that the spider needs. Repeatable."),
    ] = None,
) -> None:
    """Print a patch that mends a broken spider, and on stderr its proof."""
    from emodels_pipeline.config.settings import load_settings
    from emodels_pipeline.crawling.repair import accept_breaks, apply_repair, propose_repair

    if apply and accept:
        raise UsageError("Give --apply or --accept, not both.")
    if accept:
        say(f"Accepted: {'; '.join(map(str, accept_breaks(name, load_settings()))) or 'nothing was broken'}.")
        return
    repair = propose_repair(name, load_settings(), Path(), dict(text.partition("=")[::2] for text in argument or []))
    sys.stdout.write(repair.diff)
    say("\n".join([*(f"Broken: {found}." for found in repair.breaks), repair.proof]))
    if repair.diff:
        say(f"Patched {', '.join(map(str, apply_repair(repair)))}." if apply else "To write the patch, add --apply.")
    raise typer.Exit(3 if repair.unmended else 0)
