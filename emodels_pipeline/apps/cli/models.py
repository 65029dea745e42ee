"""The commands that lead from labelled pages to a champion."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from emodels_pipeline.apps.cli.shared import finish, settings
from emodels_pipeline.errors import UsageError
from emodels_pipeline.terminal import counted, printable, say

Champion = Annotated[str, Argument(metavar="DATASET", help="The dataset whose champion is meant.")]


def import_(
    files: Annotated[
        list[str], Argument(help="Labelled pages, e-models files, or with --items any pages or Scrapy's HTTP cache.")
    ],
    dataset: Annotated[str, Option(metavar="NAME", help="The dataset that the records join.")],
    schema_org: Annotated[
        str | None, Option(metavar="TYPE", help="Take the labels from the pages' own markup, such as Product.")
    ] = None,
    source: Annotated[str | None, Option(metavar="NAME", help="A name for the source, if not its file's.")] = None,
    items: Annotated[
        str | None, Option(metavar="FEED", help="Take the labels from a spider's feed: JSON Lines, JSON or CSV.")
    ] = None,
    url_field: Annotated[str, Option(metavar="FIELD", help="The feed's field that has the page's URL.")] = "url",
) -> None:
    """Ingest labelled pages, e-models files, or a feed with its pages."""
    from emodels_pipeline.assets.commands import import_files

    ingestion = import_files(files, dataset, schema_org=schema_org, source=source, items=items, url_field=url_field)
    print(ingestion)
    finish(ingestion.failed)


def train(
    dataset: str,
    split: Annotated[
        str | None, Option(metavar="70,10,20", help="Percentages of sites for train, validation and test.")
    ] = None,
    base_model: Annotated[
        str | None, Option(metavar="NAME", help="An extractive QA model: its name on the Hub, or a folder.")
    ] = None,
    visible_only: Annotated[bool, Option("--visible-only", help="Ignore JSON-LD, microdata and meta tags.")] = False,
) -> None:
    """Build a dataset, train on it, report, and promote the model if it is no worse."""
    shares = None
    if split is not None:
        if not (match := re.fullmatch(r"\s*(\d+)[%\s,/;:]+(\d+)[%\s,/;:]+(\d+)[%\s]*", split)):
            raise UsageError("--split takes percentages for train, validation and test, as in 70,10,20.")
        shares = int(match[1]), int(match[2]), int(match[3])
    from emodels_pipeline.assets.commands import train

    training = train(dataset, split=shares, base_model=base_model, visible_only=visible_only)
    model, f1 = training.model, training.assessment.metrics.get("f1")
    score = "there are no test pages" if f1 is None else f"mean F1 {f1:.3f} on the test pages"
    print(f"Trained {dataset} version {model.version}: {score}.\n{training.assessment.reason}")
    if training.champion != model.version:
        print(f"Version {training.champion} stays champion. To overrule: emodels promote {dataset} {model.version}")
    print(f"Report: {model.report}")


def evaluate(
    dataset: Champion,
    files: Annotated[list[str] | None, Argument(metavar="[FILE]...", help="In place of the test split.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", dir_okay=False, help="For the HTML report.")] = None,
) -> None:
    """Report on the test split, or on other labelled pages."""
    from emodels_pipeline.models.evaluation.versions import evaluate_champion
    from emodels_pipeline.sources.inputs import check_apart

    if output:
        check_apart(output, files or ())
    evaluation, report = evaluate_champion(dataset, files or [], settings().fetch, output)
    for message in (*evaluation.failures, *evaluation.caveats):
        say(message)
    print(printable(f"{evaluation.scores.as_table()}\nReport: {report}"))
    finish(evaluation.failures)


def promote(dataset: str, version: int) -> None:
    """Make any version of a dataset's model its champion."""
    from emodels_pipeline.assets.commands import promote

    promote(dataset, version)
    print(f"Version {version} is the champion of {dataset}.")


def export(
    dataset: Champion,
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="A new folder, or an old export.")],
) -> None:
    """Write a champion and its wrappers to a folder, which --model ./FOLDER reads on any machine."""
    from emodels_pipeline.extraction.export import export_model

    export = export_model(dataset, output)
    wrappers = f"the wrappers of {counted(len(export.sites), 'site')}"
    print(printable(f"Exported {dataset} version {export.version}, with {wrappers}, to {output.absolute()}"))
