from pathlib import Path

from emodels_pipeline.apps.cli.serve import AllowPrivate


def command(allow_private: AllowPrivate = False) -> None:
    """Offer extract, crawl, query, correct and repair to an agent, in the Model Context Protocol on stdio."""
    from emodels_pipeline.apps.mcp.server import create_server

    create_server(Path(), allow_private).run()
