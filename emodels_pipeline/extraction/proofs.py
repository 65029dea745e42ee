"""Reading and changing the evidence of a value."""

from dataclasses import replace

from emodels_pipeline.document import Document, Evidence, Proof, Result
from emodels_pipeline.document.align import Slice
from emodels_pipeline.document.nested import mapped
from emodels_pipeline.document.result import evidence_in


def confidence_of(result: Result, name: str) -> float:
    confidences = [evidence.confidence for evidence in evidence_in(result.evidence.get(name))]
    return sum(confidences) / (len(confidences) or 1)


def signed(proof: Proof, by: str) -> Proof:
    return mapped(proof, lambda evidence: replace(evidence, by=by))


def text_slice(document: Document, proof: Proof) -> Slice | None:
    """Return where one value is in the visible text, if it is there."""
    if not isinstance(proof, Evidence) or proof.start is None or proof.end is None:
        return None
    start, end = document.text_range((proof.start, proof.end))
    return (start, end) if start < end else None
