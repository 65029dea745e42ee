"""What all tables of a settings file share."""

from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    model_validator,
)


def _beside_settings(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or "", path.expanduser())


def inputs_beside_settings(names: list[str], info: ValidationInfo) -> list[str]:
    return [name if "://" in name else str(_beside_settings(Path(name), info)) for name in names]


SettingsPath = Annotated[Path, AfterValidator(_beside_settings)]
Texts = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        table = {key.lower(): value for key, value in data.items()}
        if twice := [key.lower() for key in data if key != key.lower() and key.lower() in data]:
            raise ValueError(f"{twice[0]!r} is given twice")
        if extra := sorted(table.keys() - cls.model_fields.keys()):
            raise ValueError(f"unknown setting {extra[0]!r}. Known: {', '.join(cls.model_fields)}")
        return table


def describe_faults(error: ValidationError) -> str:
    return "; ".join(
        f"{'.'.join(map(str, fault['loc'])) or 'top level'}: {fault['msg'].removeprefix('Value error, ')}"
        for fault in error.errors()
    )
