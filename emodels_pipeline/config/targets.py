"""`[targets.NAME]`."""

from typing import Annotated

from pydantic import (
    AfterValidator,
    Field,
)

from emodels_pipeline.config.names import Name
from emodels_pipeline.config.section import Section


def _web_address(url: str) -> str:
    if not url.strip().lower().startswith(("http://", "https://")):
        raise ValueError("it must start with http:// or https://")
    return url.strip()


class TargetSettings(Section):
    """A site with no spider, read by a dataset's champion."""

    url: Annotated[str, AfterValidator(_web_address)]
    model: Name
    site: str | None = None
    max_pages: int = Field(default=1000, gt=0)
    schedule: str | None = None
