from typing import Annotated

import typer

from emodels_pipeline.apps.cli.extract import Render

AllowPrivate = Annotated[
    bool, typer.Option("--allow-private", help="Also download from loopback, private and link-local addresses.")
]


def command(
    host: Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs a key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    api_key: Annotated[
        list[str] | None,
        typer.Option(envvar="EMODELS_API_KEY", help="A key that clients must send. Repeat it for several."),
    ] = None,
    allow_private: AllowPrivate = False,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Processes that extract. By default one for each core, up to 4.")
    ] = None,
    render: Render = "never",
) -> None:
    """Serve the page types and your champions, in the protocols of the Zyte API and of AutoExtract."""
    from emodels_pipeline.apps.server.listen import serve

    serve(host, port, api_key or (), allow_private, workers, render)
