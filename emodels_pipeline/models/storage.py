"""A model's folder: `model.json` and, as far as it has those parts, its trees, profiles and tagger."""

import dataclasses
import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from emodels_pipeline.document import Document
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.registry import ROLES, TYPES
from emodels_pipeline.models.calibration import Calibration
from emodels_pipeline.models.ranking.ranker import Ranker, read_trees, write_trees
from emodels_pipeline.models.ranking.trees import SharedTrees, Trees
from emodels_pipeline.models.weighing import ASIDE, LEARNED, RANKER, RoleValues, role_values
from emodels_pipeline.store.migrations.files import upgraded_manifest

if TYPE_CHECKING:
    from emodels_pipeline.models.ranking.profile import Profile
    from emodels_pipeline.models.tagging.blend import Blends, Sort

# Features and cues are stored by name, so a new one needs no new format. A changed one needs a new name.
FORMAT = 3
DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
TAGGER_FILE = "tagger.onnx"
_BLEND_THRESHOLD = 0.3
_UNTAGGED_KINDS = ("url", "image", "availability", "boolean", "choice")
_TREES, _CUE_TREES = "trees.json.gz", "cues.json.gz"
_PLAIN_SETTINGS = ("encoder", "visible_only", "tagger_dropped", "page_type")


def pretrained_folder(name: str) -> Path:
    """Return the folder of a shipped model, or of one that was rebuilt in its place."""
    rebuilt = os.environ.get("EMODELS_PRETRAINED")
    if rebuilt and Path(rebuilt, name).is_dir():
        return Path(rebuilt, name)
    return Path(__file__).with_name("pretrained") / name


@dataclass(frozen=True)
class StoredField:
    """What is known of one field. With a `role`, `weights` has that role's cues and the ranker, by name."""

    field: Field
    profile: "Profile | None" = None
    trees: tuple[Trees, ...] = ()
    calibration: Calibration = dataclasses.field(default_factory=Calibration)
    role: str | None = None
    weights: Mapping[str, float] = dataclasses.field(default_factory=dict)
    cue_trees: Ranker | None = None

    def as_json(self) -> dict[str, Any]:
        calibration = asdict(self.calibration)
        return {"type": self.field.as_json(), "role": self.role, "weights": self.weights, "calibration": calibration}

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> Self:
        calibration = Calibration(**entry["calibration"])
        return cls(Field.from_json(entry["type"]), None, (), calibration, entry["role"], entry["weights"])

    def with_tagger(self) -> Self:
        """Start the calibration anew, since the blend's probabilities are not the ranker's."""
        return replace(self, calibration=Calibration(threshold=_BLEND_THRESHOLD)) if self.is_tagged else self

    @property
    def sort(self) -> "Sort":
        return "list" if self.field.is_list else "role" if self.role else "plain"

    @property
    def is_ranked(self) -> bool:
        return self.role is None or self.weights.get(RANKER, 0) > 0

    @property
    def is_tagged(self) -> bool:
        """The tagger sees no attributes, and knows nothing of a pattern, or of the phrases that stand for a label."""
        field = self.field
        return self.is_ranked and not (field.pattern or field.meanings or field.kind in _UNTAGGED_KINDS)

    @property
    def is_led_by_ranker(self) -> bool:
        """Whether the field is known mainly by its place, which a site's pages share, and not by its cues."""
        return self.role is None or self.weights.get(RANKER, 0) >= 0.5


@dataclass(frozen=True)
class StoredTagger:
    """`base` names the model whose word vectors it reads, and `blends` weigh its marks beside the ranker.

    `tuned` is the network that a dataset taught. Without one, the shipped network reads as it is.
    """

    base: str
    blends: "Blends"
    is_pretrained: bool = True
    tuned: Path | None = None

    @property
    def untuned(self) -> Path | None:
        return pretrained_folder("fields") / TAGGER_FILE if self.is_pretrained else None


