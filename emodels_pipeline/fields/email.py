"""The type `email`: an address, with its domain in lower case."""

import re

from emodels_pipeline.fields.type import FieldType

PATTERN = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,64}(?:\.[\w-]{1,64}){1,4}")
# As in `logo@2x.png`.
_FILE = re.compile(r"(?i).*\.(?:png|jpe?g|gif|webp|svg)")


def _parse(text: str, url: str, locale: str) -> str | None:
    address = text.removeprefix("mailto:").partition("?")[0]
    if not PATTERN.fullmatch(address) or _FILE.fullmatch(address):
        return None
    name, _, domain = address.partition("@")
    return f"{name}@{domain.lower()}"


TYPE = FieldType("email", _parse, PATTERN, names=r"(?:.* )?e ?mail(?: address)?")
