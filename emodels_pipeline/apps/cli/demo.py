"""`emodels demo`."""

from emodels_pipeline.terminal import printable


def command() -> None:
    """Run the whole loop on generated shops: crawl, train, read a new site, and repair its wrapper."""
    from emodels_pipeline.apps.demo import run_demo

    print(printable(f"Report: {run_demo()}"))
