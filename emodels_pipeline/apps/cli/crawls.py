"""The commands that crawl sites and spiders, and mend what they give."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from emodels_pipeline.apps.cli import shared
from emodels_pipeline.apps.cli.shared import finish, given, settings
from emodels_pipeline.apps.cli.tables import print_rows
from emodels_pipeline.errors import UsageError
from emodels_pipeline.terminal import counted, printable, say

Arguments = Annotated[
    list[str] | None, Option("-a", metavar="NAME=VALUE", help="An argument for the spider. Repeatable.")
]

_EXTRACTOR_OPTIONS = ("model", "wrapper", "page_type", "fields", "schema", "records")
_SITE_OPTIONS = (*_EXTRACTOR_OPTIONS, "include", "exclude", "render", "key", "variants", "language", "cookies")
_CHANGES_SHOWN = 10


def crawl(
    context: Context,
    spider: Annotated[
        str | None, Argument(metavar="NAME|URL", help="A site's URL, a spider of the project, or a source or a target.")
    ] = None,
    argument: Arguments = None,
    setting: Annotated[
        list[str] | None,
        Option("-s", metavar="SETTING=VALUE", help="A Scrapy setting, as for scrapy crawl. Repeatable."),
    ] = None,
    all_: Annotated[bool, Option("--all", help="Crawl every spider, 200 pages each unless --max-pages says.")] = False,
    targets: Annotated[bool, Option("--targets", help="Crawl every target in emodels.toml.")] = False,
    max_pages: Annotated[int | None, Option(min=1, metavar="N", help="Stop after this many pages.")] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="As for extract. For a URL, by default stdout.")
    ] = None,
    model: shared.Model = None,
    wrapper: shared.WrapperFile = None,
    page_type: shared.PageType = None,
    fields: shared.Fields = None,
    schema: shared.SchemaFile = None,
    records: shared.Records = False,
    columns: shared.Columns = None,
    variants: shared.Variants = False,
    include: Annotated[
        list[str] | None, Option(metavar="RE", help="Take items only from URLs that match. Repeatable.")
    ] = None,
    exclude: Annotated[list[str] | None, Option(metavar="RE", help="Skip URLs that match. Repeatable.")] = None,
    render: Annotated[str | None, Option(metavar="MODE", help="Run pages' scripts: never, auto or always.")] = None,
    key: Annotated[str | None, Option(metavar="FIELD", help="The field that an item is known by.")] = None,
    language: Annotated[
        str | None, Option(metavar="CODE", help="Keep to this language, or to all. By default, the start page's.")
    ] = None,
    cookies: Annotated[str | None, Option(metavar="FILE", help="The site's cookies, as browsers export them.")] = None,
) -> None:
    """Crawl a site or a target into a table of items, or a source into labelled records."""
    if all_ + targets + (spider is not None) != 1:
        raise UsageError("Give a URL, the name of a spider, a source or a target, --all or --targets.")
    arguments, overrides = _pairs(argument, "-a NAME=VALUE"), _pairs(setting, "-s SETTING=VALUE")
    site_options = {name: value for name, value in given(context, _SITE_OPTIONS).items() if value}
    from emodels_pipeline.assets import commands
    from emodels_pipeline.store.targets import all_targets

    name, known = (spider or "").strip(), settings()
    if targets:
        if arguments or overrides or site_options or max_pages or output or columns:
            raise UsageError("--targets takes no other option. Set those in each target's table in emodels.toml.")
        print(outcome := commands.crawl_targets())
    elif "://" in name or (name in all_targets(known) and name not in known.sources):
        if arguments:
            kind = "a site" if "://" in name else "a target"
            raise UsageError(f"{name} is {kind}, which takes no -a. Change emodels.toml instead.")
        limit = {"max_pages": max_pages} if max_pages else {}
        return finish(_crawl_site(name, site_options | limit, overrides, output, columns))
    elif site_options or output or columns:
        raise UsageError(f"Those options are for a site, and {name or '--all'} is no URL. Start it with https://.")
    elif all_:
        print(outcome := commands.crawl_all(arguments, overrides, max_pages))
    else:
        print(outcome := commands.crawl(name, arguments, settings=overrides, max_pages=max_pages))
    return finish(outcome.is_faulty)


def _pairs(texts: list[str] | None, form: str) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts or []]
    if not all(name and mark for name, mark, _ in pairs):
        raise UsageError(f"Write each one as {form}.")
    return {name: value for name, _, value in pairs}


def _crawl_site(
    name: str, options: dict[str, Any], overrides: dict[str, str], output: str | None, columns: str | None
) -> bool:
    from emodels_pipeline.assets.commands import crawl_site, run_target
    from emodels_pipeline.crawling.targets import write_items
    from emodels_pipeline.extraction.command import picked_columns
    from emodels_pipeline.extraction.options import ExtractorOptions
    from emodels_pipeline.extraction.writers import check_output
    from emodels_pipeline.sources.files import as_path

    path = as_path(output) if output else None
    picked = picked_columns(columns, path)
    if path:
        check_output(path)
    if "://" not in name:
        variants = options.pop("variants", False)
        if options:
            raise UsageError(f"{name} is a target. Set {next(iter(options))} in its table in emodels.toml instead.")
        print(outcome := run_target(name, {"settings": overrides}))
        if output:
            write_items(name, settings(), path, picked, variants)
        return outcome.is_faulty
    if choices := options.keys() & _EXTRACTOR_OPTIONS:
        ExtractorOptions(**{key: options[key] for key in choices})
    delivery = {"output": output, "columns": picked} if output else {}
    outcome = crawl_site(name, {**options, "settings": overrides, **delivery})
    if not output:
        write_items(outcome.name, settings(), None)
    say(str(outcome))
    return outcome.is_faulty


def changes(
    target: shared.Target,
    since: Annotated[
        str | None, Option(metavar="TIME", help="A date or a time, in UTC unless it has a zone, or an age: 7d.")
    ] = None,
    output: shared.Format = "table",
) -> None:
    """List the items that a site has added, changed and removed, oldest first."""
    from emodels_pipeline.store.extracted import Change
    from emodels_pipeline.store.targets import target_changes

    print_rows(Change._fields, target_changes(target, since, settings()), output)


def correct(
    target: shared.Target,
    file: Annotated[
        Path | None, Argument(help="CSV, .xlsx or JSON Lines: url, and a column for each corrected field.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List what would change, and store nothing.")] = False,
    undo: Annotated[bool, Option("--undo", help="Take back the last correction that is in force.")] = False,
) -> None:
    """Correct a target's values from a file. The site's other items follow."""
    from emodels_pipeline.apps.workspace import Workspace

    if undo == (file is not None) or (undo and dry_run):
        raise UsageError("Give a file of corrections, or --undo alone.")
    workspace = Workspace(Path())
    table = workspace.target(target)
    if file is None:
        report = table.undo()
    else:
        found = table.edits_in(file)
        if ignored := ", ".join(found.ignored):
            say(f"Warning: these columns are not fields of {table.name}, and were ignored: {ignored}.")
        if found.outdated:
            say(f"Left alone: {counted(found.outdated, 'cell')} with a value that its item has had before.")
        report = table.correct(found.edits, dry_run=dry_run)
        report = replace(report, refused=[*found.refused, *report.refused])
    shown = report.changes if dry_run else report.changes[:_CHANGES_SHOWN]
    for change in shown:
        print(printable(str(change)), flush=True)
    if more := len(report.changes) - len(shown):
        print(f"... and {more:,} more", flush=True)
    say("\n".join([*(f"Refused: {refusal}" for refusal in report.refused), str(report)]))
    if table.log().entries and not dry_run:
        workspace.record_lineage(table)
    finish(report.refused)


def repair(
    name: Annotated[str, Argument(help="A spider of the project, or its source.")],
    apply: Annotated[bool, Option("--apply", help="Write the patch to the spider's files.")] = False,
    accept: Annotated[bool, Option("--accept", help="Patch nothing: what the spider now gives is right.")] = False,
    argument: Arguments = None,
) -> None:
    """Print a patch that mends a broken spider, and on stderr its proof."""
    from emodels_pipeline.crawling.repair import accept_breaks, apply_repair, propose_repair

    if apply and accept:
        raise UsageError("Give --apply or --accept, not both.")
    if accept:
        say(f"Accepted: {'; '.join(map(str, accept_breaks(name, settings()))) or 'nothing was broken'}.")
        return
    repair = propose_repair(name, settings(), Path(), _pairs(argument, "-a NAME=VALUE"))
    sys.stdout.write(repair.diff)
    say("\n".join([*(f"Broken: {found}." for found in repair.breaks), repair.proof]))
    if repair.diff:
        say(f"Patched {', '.join(map(str, apply_repair(repair)))}." if apply else "To write the patch, add --apply.")
    finish(repair.unmended)


def spider(
    target: shared.Target,
    output: Annotated[str | None, Option("--output", "-o", metavar="FILE.py", help="A new file, or stdout.")] = None,
) -> None:
    """Write a plain Scrapy spider that gives a target's items, and needs nothing of this package."""
    from emodels_pipeline.atomic import write_text
    from emodels_pipeline.crawling.repair.writing import write_spider
    from emodels_pipeline.sources.files import as_path

    if output and as_path(output).exists():
        raise UsageError(f"{output} exists, and may have your own edits. Remove it, or give -o another name.")
    source = write_spider(target, settings())
    write_text(as_path(output), source) if output else sys.stdout.write(source)
