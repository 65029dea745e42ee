"""All the field types. A new one is a module with a `TYPE`, listed here."""

from emodels_pipeline.fields import availability, boolean, date, email, gtin, number, person, phone, price, text, url
from emodels_pipeline.fields.type import FieldType, Role

TYPES: dict[str, FieldType] = {
    known.name: known
    for known in (
        *(text.TYPE, number.TYPE, price.TYPE, date.TYPE, url.TYPE, url.IMAGE, person.TYPE, gtin.TYPE),
        *(phone.TYPE, email.TYPE, availability.TYPE, boolean.TYPE),
    )
}
ROLES: dict[str, tuple[Role, FieldType]] = {
    role.name: (role, known) for known in TYPES.values() for role in known.roles
}
