"""The routes file: which extractor reads which URLs, captured when."""

import json
import re
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from emodels_pipeline.config.section import describe_faults
from emodels_pipeline.errors import UsageError
from emodels_pipeline.plugins.metadata import IsoTime
from emodels_pipeline.sources.warc_record import as_utc


class RouteError(UsageError, ValueError):
    """The routes are wrong. It is also the `ValueError` that CmonCrawl's callers catch."""


class _Level(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: object) -> object:
        """Refuse a misspelt key, which would silently widen a route. One that starts with `$` or `_` is a remark."""
        if not isinstance(data, dict):
            return data
        keys = {key.strip().lower(): value for key, value in data.items() if not key.startswith(("$", "_"))}
        known = [field.alias or name for name, field in cls.model_fields.items()]
        if extra := sorted(keys.keys() - set(known)):
            raise ValueError(f"unknown key {extra[0]!r}. Known: {', '.join(known)}")
        return keys


class ExtractorConfig(_Level):
    """A plug-in's `name` or, in its place, any extractor option; for `since <= capture's time < to`."""

    name: str | None = None
    model: str | None = None
    wrapper: str | None = None
    page_type: str | None = None
    fields: str | tuple[str, ...] | None = None
    # Pydantic's models have a method called `schema`.
    schema_file: str | None = Field(None, alias="schema")
    records: bool = False
    since: IsoTime = None
    to: IsoTime = None

    model_config = ConfigDict(serialize_by_alias=True)

    @model_validator(mode="after")
    def _check(self) -> Self:
        options = (self.model, self.wrapper, self.page_type, self.fields, self.schema_file)
        if (self.name is not None) + max(sum(option is not None for option in options), self.records) != 1:
            raise ValueError("give exactly one of name, model, wrapper, page_type, fields and schema, or records")
        if self.since and self.to and as_utc(self.since) > as_utc(self.to):
            raise ValueError("`since` is after `to`")
        return self


class RoutesConfig(_Level):
    regexes: list[str] = []
    extractors: list[ExtractorConfig] = []

    @field_validator("regexes")
    @classmethod
    def _check_regexes(cls, regexes: list[str]) -> list[str]:
        for regex in regexes:
            try:
                re.compile(regex)
            except re.error as error:
                raise ValueError(f"{regex!r} is not a regular expression: {error}") from error
        return regexes


class ExtractConfig(_Level):
    """The whole file. Its paths are relative to the working folder."""

    extractors_path: Path | None = None
    routes: list[RoutesConfig]


def load_config(config_path: Path) -> ExtractConfig:
    try:
        return ExtractConfig.model_validate(json.loads(Path(config_path).read_bytes()))
    except OSError as error:
        raise RouteError(f"The routes file {config_path} cannot be read: {error.strerror}.") from error
    except ValidationError as error:
        raise RouteError(f"{config_path}: {describe_faults(error)}") from error
    except (ValueError, RecursionError) as error:
        raise RouteError(f"{config_path} is not JSON: {error}. A backslash in a regex is written twice.") from error
