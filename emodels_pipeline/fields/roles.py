"""Which role a field has, by its type and its name."""

from dataclasses import replace

from emodels_pipeline.fields import availability
from emodels_pipeline.fields.field import Field, name_as_words, phrase_key
from emodels_pipeline.fields.plain import FALSE, TRUE
from emodels_pipeline.fields.registry import ROLES
from emodels_pipeline.fields.type import Role


def role_of(name: str, field: Field) -> Role | None:
    """Return the role that a field's name or description tells. A list, or a field with a pattern, has none."""
    if field.is_list or field.pattern:
        return None
    fitting = [role for role, kind in ROLES.values() if field.kind in (kind.name, *role.other_kinds)]
    named = (role for words in (name, field.description) for role in fitting if role.is_named(name_as_words(words)))
    only = (role for role in fitting if role.is_whole_type and ROLES[role.name][1].name == field.kind)
    return next(named, None) or next(only, None)


def with_states(name: str, field: Field) -> Field:
    """Tell a boolean or a choice that is about stock which of its values each state is."""
    if role_of(name, field) is not availability.AVAILABILITY or field.kind == "availability":
        return field
    parse = availability.TYPE.parse
    if field.kind == "boolean":
        named = parse(name_as_words(name), "", "") or availability.IN_STOCK
        labels = {
            state: TRUE if state == named else FALSE for state in (availability.IN_STOCK, availability.OUT_OF_STOCK)
        }
    else:
        labels = {
            state: label for label in reversed(field.categories) if (state := parse(label.replace("_", " "), "", ""))
        }
    return replace(field, meanings=tuple((phrase_key(state), label) for state, label in sorted(labels.items())))
