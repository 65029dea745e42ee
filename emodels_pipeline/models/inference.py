"""The fields that a model learns: those of its labels, typed by a schema or by the labels themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from emodels_pipeline.document import Value
from emodels_pipeline.fields.availability import AVAILABILITY, IN_STOCK, OUT_OF_STOCK
from emodels_pipeline.fields.field import Field, name_as_words
from emodels_pipeline.fields.inference import infer_field
from emodels_pipeline.fields.registry import ROLES, suggested_type
from emodels_pipeline.fields.roles import role_of
from emodels_pipeline.metrics import elements
from emodels_pipeline.models.examples import PageExample, truth_of
from emodels_pipeline.terminal import say

_MOST_STATES = 4
_VALID = 0.95


def labelled_fields(labels: Sequence[Mapping[str, Value]], schema: Mapping[str, Field]) -> dict[str, Field]:
    """Return the schema's fields or, if there is none, every field that has a label."""
    fields = {}
    for name in schema or dict.fromkeys(name for page in labels for name, label in page.items() if elements(label)):
        values = [page.get(name) for page in labels]
        given = schema.get(name, Field())
        if given.fields or any(not isinstance(part, str | None) for value in values for part in elements(value)):
            say(f"The field {name!r} holds records, which a wrapper can learn but this model cannot. It is left out.")
        elif given.normalised or given.pattern:
            fields[name] = given
        else:
            inferred = _as_stock(name, _as_code(name, _as_named(name, infer_field(values), values)), values)
            is_list = inferred.is_list or given.is_list
            fields[name] = replace(inferred, is_list=is_list, description=given.description, examples=given.examples)
    return fields


def _as_named(name: str, field: Field, values: Sequence[Value]) -> Field:
    """A field whose labels are all valid in the type that its name suggests has that type, as they spell it."""
    named = Field(suggested_type(name_as_words(name)) or "text", field.is_list)
    texts = [text for value in values for text in elements(value) if isinstance(text, str)]
    is_open = field.kind in ("text", "number", "category") and named.is_checked
    return named if is_open and sum(bool(named.normalise(text)) for text in texts) >= _VALID * len(texts) else field


def _as_code(name: str, field: Field) -> Field:
    """An SKU or the like is text even if its labels are all digits. A number would lose letters and leading zeros."""
    role = role_of(name, field) if field.kind == "number" else None
    return Field() if role and ROLES[role.name][1].name in ("text", "gtin") else field


def _as_stock(name: str, field: Field, values: Sequence[Value]) -> Field:
    """The labels of a field that is named for the stock are its states, though they may be too few to repeat."""
    labels = sorted({value for value in values if isinstance(value, str) and value})
    if field.is_list or not labels or not AVAILABILITY.is_named(name_as_words(name)):
        return field
    if set(labels) <= {IN_STOCK, OUT_OF_STOCK}:
        return Field("availability", normalised=True)
    return (
        Field("category", categories=tuple(labels)) if field.kind == "text" and len(labels) <= _MOST_STATES else field
    )


def retyped(name: str, field: Field, examples: Sequence[PageExample]) -> Field:
    """Count dates and numbers as normalised if they were typed in, as in a spreadsheet, and not copied from pages."""
    if field.kind not in ("date", "number") or field.normalised:
        return field
    known, normalised = [example for example in examples if name in example.truths], replace(field, normalised=True)
    as_typed = sum(truth_of(e.truths[name].texts, [], e.table, normalised).right.any() for e in known)
    return normalised if as_typed > 1.2 * sum(example.truths[name].right.any() for example in known) else field
