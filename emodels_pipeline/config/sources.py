"""`[sources.NAME]`."""

from pathlib import Path
from typing import Self

from pydantic import TypeAdapter, ValidationError, model_validator

from emodels_pipeline.config.expect import Expectations
from emodels_pipeline.config.fetch import CommonCrawlSettings, TopicSettings
from emodels_pipeline.config.section import (
    Location,
    Locations,
    Section,
    SettingsPath,
    Texts,
    describe_faults,
    read_toml,
)
from emodels_pipeline.errors import UsageError


class SourceSettings(Section):
    """Where pages come from and, if they carry no labels, what labels them."""

    spider: str | None = None
    files: Locations | None = None
    commoncrawl: CommonCrawlSettings | None = None
    topic: TopicSettings | None = None
    arguments: dict[str, str] = {}
    item_class: str | None = None
    schema_org: str | None = None
    routes: SettingsPath | None = None
    items: Location | None = None
    url_field: str = "url"
    exclude_fields: Texts = []
    expect: Expectations = Expectations()
    rescue: bool | SettingsPath = False
    schedule: str | None = None

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if sum(kind is not None for kind in (self.spider, self.files, self.commoncrawl, self.topic)) != 1:
            raise ValueError("give exactly one of spider, files, commoncrawl, topic")
        if self.schema_org and self.routes:
            raise ValueError("give schema_org or routes, not both")
        if self.spider and (self.schema_org or self.routes):
            raise ValueError("a spider labels its own pages, so leave out schema_org and routes")
        if "expect" in self.model_fields_set and not self.spider:
            raise ValueError("expect is about a spider's items, so give spider or leave it out")
        if self.items and (self.files is None or self.schema_org or self.routes):
            raise ValueError("items labels the pages in files, so give files, and neither schema_org nor routes")
        return self


def sources_near(folder: Path) -> dict[str, SourceSettings]:
    """Read the sources of the nearest `emodels.toml` in or above a folder. A fault in its other tables is no matter."""
    for path in (above / "emodels.toml" for above in (folder, *folder.parents)):
        if path.is_file():
            tables = {name.lower(): table for name, table in read_toml(path).items()}.get("sources", {})
            try:
                return TypeAdapter(dict[str, SourceSettings]).validate_python(tables, context=path.parent)
            except ValidationError as error:
                raise UsageError(f"{path}: sources.{describe_faults(error)}") from error
    return {}
