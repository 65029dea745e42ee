"""A model of format 1 with today's interface."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from emodels_pipeline.document import Document, Evidence, Result
from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.format1 import model as frozen
from emodels_pipeline.models.format1.answers import answer
from emodels_pipeline.models.format1.storage import StoredModel
from emodels_pipeline.models.model import Model, ReaderMode

_ALTERNATIVES = 5


class Format1Model(Model):
    def __init__(self, folder: Path, manifest: dict[str, Any], reader: Path | None) -> None:
        self._frozen = frozen.Model(StoredModel.from_files(manifest, folder), reader)
        self.fields = {name: Field(**asdict(field)) for name, field in self._frozen.fields.items()}
        self.base_model = self._frozen.stored.base_model

    def read(
        self,
        documents: Sequence[Document],
        *,
        thresholds: Mapping[str, float] | None = None,
        reader: ReaderMode = "tuned",
        vote: bool = True,
    ) -> list[Result]:
        return self._frozen.read(documents, thresholds=thresholds, reader=reader, vote=vote)

    def thresholds(self, precision: float | None = None) -> dict[str, float]:
        return self._frozen.thresholds(precision)

    def warm(self) -> None:
        self._frozen.warm()

    def alternatives(self, document: Document) -> dict[str, list[tuple[str, Evidence]]]:
        if (sheet := self._frozen.sheet(document)) is None:
            return {}
        found: dict[str, list[tuple[str, Evidence]]] = {}
        for name, options in self._frozen.rank(sheet, []).items():
            for option in options[:_ALTERNATIVES]:
                value, proof = answer(document, sheet, [option], self._frozen.stored.fields[name], 0)
                if isinstance(value, str) and isinstance(proof, Evidence):
                    found.setdefault(name, []).append((value, proof))
        return found
