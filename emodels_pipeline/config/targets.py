"""`[targets.NAME]`."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self, cast

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from emodels_pipeline.config.expect import Expectations
from emodels_pipeline.config.fetch import RenderMode, SiteAccess
from emodels_pipeline.config.names import checked_name
from emodels_pipeline.config.section import Location, SettingsPath, Texts, WebAddress, path_or_address
from emodels_pipeline.errors import split_userinfo

_EXTRACTORS = ("model", "page_type", "wrapper", "fields", "schema_file")


def _dataset_or_folder(model: str, info: ValidationInfo) -> str:
    return path_or_address(model, info) if "/" in model else checked_name(model)


def _patterns(patterns: list[str]) -> list[str]:
    for pattern in patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"{pattern!r} is not a regular expression: {error}") from error
    return patterns


def _lower(word: object) -> object:
    return word.strip().lower() if isinstance(word, str) else word


class TargetSettings(SiteAccess):
    """A site with no spider, and what reads it."""

    url: WebAddress | None = None
    urls: SettingsPath | None = None
    model: Annotated[str, AfterValidator(_dataset_or_folder)] | None = None
    page_type: str | None = None
    wrapper: SettingsPath | None = None
    fields: Texts | None = None
    # Pydantic has a method of this name.
    schema_file: SettingsPath | None = Field(default=None, alias="schema")
    records: bool = False
    site: str | None = None
    scope: Annotated[Literal["host", "category"], BeforeValidator(_lower)] = "host"
    max_pages: int | None = Field(default=None, gt=0)
    include: Annotated[Texts, AfterValidator(_patterns)] = []
    exclude: Annotated[Texts, AfterValidator(_patterns)] = []
    render: Annotated[RenderMode, BeforeValidator(_lower)] = "never"
    key: str | None = None
    language: Annotated[str, BeforeValidator(_lower), Field(pattern=r"^[a-z]{2,3}([-_]\w+)*$")] | None = None
    output: Location | None = None
    columns: Texts = []
    variants: bool = False
    expect: Expectations = Expectations()
    schedule: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _take_out_password(cls, data: object) -> object:
        """The `url` is shown and stored everywhere, so it must not keep its `user:password@`."""
        for key, value in data.items() if isinstance(data, dict) else ():
            url, userinfo = split_userinfo(str(value))
            if key.lower() == "url" and userinfo:
                return {**cast(dict[str, object], data), key: url, "userinfo": userinfo}
        return data

    @model_validator(mode="after")
    def _check_choices(self) -> Self:
        if (self.url is None) == (self.urls is None):
            raise ValueError("give either url, where a crawl starts, or urls, a file of pages to watch")
        if sum(getattr(self, name) is not None for name in _EXTRACTORS) > 1:
            raise ValueError("give at most one of model, page_type, wrapper, fields and schema")
        if self.urls and self.output and self.urls.resolve() == Path(self.output).resolve():
            raise ValueError("the output would replace the file of urls. Give it another name")
        return self

    @property
    def dataset(self) -> str | None:
        """The dataset whose champion reads the target, if one does."""
        return self.model if self.model and Path(self.model).name == self.model else None
