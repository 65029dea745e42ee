"""The store's small JSON files, and the version that each of its files carries. This imports no pyarrow."""

import json
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict

from emodels_pipeline.atomic import write_text
from emodels_pipeline.errors import EmodelsError

FORMAT_VERSION = 1


class DamagedStore(EmodelsError):
    """A stored file cannot be read."""

    @classmethod
    def at(cls, path: Path, cause: object) -> Self:
        return cls(f"{path} is damaged ({cause}). Restore it from a backup, or remove it.")


def check_version(path: Path, version: int, newest: int = FORMAT_VERSION) -> None:
    if version > newest:
        raise EmodelsError(
            f"{path} is in store format {version}, and this release reads up to {newest}. Upgrade emodels-pipeline."
        )


class Manifest(BaseModel):
    """A small JSON file that describes something in the store."""

    model_config = ConfigDict(frozen=True)
    FORMAT: ClassVar[int] = FORMAT_VERSION

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            data = json.loads(path.read_bytes())
            check_version(path, data["format"], cls.FORMAT)
            if data["format"] < cls.FORMAT:
                raise EmodelsError(
                    f"An earlier release wrote {path} after this repository was upgraded. Stop that release, and "
                    "remove migrations.json from the repository to upgrade it again."
                )
            return cls.model_validate(data)
        except (ValueError, LookupError, TypeError) as error:
            raise DamagedStore.at(path, error) from error

    @classmethod
    def read_or_empty(cls, path: Path) -> Self:
        return cls.read(path) if path.exists() else cls()

    def write(self, path: Path) -> None:
        write_text(path, json.dumps({"format": self.FORMAT, **self.model_dump(mode="json")}, indent=2) + "\n")


class Remembered(Manifest):
    """What a command was given for a source, a dataset or a target, so that it can be materialized again."""

    settings: dict[str, Any] = {}