@dataclass(frozen=True)
class StoredModel:
    """All of a model but its tagger's network. `shared` is None if it has no ranker."""

    shared: SharedTrees | None
    fields: Mapping[str, StoredField]
    encoder: str = DEFAULT_ENCODER
    visible_only: bool = False
    data_keys: tuple[str, ...] = ()
    tagger: StoredTagger | None = None
    # Whether a tagger was trained, and left out because it did not help on the validation pages.
    tagger_dropped: bool = False
    # The shipped page type that its training pages were of, if any.
    page_type: str | None = None

    def role_values(self, document: Document) -> dict[str, RoleValues]:
        return {
            name: role_values(document, known.role, known.field, self.visible_only, known.cue_trees)
            for name, known in self.fields.items()
            if known.role
        }

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        if self.shared:
            self._save_ranker(folder)
        if cue_trees := {name: known.cue_trees for name, known in self.fields.items() if known.cue_trees}:
            write_trees(folder / _CUE_TREES, cue_trees)
        manifest = {
            "format": FORMAT,
            "ranker": self.shared is not None,
            **{name: getattr(self, name) for name in _PLAIN_SETTINGS},
            "tagger": self.tagger and {name: value for name, value in vars(self.tagger).items() if name != "tuned"},
            "data_keys": self.data_keys,
            "fields": {name: known.as_json() for name, known in self.fields.items()},
        }
        (folder / "model.json").write_text(json.dumps(manifest), encoding="utf-8")

    def _save_ranker(self, folder: Path) -> None:
        write_trees(folder / _TREES, {"shared": self.shared, "own": {name: f.trees for name, f in self.fields.items()}})
        arrays: dict[str, Any] = {
            f"{index}.{part}": array
            for index, stored in enumerate(self.fields.values())
            for part, array in (stored.profile.as_arrays() if stored.profile else {}).items()
        }
        np.savez_compressed(folder / "profiles.npz", **arrays)

    @classmethod
    def pretrained(cls, name: str) -> Self:
        folder = pretrained_folder(name)
        return cls.load(folder, upgraded_manifest(folder, _shipped_manifest(folder)))

    @classmethod
    def load(cls, folder: Path, manifest: Mapping[str, Any]) -> Self:
        fields = {name: StoredField.from_json(entry) for name, entry in manifest["fields"].items()}
        if not all(map(_is_known, fields.values())):
            raise EmodelsError(f"{folder} holds a model that a later release made. Upgrade emodels-pipeline.")
        if any(LEARNED in known.weights for known in fields.values()):
            for name, trees in read_trees(folder / _CUE_TREES).items():
                fields[name] = replace(fields[name], cue_trees=trees)
        shared, fields = _with_ranker(folder, fields) if manifest["ranker"] else (None, fields)
        tuned = folder / TAGGER_FILE if (folder / TAGGER_FILE).exists() else None
        tagger = manifest["tagger"] and StoredTagger(**manifest["tagger"], tuned=tuned)
        settings = {name: manifest[name] for name in _PLAIN_SETTINGS if name in manifest}
        return cls(shared, fields, data_keys=tuple(manifest["data_keys"]), tagger=tagger, **settings)


def shipped_tagger() -> StoredTagger:
    return StoredTagger(**_shipped_manifest(pretrained_folder("fields"))["tagger"])


@cache
def _shipped_manifest(folder: Path) -> dict[str, Any]:
    return dict(json.loads((folder / "model.json").read_bytes()))


def _is_known(stored: StoredField) -> bool:
    cues = {RANKER, ASIDE, LEARNED, *(ROLES[stored.role][0].prior if stored.role in ROLES else ())}
    return stored.field.kind in (*TYPES, "choice", "category") and stored.weights.keys() <= cues


def _with_ranker(folder: Path, fields: Mapping[str, StoredField]) -> tuple[SharedTrees, dict[str, StoredField]]:
    from emodels_pipeline.models.ranking.profile import Profile

    trees, complete = read_trees(folder / _TREES), {}
    with np.load(folder / "profiles.npz") as arrays:
        for index, (name, stored) in enumerate(fields.items()):
            parts = {key.partition(".")[2]: arrays[key] for key in arrays if key.startswith(f"{index}.")}
            profile = Profile.from_arrays(parts) if parts else None
            complete[name] = replace(stored, profile=profile, trees=tuple(trees["own"][name]))
    return SharedTrees(**trees["shared"]), complete
