"""The built-in models' answers, as findings."""

from functools import cache
from typing import TYPE_CHECKING, Literal

from emodels_pipeline.document import Document, Evidence, Span
from emodels_pipeline.errors import PageError
from emodels_pipeline.page_types.findings import Found

if TYPE_CHECKING:
    from emodels_pipeline.models.model import Model

ModelName = Literal["article", "job"]


@cache
def builtin_model(name: ModelName) -> "Model":
    from emodels_pipeline.models.model import Model

    model = Model.builtin(name)
    model.warm()
    return model


def model_findings(name: ModelName, document: Document) -> dict[str, Found]:
    [result] = builtin_model(name).read([document])
    if result.error:
        raise PageError(result.error)
    return {
        field: _found(document, result.item[field], proof)
        for field, proof in result.evidence.items()
        if isinstance(proof, Evidence) and result.item[field]
    }


def _found(document: Document, value: str, proof: Evidence) -> Found:
    place = None if proof.start is None or proof.end is None else document.text_range(Span(proof.start, proof.end))
    return Found(value, place, proof.path, proof.text, proof.confidence, proof.by)
