import re
from typing import Annotated

import typer

from emodels_pipeline.errors import UsageError


def command(
    dataset: str,
    split: Annotated[
        str | None, typer.Option(metavar="70,10,20", help="Percentages of sites for train, validation and test.")
    ] = None,
    base_model: Annotated[
        str | None, typer.Option(metavar="NAME", help="An extractive QA model: its name on the Hub, or a folder.")
    ] = None,
    visible_only: Annotated[
        bool, typer.Option("--visible-only", help="Ignore JSON-LD, microdata and meta tags.")
    ] = False,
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
