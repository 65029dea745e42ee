"""All the field types. A new one is a `FieldType` in one of these modules, listed here."""

import re

from emodels_pipeline.fields import availability, contact, date, gtin, names, person, plain, price, time
from emodels_pipeline.fields.type import FieldType, Role

_LISTED = (
    *(plain.TEXT, plain.DECIMAL, price.TYPE, date.TYPE, plain.URL, plain.IMAGE, person.TYPE, *contact.TYPES),
    *(gtin.TYPE, availability.TYPE, plain.BOOLEAN, time.TIME, time.DURATION, names.ORGANIZATION, price.RANGE),
)
TYPES: dict[str, FieldType] = {known.name: known for known in _LISTED}
ROLES: dict[str, tuple[Role, FieldType]] = {role.name: (role, known) for known in _LISTED for role in known.roles}


def suggested_type(words: str) -> str | None:
    """Return the type that a field's name, as words, suggests."""
    return next((known.name for known in TYPES.values() if re.fullmatch(known.names, words)), None)
