"""The routes file: which extractor reads which URLs, captured when."""

import json
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field, ValidationError, model_validator

from emodels_pipeline.config.section import Section, describe_faults
from emodels_pipeline.errors import UsageError
from emodels_pipeline.plugins.metadata import IsoTime
from emodels_pipeline.sources.warc_record import as_utc


class RouteError(UsageError, ValueError):
    """The routes are wrong. It is also the `ValueError` that CmonCrawl's callers catch."""


class _Level(Section):
    """A misspelt key is refused, since it would silently widen a route."""

    model_config = ConfigDict(frozen=False, serialize_by_alias=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_remarks(cls, data: Any) -> Any:
        is_object = isinstance(data, dict)
        return {key.strip(): data[key] for key in data if not key.startswith(("$", "_"))} if is_object else data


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

    @model_validator(mode="after")
    def _check(self) -> Self:
        options = (self.model, self.wrapper, self.page_type, self.fields, self.schema_file)
        if (self.name is not None) + max(sum(option is not None for option in options), self.records) != 1:
            raise ValueError("give exactly one of name, model, wrapper, page_type, fields and schema, or records")
        if self.since and self.to and as_utc(self.since) > as_utc(self.to):
            raise ValueError("`since` is after `to`")
        return self


class RoutesConfig(_Level):
    regexes: list[str] = Field(default_factory=list)
    extractors: list[ExtractorConfig] = Field(default_factory=list)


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
