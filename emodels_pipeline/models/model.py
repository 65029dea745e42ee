"""What every model offers, and the ways to get one."""

import json
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from emodels_pipeline.document import Document, Evidence, Result
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.fields.field import Field

# With its tagger, without it, or by the shipped tagger alone, which is what a report compares a model with.
TaggerMode = Literal["tuned", "none", "untuned-alone"]


class Model(ABC):
    """Pages in, items with their evidence out. The code stored with each model in MLflow calls `load` and `read`."""

    fields: Mapping[str, Field]
    # Whether its tagger started from the shipped one, and whether one was trained but did not help.
    has_untuned_tagger: bool = False
    tagger_dropped: bool = False

    @abstractmethod
    def read(
        self,
        documents: Sequence[Document],
        *,
        thresholds: Mapping[str, float] | None = None,
        tagger_mode: TaggerMode = "tuned",
        vote: bool = True,
    ) -> list[Result]:
        """Return a result for each document. With `vote`, the pages of one site inform each other."""

    @abstractmethod
    def thresholds(self, precision: float | None = None) -> dict[str, float]:
        """Return the confidence that each field's values need: for the best F1, or for a precision."""

    def warm(self) -> None:  # noqa: B027 (a model need not have anything to load)
        """Load now what the first page would, so that processes forked later share it."""

    def alternatives(self, document: Document) -> dict[str, list[tuple[str, Evidence]]]:
        """Return the likeliest values of each field, however low their confidence."""
        return {}

    @staticmethod
    def load(folder: Path) -> "Model":
        try:
            return _load(folder, json.loads((folder / "model.json").read_bytes()))
        except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
            raise EmodelsError(
                f"{folder} is not a whole model ({error}). Train it again, or promote another."
            ) from error

    @staticmethod
    def for_schema(schema: Mapping[str, Field]) -> "Model":
        """Return a model that needs no training."""
        from emodels_pipeline.models.untrained import untrained_model

        if any(field.kind == "records" for field in schema.values()):
            from emodels_pipeline.models.lists.nested import NestedModel

            return NestedModel(schema)
        return untrained_model(schema)

    @staticmethod
    def for_fields(names: Sequence[str]) -> "Model":
        from emodels_pipeline.fields.schema import Schema

        return Model.for_schema(Schema.parse(names))


def _load(folder: Path, manifest: dict[str, Any]) -> Model:
    from emodels_pipeline.models.storage import FORMAT, StoredModel
    from emodels_pipeline.store.migrations.files import upgraded_manifest

    if manifest["format"] > FORMAT:
        raise EmodelsError(
            f"{folder} holds a model of format {manifest['format']}, and this release reads up to {FORMAT}. "
            "Upgrade emodels-pipeline."
        )
    manifest = upgraded_manifest(folder, manifest)
    if manifest["format"] < FORMAT:
        raise EmodelsError(
            f"{folder} holds a model of format {manifest['format']}, which must be trained again from its dataset. "
            "Run `emodels export` again, with the repository that it came from."
        )
    if manifest.get("kind") == "list":
        from emodels_pipeline.models.lists.model import ListModel
        from emodels_pipeline.models.lists.weights import ListWeights

        return ListModel(ListWeights.load(folder))
    # An exported model carries its encoder, and its tagger's base.
    for part, key in ((manifest, "encoder"), (manifest["tagger"], "base")):
        if part and (folder / part[key]).is_dir():
            part[key] = str(folder / part[key])
    from emodels_pipeline.models.engine import Engine

    return Engine(StoredModel.load(folder, manifest))
