"""`emodels markdown`."""

import re
from typing import Annotated

import typer

from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.terminal import json_line, printable, say


def command(
    page: Annotated[str, typer.Argument(metavar="PAGE", help="A URL or an HTML file.")],
    regex: Annotated[str | None, typer.Option("--re", metavar="REGEX", help="Print this pattern's matches.")] = None,
    tid: Annotated[str | None, typer.Option(metavar="#ID|.CLASS", help="Match in these elements.")] = None,
) -> None:
    """Print a page's markdown, or try a selector on it."""
    from emodels_pipeline.config.settings import load_settings
    from emodels_pipeline.document import Document
    from emodels_pipeline.document.selectors import TextSelector
    from emodels_pipeline.sources import Failure, read_pages

    if tid is not None and not tid.startswith(("#", ".")):
        raise UsageError(f"--tid is {tid!r}. Start it with # for an id or with . for a class, and put it in quotes.")
    try:
        re.compile(regex or "")
    except re.error as error:
        raise UsageError(f"--re is not a regular expression: {error}.") from error
    pages = read_pages([page], load_settings().fetch)
    first = next(pages, Failure("", f"{page} holds no page."))
    if isinstance(first, Failure):
        raise EmodelsError(first.message)
    if next(pages, None):
        say(f"{page} holds several pages. This is the first, {first.url}")
    document = Document(first)
    if regex is None and tid is None:
        print(printable(document.markdown), end="")
        return
    matches = list(TextSelector(document).search(regex, tid))
    for text, start, end in matches:
        print(json_line({"text": text, "start": start, "end": end}))
    if not matches:
        say("Nothing matches.")
