"""A model's folder: `model.json`, `trees.json.gz`, `profiles.npz` and, if it has a reader, `reader/`."""

import gzip
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import lightgbm
import numpy as np

from emodels_pipeline.models.format1.blend import Blend
from emodels_pipeline.models.format1.calibration import Calibration
from emodels_pipeline.models.format1.field import Field
from emodels_pipeline.models.format1.profile import Profile
from emodels_pipeline.models.format1.ranker import SharedTrees

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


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

    @classmethod
    def from_files(cls, manifest: dict[str, Any], folder: Path) -> Self:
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
