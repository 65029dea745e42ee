def command(dataset: str, version: int) -> None:
    """Make any version of a dataset's model its champion."""
    from emodels_pipeline.assets.commands import promote

    promote(dataset, version)
    print(f"Version {version} is the champion of {dataset}.")
