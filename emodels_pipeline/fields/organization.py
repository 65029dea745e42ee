"""The type `organization`: the name of a company or another body, without a leading "at" or a copyright notice."""

import re

from emodels_pipeline.fields.names import EMPLOYER
from emodels_pipeline.fields.type import FieldType

_AROUND = re.compile(
    r"(?i)^(?:(?:copyright|©|\(c\)|\d{4}(?: ?[-–] ?\d{4})?|at|@)\s+|©)+|[.,]? all rights reserved.*|[ ,|]+$"
)
_NAMES = r"(?:company|employer|business|venue|organi[sz](?:ation|er)|institution)(?: name)?"
_LONGEST = 120


def _parse(text: str, url: str, locale: str) -> str | None:
    name = _AROUND.sub("", text)
    return name if any(map(str.isalpha, name)) and len(name) <= _LONGEST and not re.search(r"://|\w@\w", name) else None


TYPE = FieldType("organization", _parse, roles=(EMPLOYER,), names=_NAMES)
