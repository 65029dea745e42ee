"""The commands that read pages, and store nothing in the repository."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from emodels_pipeline.apps.cli import shared
from emodels_pipeline.apps.cli.shared import finish, settings
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.terminal import json_line, printable, say

wrapper_commands = Typer(no_args_is_help=True, help="Learn a site's wrapper from examples, and show its rules.")

_INPUTS = "HTML, Parquet, JSON Lines, CSV or WARC files, folders, URLs, or lists of URLs."
_OUTPUTS = "A .jsonl, .csv, .xlsx, .parquet, .sqlite or .duckdb file. By default, stdout."
_KINDS = "auto, dom, wien, lr, hlrt, oclr, hoclrt, n-lr, n-hlrt, softmealy, softmealy-multi or stalker."


def extract(
    inputs: Annotated[list[str], Argument(help=_INPUTS)],
    output: Annotated[str | None, Option("--output", "-o", metavar="FILE", help=_OUTPUTS)] = None,
    model: shared.Model = None,
    wrapper: shared.WrapperFile = None,
    page_type: shared.PageType = None,
    fields: shared.Fields = None,
    schema: shared.SchemaFile = None,
    records: shared.Records = False,
    flat: Annotated[bool, Option("--flat", help="Give a table plain columns, and a row for each record.")] = False,
    columns: shared.Columns = None,
    variants: shared.Variants = False,
    render: shared.Render = "never",
    no_wrappers: Annotated[bool, Option("--no-wrappers", help="Have the model read every page.")] = False,
    save_wrappers: Annotated[bool, Option("--save-wrappers", help="Keep the wrappers that are learned.")] = False,
    precision: Annotated[
        float | None, Option(metavar="P", help="Give only values that are this often right, such as 0.95.")
    ] = None,
    workers: Annotated[
        int | None, Option(min=1, help="Processes to use. By default, one for each core, or the cluster's workers.")
    ] = None,
) -> None:
    """Extract an item or a list from each page, with one of --model, --wrapper, --page-type, --fields and --schema."""
    from emodels_pipeline.extraction.command import extract
    from emodels_pipeline.extraction.options import ExtractorOptions
    from emodels_pipeline.sources.files import as_path

    failed = extract(
        inputs,
        as_path(output) if output else None,
        ExtractorOptions(model, page_type, wrapper, fields, schema, records, not no_wrappers, precision),
        render=render,
        flat=flat,
        variants=variants,
        columns=columns,
        save_wrappers=save_wrappers,
        workers=workers,
    )
    finish(failed)


def markdown(
    page: Annotated[str, Argument(metavar="PAGE", help="A URL or an HTML file.")],
    regex: Annotated[str | None, Option("--re", metavar="REGEX", help="Print this pattern's matches.")] = None,
    tid: Annotated[str | None, Option(metavar="#ID|.CLASS", help="Match in these elements.")] = None,
) -> None:
    """Print a page's markdown, or try a selector on it."""
    from emodels_pipeline.document import Document
    from emodels_pipeline.document.selectors import TextSelector
    from emodels_pipeline.sources import Failure, read_pages

    if tid is not None and not tid.startswith(("#", ".")):
        raise UsageError(f"--tid is {tid!r}. Start it with # for an id or with . for a class, and put it in quotes.")
    try:
        re.compile(regex or "")
    except re.error as error:
        raise UsageError(f"--re is not a regular expression: {error}.") from error
    pages = read_pages([page], settings().fetch)
    first = next(pages, Failure("", f"{page} holds no page."))
    if isinstance(first, Failure):
        raise EmodelsError(first.message)
    if next(pages, None):
        say(f"{page} holds several pages. This is the first, {first.url}")
    document = Document(first)
    if regex is None and tid is None:
        print(printable(document.markdown), end="")
    elif matches := list(TextSelector(document).search(regex, tid)):
        for text, start, end in matches:
            print(json_line({"text": text, "start": start, "end": end}))
    else:
        say("Nothing matches.")


@wrapper_commands.command()
def learn(
    files: Annotated[list[str], Argument(metavar="FILE...", help="Labelled pages of one site.")],
    output: Annotated[Path, Option("--output", "-o", metavar="WRAPPER.json", help="The file to write.")],
    kind: Annotated[str, Option(help=_KINDS)] = "auto",
    partial: Annotated[bool, Option("--partial", help="The labels are only some of a list's rows.")] = False,
) -> None:
    """Learn a wrapper from a few labelled pages of one site."""
    from emodels_pipeline.sources import Failure, read_labelled
    from emodels_pipeline.sources.inputs import check_apart
    from emodels_pipeline.wrappers.learning import MAX_PAGES, learn

    check_apart(output, files)
    pages = []
    for entry in read_labelled(files, settings().fetch):
        # Examples are few, so one that cannot be read is an error.
        if isinstance(entry, Failure):
            raise EmodelsError(entry.message)
        pages += [entry] if entry.labels else []
        if len(pages) > MAX_PAGES:
            say(f"Learning from the first {MAX_PAGES} labelled pages, which are more than a wrapper needs.")
            break
    if len(sites := sorted({labelled.page.site for labelled in pages} - {""})) > 1:
        say(f"These pages are of {len(sites)} sites, such as {sites[0]} and {sites[1]}. A wrapper fits one template.")
    wrapper = learn(pages[:MAX_PAGES], kind, partial=partial)
    wrapper.save(output)
    say("\n".join([*wrapper.summary(), f"Wrote {output}."]))


@wrapper_commands.command()
def show(path: Annotated[Path, Argument(metavar="WRAPPER.json")]) -> None:
    """Print a wrapper's rules, as XPath where they are."""
    from emodels_pipeline.wrappers import load

    print(printable(load(path).describe()))
