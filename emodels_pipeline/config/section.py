"""What all tables of a settings file share."""

import codecs
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

import pydantic
from pydantic import AfterValidator, BeforeValidator, ValidationError, ValidationInfo, model_validator

from emodels_pipeline.errors import UsageError


def as_name(text: str) -> str:
    """Return the nearest text that can name a source, a dataset or a target, and so a folder and a partition."""
    return re.sub(r"\.{2,}|[^\w.+-]+", "_", text).lstrip(".+-")[:60] or "_"


def checked_name(name: str) -> str:
    if name != as_name(name):
        raise ValueError(
            f"{name!r} cannot be a name. Use up to 60 letters, digits and _ . + -, as in {as_name(name)!r}"
        )
    return name


def _beside_settings(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or "", path.expanduser())


def path_or_address(name: str, info: ValidationInfo) -> str:
    return name if "://" in name else str(_beside_settings(Path(name), info))


def _web_address(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("it must start with http:// or https://")
    return url.strip()


_ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)

Name = Annotated[str, AfterValidator(checked_name)]
SettingsPath = Annotated[Path, AfterValidator(_beside_settings)]
Location = Annotated[str, AfterValidator(path_or_address)]
Locations = Annotated[list[Location], _ONE_OR_MORE]
Texts = Annotated[list[str], _ONE_OR_MORE]
WebAddress = Annotated[str, AfterValidator(_web_address)]


class Section(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, validate_by_name=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        table = {key.lower(): value for key, value in data.items()}
        if twice := [key.lower() for key in data if key != key.lower() and key.lower() in data]:
            raise ValueError(f"{twice[0]!r} is given twice")
        known = [field.alias or name for name, field in cls.model_fields.items()]
        if extra := sorted(table.keys() - {*known, *cls.model_fields}):
            raise ValueError(f"unknown setting {extra[0]!r}. Known: {', '.join(known)}")
        return table

    @classmethod
    def checked(cls, values: object, prefix: str = "", folder: Path | None = None) -> Self:
        """Raise `UsageError` for wrong values, with a `prefix` that says where they are. Paths start at `folder`."""
        try:
            return cls.model_validate(values, context=folder)
        except ValidationError as error:
            raise UsageError(f"{prefix}{describe_faults(error)}") from error


def read_toml(path: Path) -> dict[str, Any]:
    try:
        content = path.read_bytes()
        # Windows PowerShell's `>` writes UTF-16.
        return tomllib.loads(
            content.decode("utf-16" if content.startswith((codecs.BOM_LE, codecs.BOM_BE)) else "utf-8-sig")
        )
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{path} is not TOML in UTF-8: {error}") from error


def describe_faults(error: ValidationError) -> str:
    return "; ".join(
        f"{'.'.join(map(str, fault['loc'])) or 'top level'}: {fault['msg'].removeprefix('Value error, ')}"
        for fault in error.errors()
    )
