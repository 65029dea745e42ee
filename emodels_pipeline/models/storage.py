"""A model's folder: `model.json`, `trees.json.gz`, `profiles.npz` and, if it has a reader, `reader/`."""

import gzip
import json
import os
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import lightgbm
import numpy as np

from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.calibration import Calibration
from emodels_pipeline.models.ranking.profile import Profile
from emodels_pipeline.models.ranking.ranker import SharedTrees
from emodels_pipeline.models.reading.blend import Blend

# The trees read features by position, so a change to any feature needs a new format that keeps the old one working.
FORMAT = 1
DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
READER_FOLDER = "reader"


def pretrained_folder() -> Path:
    """Return the folder of the shipped models, or of those rebuilt in their place."""
    return Path(os.environ.get("EMODELS_PRETRAINED") or Path(__file__).with_name("pretrained"))


@dataclass(frozen=True)
class StoredField:
    type: Field
    profile: Profile | None = None
    trees: list[lightgbm.Booster] = field(default_factory=list)
    calibration: Calibration = field(default_factory=Calibration)


@dataclass(frozen=True)
class StoredModel:
    """All of a model but its reader's weights. `base_model` is None if it has no reader."""

    shared: SharedTrees
    fields: Mapping[str, StoredField]
    encoder: str = DEFAULT_ENCODER
    visible_only: bool = False
    base_model: str | None = None
    blend: Blend = field(default_factory=Blend)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        fields = list(self.fields.values())
        trees = [[self.shared.screen, self.shared.order], *(stored.trees for stored in fields)]
        texts = json.dumps([[_as_text(booster) for booster in boosters] for boosters in trees])
        (folder / "trees.json.gz").write_bytes(gzip.compress(texts.encode(), mtime=0))
        arrays: dict[str, Any] = {
            f"{index}.{part}": array
            for index, stored in enumerate(fields)
            for part, array in (stored.profile.as_arrays() if stored.profile else {}).items()
        }
        np.savez_compressed(folder / "profiles.npz", **arrays)
        manifest = {
            "format": FORMAT,
            "encoder": self.encoder,
            "visible_only": self.visible_only,
            "base_model": self.base_model,
            "blend": self.blend._asdict(),
            "fields": {
                name: {"type": stored.type.as_json(), "calibration": asdict(stored.calibration)}
                for name, stored in self.fields.items()
            },
        }
        (folder / "model.json").write_text(json.dumps(manifest), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            manifest = json.loads((folder / "model.json").read_bytes())
            if manifest["format"] > FORMAT:
                raise EmodelsError(
                    f"{folder} holds a model of format {manifest['format']}, and this release reads up to {FORMAT}. "
                    "Upgrade emodels-pipeline."
                )
            return cls._from_files(manifest, folder)
        except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
            raise EmodelsError(
                f"{folder} is not a whole model ({error}). Train it again, or promote another."
            ) from error

    @classmethod
    def _from_files(cls, manifest: dict[str, Any], folder: Path) -> Self:
        texts = json.loads(gzip.decompress((folder / "trees.json.gz").read_bytes()))
        shared, *own = ([lightgbm.Booster(model_str=text) for text in part] for part in texts)
        fields = {}
        with np.load(folder / "profiles.npz") as arrays:
            for index, (name, entry) in enumerate(manifest["fields"].items()):
                parts = {key.partition(".")[2]: arrays[key] for key in arrays if key.startswith(f"{index}.")}
                profile = Profile.from_arrays(parts) if parts else None
                calibration = Calibration(**entry["calibration"])
                fields[name] = StoredField(Field.from_json(entry["type"]), profile, own[index], calibration)
        settings = manifest["encoder"], manifest["visible_only"], manifest["base_model"], Blend(**manifest["blend"])
        return cls(SharedTrees(*shared), fields, *settings)


def _as_text(booster: lightgbm.Booster) -> str:
    """Return the trees alone, without the notes on their training that follow them."""
    return booster.model_to_string().partition("\nfeature_importances:")[0]
