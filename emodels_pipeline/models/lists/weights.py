"""A list model's folder: `model.json` with its fields, and `trees.json.gz` with its trees and their features' names."""

import gzip
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Self

from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.calibration import Calibration
from emodels_pipeline.models.ranking.ranker import Ranker
from emodels_pipeline.models.storage import FORMAT, pretrained_folder

KIND = "list"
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
        trees = {
            "rows": self.rows.as_json(),
            "posts": self.posts.as_json(),
            "next": self.next.as_json(),
            "roles": {name: trees.as_json() for name, trees in self.roles.items()},
            "own": {name: trees.as_json() for name, trees in self.own.items()},
        }
        (folder / "trees.json.gz").write_bytes(gzip.compress(json.dumps(trees).encode(), mtime=0))
        fields = {name: field.as_json() for name, field in self.fields.items()}
        calibrations = {name: asdict(calibration) for name, calibration in self.calibrations.items()}
        manifest = {"format": FORMAT, "kind": KIND, "fields": fields, "calibrations": calibrations}
        (folder / "model.json").write_text(json.dumps(manifest), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        manifest = json.loads((folder / "model.json").read_bytes())
        trees = json.loads(gzip.decompress((folder / "trees.json.gz").read_bytes()))
        return cls(
            Ranker.from_json(trees["rows"]),
            Ranker.from_json(trees["posts"]),
            Ranker.from_json(trees["next"]),
            {name: Ranker.from_json(data) for name, data in trees["roles"].items()},
            {name: Ranker.from_json(data) for name, data in trees["own"].items()},
            {name: Field.from_json(data) for name, data in manifest["fields"].items()},
            {name: Calibration(**data) for name, data in manifest["calibrations"].items()},
        )


@cache
def shipped_weights() -> ListWeights:
    return ListWeights.load(pretrained_folder("lists"))
