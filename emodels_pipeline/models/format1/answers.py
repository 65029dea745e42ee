"""From a field's options to its value and evidence."""

from collections.abc import Sequence

from emodels_pipeline.document import Document, Evidence, Proof, Value
from emodels_pipeline.models.format1.options import Option
from emodels_pipeline.models.format1.sheet import Sheet
from emodels_pipeline.models.format1.storage import StoredField


def offered(options: Sequence[Option], is_list: bool) -> Sequence[Option]:
    """Return the options that would be given if there were no threshold."""
    return options if is_list else options[:1]


def answer(
    document: Document, sheet: Sheet, options: Sequence[Option], field: StoredField, threshold: float
) -> tuple[Value, Proof]:
    values: list[Value] = []
    proofs: list[Proof] = []
    for option in sorted(offered(options, field.type.is_list), key=lambda o: (sheet.spans[o.rows[0], 0], o.rows[0])):
        confidence = field.calibration.confidence(option.chance)
        if confidence >= threshold and (value := field.type.spell(option.text(sheet), sheet.url, sheet.language)):
            values.append(value)
            proofs.append(_evidence(document, sheet, option, confidence))
    if not values:
        return None, None
    return (values, proofs) if field.type.is_list else (values[0], proofs[0])


def _evidence(document: Document, sheet: Sheet, option: Option, confidence: float) -> Evidence:
    if hidden := sheet.hidden.get(option.rows[0]):
        return Evidence(hidden.text, confidence, "model", path=hidden.path)
    start, end = document.span(*(option.span or sheet.spans[option.rows[0]].tolist()))
    return Evidence(document.markdown[start:end], confidence, "model", start, end)
