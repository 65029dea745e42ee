"""A model's folder: `model.json` and, as far as it has those parts, `trees.json.gz`, `profiles.npz` and `reader/`."""

import dataclasses
import gzip
import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.registry import ROLES, TYPES
from emodels_pipeline.models.calibration import Calibration
from emodels_pipeline.models.ranking.trees import SharedTrees, Trees
from emodels_pipeline.models.reading.blend import Blend
from emodels_pipeline.models.weighing import ASIDE, RANKER

if TYPE_CHECKING:
    from emodels_pipeline.models.ranking.profile import Profile

# Features and cues are stored by name, so a new one needs no new format. A changed one needs a new name.
FORMAT = 2
DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
READER_FOLDER = "reader"


def pretrained_folder(name: str) -> Path:
    """Return the folder of a shipped model, or of one that was rebuilt in its place."""
    rebuilt = os.environ.get("EMODELS_PRETRAINED")
    return (
        Path(rebuilt, name)
        if rebuilt and Path(rebuilt, name).is_dir()
        else Path(__file__).with_name("pretrained") / name
    )


@dataclass(frozen=True)
class StoredField:
    """What is known of one field. With a `role`, `weights` has that role's cues and the ranker, by name."""

    field: Field
    profile: "Profile | None" = None
    trees: tuple[Trees, ...] = ()
    calibration: Calibration = dataclasses.field(default_factory=Calibration)
    role: str | None = None
    weights: Mapping[str, float] = dataclasses.field(default_factory=dict)

    @property
    def is_ranked(self) -> bool:
        return self.role is None or self.weights.get(RANKER, 0) > 0

    @property
    def is_led_by_ranker(self) -> bool:
        """Whether the field is known mainly by its place, which a site's pages share, and not by its cues."""
        return self.role is None or self.weights.get(RANKER, 0) >= 0.5


@dataclass(frozen=True)
class StoredModel:
    """All of a model but its reader's weights. `base_model` is None if it has no reader, and `shared` if no ranker."""

    shared: SharedTrees | None
    fields: Mapping[str, StoredField]
    encoder: str = DEFAULT_ENCODER
    visible_only: bool = False
    base_model: str | None = None
    blend: Blend = dataclasses.field(default_factory=Blend)
    data_keys: tuple[str, ...] = ()
    reader_dropped: bool = False
    new_head: bool = False

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        if self.shared:
            self._save_ranker(self.shared, folder)
        manifest = {
            "format": FORMAT,
            "ranker": self.shared is not None,
            "encoder": self.encoder,
            "visible_only": self.visible_only,
            "base_model": self.base_model,
            "blend": self.blend._asdict(),
            "reader_dropped": self.reader_dropped,
            "new_head": self.new_head,
            "data_keys": self.data_keys,
            "fields": {
                name: {
                    "type": stored.field.as_json(),
                    "role": stored.role,
                    "weights": stored.weights,
                    "calibration": asdict(stored.calibration),
                }
                for name, stored in self.fields.items()
            },
        }
        (folder / "model.json").write_text(json.dumps(manifest), encoding="utf-8")

    def _save_ranker(self, shared: SharedTrees, folder: Path) -> None:
        own = {name: list(map(asdict, stored.trees)) for name, stored in self.fields.items()}
        trees = json.dumps({"shared": asdict(shared), "own": own})
        (folder / "trees.json.gz").write_bytes(gzip.compress(trees.encode(), mtime=0))
        arrays: dict[str, Any] = {
            f"{index}.{part}": array
            for index, stored in enumerate(self.fields.values())
            for part, array in (stored.profile.as_arrays() if stored.profile else {}).items()
        }
        np.savez_compressed(folder / "profiles.npz", **arrays)

    @classmethod
    def pretrained(cls, name: str) -> Self:
        folder = pretrained_folder(name)
        return cls.load(folder, json.loads((folder / "model.json").read_bytes()))

    @classmethod
    def load(cls, folder: Path, manifest: Mapping[str, Any]) -> Self:
        fields = {name: _stored_field(entry) for name, entry in manifest["fields"].items()}
        if not all(map(_is_known, fields.values())):
            raise EmodelsError(f"{folder} holds a model that a later release made. Upgrade emodels-pipeline.")
        shared, fields = _with_ranker(folder, fields) if manifest["ranker"] else (None, fields)
        return cls(
            shared,
            fields,
            manifest["encoder"],
            manifest["visible_only"],
            manifest["base_model"],
            Blend(**manifest["blend"]),
            tuple(manifest["data_keys"]),
            manifest["reader_dropped"],
            manifest.get("new_head", False),
        )


def _stored_field(entry: Mapping[str, Any]) -> StoredField:
    calibration = Calibration(**entry["calibration"])
    return StoredField(Field.from_json(entry["type"]), None, (), calibration, entry["role"], entry["weights"])


def _is_known(stored: StoredField) -> bool:
    cues = ROLES[stored.role][0].prior if stored.role in ROLES else {}
    return stored.field.kind in (*TYPES, "choice", "category") and stored.weights.keys() <= {*cues, RANKER, ASIDE}


def _with_ranker(folder: Path, fields: Mapping[str, StoredField]) -> tuple[SharedTrees, dict[str, StoredField]]:
    from emodels_pipeline.models.ranking.profile import Profile

    def trees_of(entry: Mapping[str, Any]) -> Trees:
        return Trees(tuple(entry["features"]), entry["text"])

    trees = json.loads(gzip.decompress((folder / "trees.json.gz").read_bytes()))
    complete = {}
    with np.load(folder / "profiles.npz") as arrays:
        for index, (name, stored) in enumerate(fields.items()):
            parts = {key.partition(".")[2]: arrays[key] for key in arrays if key.startswith(f"{index}.")}
            profile = Profile.from_arrays(parts) if parts else None
            complete[name] = dataclasses.replace(
                stored, profile=profile, trees=tuple(map(trees_of, trees["own"][name]))
            )
    return SharedTrees(trees_of(trees["shared"]["screen"]), trees_of(trees["shared"]["order"])), complete
