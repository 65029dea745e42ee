import gc
from typing import Annotated, Any

import typer

from emodels_pipeline.apps.cli.extract import (
    Columns,
    Fields,
    Model,
    PageType,
    Records,
    SchemaFile,
    Variants,
    WrapperFile,
)
from emodels_pipeline.errors import UsageError
from emodels_pipeline.terminal import say


def command(
    spider: Annotated[
        str | None,
        typer.Argument(metavar="NAME|URL", help="A site's URL, a spider of the project, or a source or a target."),
    ] = None,
    argument: Annotated[
        list[str] | None, typer.Option("-a", metavar="NAME=VALUE", help="An argument for the spider. Repeatable.")
    ] = None,
    setting: Annotated[
        list[str] | None,
        typer.Option("-s", metavar="SETTING=VALUE", help="A Scrapy setting, as for scrapy crawl. Repeatable."),
    ] = None,
    all_: Annotated[
        bool, typer.Option("--all", help="Crawl every spider, 200 pages each unless --max-pages is given.")
    ] = False,
    targets: Annotated[bool, typer.Option("--targets", help="Crawl every target in emodels.toml.")] = False,
    max_pages: Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop after this many pages.")] = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="FILE", help="A file, as for extract. For a URL, by default stdout."),
    ] = None,
    model: Model = None,
    wrapper: WrapperFile = None,
    page_type: PageType = None,
    fields: Fields = None,
    schema: SchemaFile = None,
    records: Records = False,
    columns: Columns = None,
    variants: Variants = False,
    include: Annotated[
        list[str] | None, typer.Option(metavar="RE", help="Take items only from URLs that match. Repeatable.")
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="RE", help="Never ask for URLs that match. Repeatable.")
    ] = None,
    render: Annotated[
        str | None, typer.Option(metavar="MODE", help="Run pages' scripts: never, auto or always.")
    ] = None,
    key: Annotated[str | None, typer.Option(metavar="FIELD", help="The field that an item is known by.")] = None,
    language: Annotated[
        str | None, typer.Option(metavar="CODE", help="Keep to this language, or to all. By default, the start page's.")
    ] = None,
    cookies: Annotated[
        str | None, typer.Option(metavar="FILE", help="The site's cookies, as browsers export them to cookies.txt.")
    ] = None,
) -> None:
    """Crawl a site or a target into a table of items, or a source into labelled records."""
    if all_ + targets + (spider is not None) != 1:
        raise UsageError("Give a URL, the name of a spider, a source or a target, --all or --targets.")
    arguments, overrides = _pairs(argument, "-a NAME=VALUE"), _pairs(setting, "-s SETTING=VALUE")
    choices = {"model": model, "wrapper": wrapper, "page_type": page_type, "fields": fields, "schema": schema}
    others = {
        "records": records,
        "include": include,
        "exclude": exclude,
        "render": render,
        "key": key,
        "variants": variants,
        "language": language,
        "cookies": cookies,
    }
    _collect_garbage_later()
    site_options = {name: value for name, value in (choices | others).items() if value}
    from emodels_pipeline.config.settings import load_settings
    from emodels_pipeline.store.targets import all_targets

    name, settings = (spider or "").strip(), load_settings()
    is_url = "://" in name
    if targets:
        if arguments or overrides or site_options or max_pages or output or columns:
            raise UsageError("--targets takes no other option. Set those in each target's table in emodels.toml.")
        from emodels_pipeline.assets.commands import crawl_targets

        print(crawls := crawl_targets())
        failed = crawls.is_faulty
    elif is_url or (name in all_targets(settings) and name not in settings.sources):
        if arguments:
            kind = "a site" if is_url else "a target"
            raise UsageError(f"{name} is {kind}, which takes no -a. Change emodels.toml instead.")
        limit = {"max_pages": max_pages} if max_pages else {}
        failed = _crawl_site(name, is_url, site_options | limit, overrides, output, columns)
    elif site_options or output or columns:
        raise UsageError(f"Those options are for a site, and {name or '--all'} is no URL. Start it with https://.")
    else:
        from emodels_pipeline.assets.commands import crawl, crawl_all

        if all_:
            outcome: Any = crawl_all(arguments, settings=overrides, max_pages=max_pages)
        else:
            outcome = crawl(name, arguments, settings=overrides, max_pages=max_pages)
        print(outcome)
        failed = outcome.is_faulty
    raise typer.Exit(3 if failed else 0)


def _collect_garbage_later() -> None:
    """Loading Dagster makes most of a million objects, none of them garbage. Searching them is a tenth of the start."""
    usual = gc.get_threshold()
    gc.set_threshold(1_000_000)
    gc.callbacks.append(lambda *_: gc.set_threshold(*usual))


def _pairs(texts: list[str] | None, form: str) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts or []]
    if not all(name and mark for name, mark, _ in pairs):
        raise UsageError(f"Write each one as {form}.")
    return {name: value for name, _, value in pairs}


def _crawl_site(
    name: str, is_url: bool, options: dict[str, Any], overrides: dict[str, str], output: str | None, columns: str | None
) -> bool:
    from emodels_pipeline.assets.commands import crawl_site, run_target
    from emodels_pipeline.config.settings import load_settings
    from emodels_pipeline.crawling.targets import write_items
    from emodels_pipeline.extraction.command import picked_columns
    from emodels_pipeline.extraction.options import ExtractorOptions
    from emodels_pipeline.extraction.writers import check_output
    from emodels_pipeline.sources.files import as_path
    from emodels_pipeline.store.targets import find_target

    path = as_path(output) if output else None
    picked = picked_columns(columns, path)
    if path:
        check_output(path)
    if not is_url:
        variants = options.pop("variants", False)
        if options:
            raise UsageError(f"{name} is a target. Set {next(iter(options))} in its table in emodels.toml instead.")
        own = find_target(name, load_settings()).settings
        print(run := run_target(name, {"settings": own | overrides} if overrides else {}))
        if output:
            write_items(name, load_settings(), path, picked, variants)
        return run.is_faulty
    options |= {"settings": overrides}
    if choices := options.keys() & ExtractorOptions.__annotations__:
        ExtractorOptions(**{key: options[key] for key in choices})
    extraction = crawl_site(name, options | ({"output": output, "columns": picked} if output else {}))
    if not output:
        write_items(extraction.target, load_settings(), None)
    say(str(extraction))
    return bool(extraction.failed)
