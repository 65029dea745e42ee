"""A model for any schema, from the shipped weights alone."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from emodels_pipeline.fields.field import Field, name_as_words
from emodels_pipeline.fields.price import PRICE
from emodels_pipeline.fields.registry import suggested_type
from emodels_pipeline.fields.roles import role_of, with_states
from emodels_pipeline.models.engine import Engine
from emodels_pipeline.models.model import Model
from emodels_pipeline.models.storage import StoredField, StoredModel, pretrained_folder
from emodels_pipeline.models.weighing import with_ranker

_UNTYPED_PRICE_RANKER = 0.7
# A page's own spelling of these is of little use in a table.
_NORMALISED_BY_NAME = ("url", "date", "time")


def untrained_model(schema: Mapping[str, Field]) -> Model:
    """It knows some fields by their roles, some from examples, and the others by their names."""
    fields = {name: by_role(name, field) for name, field in schema.items()}
    if not any(known.is_ranked for known in fields.values()):
        return Engine(StoredModel(None, fields))
    shipped = StoredModel.pretrained("fields")
    for name, known in fields.items():
        example = shipped.fields.get(name_as_words(name))
        field = _by_name(name, known.field, example)
        profile = example.profile if example and example.field.is_list == field.is_list else None
        fields[name] = replace(known, field=field, profile=profile).with_tagger()
    keys = tuple(name_as_words(name) for name, known in fields.items() if not known.role)
    return Engine(replace(shipped, fields=fields, data_keys=keys), of_one_item=False)


def by_role(name: str, field: Field) -> StoredField:
    """Return a field with its role's weights: as the page type `product` fitted them, or else the prior."""
    if (role := role_of(name, field)) is None:
        return StoredField(field)
    field = with_states(name, field)
    fitted = _product_roles(str(pretrained_folder("product"))).get(role.name)
    if role is PRICE and not field.normalised:
        # Without the type, the price may be a car's or a flat's, of which a shop's cues know less than the ranker.
        return StoredField(field, role=role.name, weights=with_ranker(role.prior, _UNTYPED_PRICE_RANKER))
    if fitted and not role.ranker:
        return replace(fitted, field=field)
    return StoredField(field, role=role.name, weights=with_ranker(role.prior, role.ranker))


@cache
def _product_roles(_folder: str) -> dict[str | None, StoredField]:
    return {known.role: known for known in StoredModel.pretrained("product").fields.values()}


def _by_name(name: str, field: Field, example: StoredField | None) -> Field:
    """Type a field that was given no type as its name suggests, or else as its shipped examples are."""
    if field.normalised or field.pattern:
        return field
    field = replace(field, is_list=field.is_list or bool(example and example.field.is_list))
    if kind := suggested_type(name_as_words(name)):
        return replace(field, kind=kind, normalised=kind in _NORMALISED_BY_NAME)
    return replace(field, kind=example.field.kind, normalised=example.field.normalised) if example else field
