"""All the field types. A new one is a module with a `TYPE`, listed here."""

import re

from emodels_pipeline.fields import (
    address,
    availability,
    boolean,
    date,
    duration,
    email,
    gtin,
    money_range,
    number,
    organization,
    person,
    phone,
    price,
    text,
    time,
    url,
)
from emodels_pipeline.fields.type import FieldType, Role

TYPES: dict[str, FieldType] = {
    known.name: known
    for known in (
        *(text.TYPE, number.TYPE, price.TYPE, date.TYPE, url.TYPE, url.IMAGE, person.TYPE, gtin.TYPE),
        *(phone.TYPE, email.TYPE, availability.TYPE, boolean.TYPE, time.TYPE, duration.TYPE, *address.TYPES),
        *(organization.TYPE, money_range.TYPE),
    )
}
ROLES: dict[str, tuple[Role, FieldType]] = {
    role.name: (role, known) for known in TYPES.values() for role in known.roles
}


def suggested_type(words: str) -> str | None:
    """Return the type that a field's name, as words, suggests."""
    return next((known.name for known in TYPES.values() if re.fullmatch(known.names, words)), None)
