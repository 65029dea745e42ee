"""Spelling the rows' values as their fields ask."""

import re

from emodels_pipeline.document import Document
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.registry import TYPES
from emodels_pipeline.fields.url import base_url
from emodels_pipeline.models.lists.listing import Readings


class Speller:
    """Spells the values of one page."""

    def __init__(self, document: Document) -> None:
        self._locale, self._base = document.locale, base_url(document)

    def __call__(self, field: Field, mention: Mention) -> str | None:
        text = mention.text or mention.value
        if not field.normalised and not field.pattern and not field.categories:
            return str(text)
        # An amount's value was read from all its pieces, which its text alone may not tell apart.
        if field.kind in ("price", "number") and (mention.value != text or not mention.place):
            return field.spell_stated(mention.value, self._base, self._locale)
        if value := field.spell(text, self._base, self._locale):
            return None if field.kind == "url" and value.lower().startswith(("javascript:", "data:")) else value
        inner = field.pattern or (field.kind in TYPES and TYPES[field.kind].pattern)
        match = re.search(inner, text) if inner else None
        return match and field.spell(match[0], self._base, self._locale)

    def share(self, field: Field, readings: Readings) -> float:
        """Return the share of the values that are valid in a field."""
        return sum(bool(self(field, reading.mentions[0])) for reading in readings.values()) / (len(readings) or 1)
