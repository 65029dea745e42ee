"""`[sources.NAME]`."""

from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    ValidationInfo,
    model_validator,
)

from emodels_pipeline.config.fetch import CommonCrawlSettings, TopicSettings
from emodels_pipeline.config.section import Section, SettingsPath, Texts, inputs_beside_settings


def _input_beside_settings(name: str, info: ValidationInfo) -> str:
    return inputs_beside_settings([name], info)[0]


class SourceSettings(Section):
    """Where pages come from and, if they carry no labels, what labels them."""

    spider: str | None = None
    files: Annotated[Texts, AfterValidator(inputs_beside_settings)] | None = None
    commoncrawl: CommonCrawlSettings | None = None
    topic: TopicSettings | None = None
    arguments: dict[str, str] = {}
    item_class: str | None = None
    schema_org: str | None = None
    routes: SettingsPath | None = None
    items: Annotated[str, AfterValidator(_input_beside_settings)] | None = None
    url_field: str = "url"
    exclude_fields: Texts = []
    schedule: str | None = None

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if sum(kind is not None for kind in (self.spider, self.files, self.commoncrawl, self.topic)) != 1:
            raise ValueError("give exactly one of spider, files, commoncrawl, topic")
        if self.schema_org and self.routes:
            raise ValueError("give schema_org or routes, not both")
        if self.spider and (self.schema_org or self.routes):
            raise ValueError("a spider labels its own pages, so leave out schema_org and routes")
        if self.items and (self.files is None or self.schema_org or self.routes):
            raise ValueError("items labels the pages in files, so give files, and neither schema_org nor routes")
        return self
