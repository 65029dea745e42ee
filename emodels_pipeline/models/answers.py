"""From a field's options to its value and evidence."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

from emodels_pipeline.document import Document, Evidence, Proof, Value
from emodels_pipeline.models.options import Option
from emodels_pipeline.models.storage import StoredField


def offered(options: Sequence[Option], is_list: bool) -> Sequence[Option]:
    """Return the options that would be given if there were no threshold."""
    return options if is_list else options[:1]


def answer(document: Document, options: Sequence[Option], stored: StoredField, threshold: float) -> tuple[Value, Proof]:
    in_order = sorted(offered(options, stored.field.is_list), key=attrgetter("order"))
    found = list(normalised(document, in_order, stored, threshold))
    if not found:
        return None, None
    return ([value for value, _ in found], [evidence for _, evidence in found]) if stored.field.is_list else found[0]


def normalised(
    document: Document, options: Sequence[Option], stored: StoredField, threshold: float
) -> Iterator[tuple[str, Evidence]]:
    """Yield the value and the evidence of each option that is valid and sure enough."""
    for option in options:
        confidence = stored.calibration.confidence(option.probability)
        normalise = stored.field.normalise if option.mention.place else stored.field.normalise_stated
        if confidence >= threshold and (
            value := option.normalised or normalise(option.mention.value, document.url, document.locale)
        ):
            yield value, option.mention.evidence(document, confidence, "model")
