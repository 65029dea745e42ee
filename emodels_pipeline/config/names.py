"""The names of sources, datasets and targets, which are also those of folders and partitions."""

import re
from typing import Annotated

from pydantic import AfterValidator


def as_name(text: str) -> str:
    """Return the nearest text that can name a source, a dataset or a target, and so a folder and a partition."""
    return re.sub(r"\.{2,}|[^\w.+-]+", "_", text).lstrip(".+-")[:60] or "_"


def checked_name(name: str) -> str:
    if name != as_name(name):
        raise ValueError(
            f"{name!r} cannot be a name. Use up to 60 letters, digits and _ . + -, as in {as_name(name)!r}"
        )
    return name


Name = Annotated[str, AfterValidator(checked_name)]
