"""`emodels wrapper`: learn a wrapper, and show its rules."""

from pathlib import Path
from typing import Annotated

import typer

from emodels_pipeline.terminal import printable, say

command = typer.Typer(no_args_is_help=True, help="Learn a site's wrapper from examples, and show its rules.")

_KINDS = "auto, dom, wien, lr, hlrt, oclr, hoclrt, n-lr, n-hlrt, softmealy, softmealy-multi or stalker."


@command.command()
def learn(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Labelled pages of one site.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="WRAPPER.json", help="The file to write.")],
    kind: Annotated[str, typer.Option(help=_KINDS)] = "auto",
    partial: Annotated[bool, typer.Option("--partial", help="The labels are only some of a list's rows.")] = False,
) -> None:
    """Learn a wrapper from a few labelled pages of one site."""
    from emodels_pipeline.config.settings import load_settings
    from emodels_pipeline.sources.inputs import check_apart
    from emodels_pipeline.wrappers.files import learn_from_files

    check_apart(output, files)
    wrapper = learn_from_files(files, kind, load_settings().fetch, partial=partial)
    wrapper.save(output)
    say("\n".join([*wrapper.summary(), f"Wrote {output}."]))


@command.command()
def show(path: Annotated[Path, typer.Argument(metavar="WRAPPER.json")]) -> None:
    """Print a wrapper's rules, as XPath where they are."""
    from emodels_pipeline.wrappers import load

    print(printable(load(path).describe()))
