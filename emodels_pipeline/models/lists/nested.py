"""An item that has lists inside it: a schema in which some fields have the type `records`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from emodels_pipeline.document import Document, Result
from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.lists.finding import ListKind
from emodels_pipeline.models.lists.listing import name_parts
from emodels_pipeline.models.lists.model import ListModel
from emodels_pipeline.models.lists.weights import shipped_weights
from emodels_pipeline.models.model import Model, TaggerMode
from emodels_pipeline.models.untrained import untrained_model

_WANTED: dict[str, ListKind] = {"posts": "posts", "answers": "posts", "comments": "comments", "reviews": "reviews"}


class NestedModel(Model):
    """A list model reads each field of records, and the engine reads the others."""

    def __init__(self, schema: Mapping[str, Field]) -> None:
        self.fields = dict(schema)
        self._lists = {name: _list_model(name, field) for name, field in schema.items() if field.kind == "records"}
        plain = {name: field for name, field in schema.items() if name not in self._lists}
        self._engine = untrained_model(plain) if plain else None

    def warm(self) -> None:
        for model in filter(None, (self._engine, *self._lists.values())):
            model.warm()

    def thresholds(self, precision: float | None = None) -> dict[str, float]:
        of_lists = {name: model.thresholds(precision)["records"] for name, model in self._lists.items()}
        return (self._engine.thresholds(precision) if self._engine else {}) | of_lists

    def read(
        self,
        documents: Sequence[Document],
        *,
        thresholds: Mapping[str, float] | None = None,
        tagger_mode: TaggerMode = "tuned",
        vote: bool = True,
    ) -> list[Result]:
        limits = self.thresholds() | dict(thresholds or {})
        results = [Result(document.url) for document in documents]
        if self._engine:
            results = self._engine.read(documents, thresholds=limits, tagger_mode=tagger_mode, vote=vote)
        for name, model in self._lists.items():
            lists = model.read(documents, thresholds=dict.fromkeys(model.thresholds(), limits[name]))
            results = [self._joined(result, name, listed) for result, listed in zip(results, lists, strict=True)]
        return results

    def _joined(self, result: Result, name: str, listed: Result) -> Result:
        if error := result.error or listed.error:
            return Result(result.url, error=error)
        item = dict.fromkeys(self.fields) | result.item | {name: listed.item["records"] or None}
        return Result(result.url, item, result.evidence | ({name: listed.evidence["records"]} if item[name] else {}))


def _list_model(name: str, field: Field) -> ListModel:
    named = [_WANTED[word] for word in name_parts(name) if word in _WANTED]
    return ListModel(replace(shipped_weights(), fields=dict(field.fields)), named[0] if named else "rows", heading=name)
