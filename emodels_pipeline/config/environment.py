"""The paths and switches that environment variables set."""

import os
from pathlib import Path

from emodels_pipeline.errors import UsageError


def installed_version() -> str:
    """Return the version of the whole product, or else of the light install."""
    from importlib import metadata

    try:
        return metadata.version("emodels-pipeline")
    except metadata.PackageNotFoundError:
        return metadata.version("emodels-pipeline-skinny")


def repository() -> Path:
    """Return the folder that holds all state."""
    return Path(os.environ.get("EMODELS_REPOSITORY") or "~/.datasets").expanduser().absolute()


def items_folder() -> Path:
    """Return the folder in which spiders leave their labels."""
    return Path(os.environ.get("EMODELS_ITEMS_DIR") or repository() / "items").expanduser().absolute()


def saves_items() -> bool:
    """Tell whether item loaders are to save their labels."""
    value = os.environ.get("EMODELS_SAVE_EXTRACT_ITEMS", "").strip().lower()
    if value.removeprefix("-").isdecimal():
        return int(value) != 0
    if value not in ("true", "yes", "on", "false", "no", "off", ""):
        raise UsageError(f"EMODELS_SAVE_EXTRACT_ITEMS is {value!r}. Set it to 1 or to 0.")
    return value in ("true", "yes", "on")


def items_stem() -> str:
    """Return the name that the user chose for item files, if any."""
    stem = os.environ.get("EMODELS_ITEMS_FILENAME", "").strip()
    if stem.startswith(".") or stem != Path(stem).name:
        raise UsageError(f"EMODELS_ITEMS_FILENAME is {stem!r}. Give a plain name, with no folder or leading dot.")
    return stem.removesuffix(".jl.gz")
