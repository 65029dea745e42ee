"""The fields that a model learns, and their types."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from emodels_pipeline.document import Value
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.inference import infer_field
from emodels_pipeline.metrics import elements
from emodels_pipeline.models.examples import Example, truth_of
from emodels_pipeline.terminal import say


def field_types(labels: Sequence[Mapping[str, Value]]) -> dict[str, Field]:
    types = {}
    for name in dict.fromkeys(name for page in labels for name, label in page.items() if elements(label)):
        values = [page.get(name) for page in labels]
        if all(isinstance(part, str | None) for value in values for part in elements(value)):
            types[name] = infer_field(values)
        else:
            say(f"The field {name!r} holds records, which a wrapper can learn but a model cannot. It is left out.")
    return types


def retyped(types: Mapping[str, Field], examples: Sequence[Example]) -> dict[str, Field]:
    """Return the dates and numbers that were typed in, as in a spreadsheet, and not copied from their pages.

    These count as normalised. The examples' truths are changed to match.
    """
    changed = {}
    for name, field in types.items():
        if field.kind in ("date", "number") and not field.normalised:
            known, normalised = [e for e in examples if name in e.truths], replace(field, normalised=True)
            truths = [truth_of(example.truths[name].texts, [], example.sheet, normalised) for example in known]
            if sum(truth.right.any() for truth in truths) > 1.2 * sum(e.truths[name].right.any() for e in known):
                changed[name] = normalised
                for example, truth in zip(known, truths, strict=True):
                    example.truths[name] = truth
    return changed
