"""A list model's folder: `model.json` with its fields, and `trees.json.gz` with its trees and their features' names."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Self

from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.calibration import Calibration
from emodels_pipeline.models.ranking.ranker import Ranker, read_trees, write_trees
from emodels_pipeline.models.storage import FORMAT, pretrained_folder

KIND = "list"
_TREES, _RANKERS = "trees.json.gz", ("rows", "posts", "next", "roles", "own")
# The thresholds that gave the best F1 in cross-validation.
_OF_ROWS, _OF_NEXT = Calibration(threshold=0.1), Calibration(threshold=0.35)


@dataclass(frozen=True)
class ListWeights:
    """The trees that choose the group of `rows`, one of `posts`, the `next` link, and a row's cell for each role.

    A trained model also has the `fields` of its rows, trees of its `own` for each, and `calibrations` for its
    values, under names such as `records.price`.
    """

    rows: Ranker = field(default_factory=Ranker)
    posts: Ranker = field(default_factory=Ranker)
    next: Ranker = field(default_factory=Ranker)
    roles: Mapping[str, Ranker] = field(default_factory=dict)
    own: Mapping[str, Ranker] = field(default_factory=dict)
    fields: Mapping[str, Field] = field(default_factory=dict)
    calibrations: Mapping[str, Calibration] = field(default_factory=dict)

    def calibration(self, name: str) -> Calibration:
        return self.calibrations.get(name, _OF_NEXT if name == "next" else _OF_ROWS)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        write_trees(folder / _TREES, {name: getattr(self, name) for name in _RANKERS})
        fields = {name: field.as_json() for name, field in self.fields.items()}
        calibrations = {name: asdict(calibration) for name, calibration in self.calibrations.items()}
        manifest = {"format": FORMAT, "kind": KIND, "fields": fields, "calibrations": calibrations}
        (folder / "model.json").write_text(json.dumps(manifest), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        manifest = json.loads((folder / "model.json").read_bytes())
        fields = {name: Field.from_json(data) for name, data in manifest["fields"].items()}
        calibrations = {name: Calibration(**data) for name, data in manifest["calibrations"].items()}
        return cls(**read_trees(folder / _TREES), fields=fields, calibrations=calibrations)


@cache
def shipped_weights() -> ListWeights:
    return ListWeights.load(pretrained_folder("lists"))
