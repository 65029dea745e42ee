"""Spelling any item's values as labels: strings, lists and objects."""

import json
import math
import re
from collections.abc import Callable, Mapping
from enum import Enum
from typing import TYPE_CHECKING

from itemadapter import ItemAdapter

if TYPE_CHECKING:
    from emodels_pipeline.document import Value


def as_label(value: object, normalise: Callable[[object], str] = str) -> "Value":
    """What is blank is null, and is left out of a list."""
    if isinstance(value, str):
        return normalise(value).strip() or None
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, list | tuple | set | frozenset):
        ordered = value if isinstance(value, list | tuple) else sorted(value, key=str)
        return [label for part in ordered if (label := as_label(part, normalise))] or None
    if ItemAdapter.is_item(value):
        parts = {str(name): as_label(part, normalise) for name, part in ItemAdapter(value).items()}
        return parts if any(parts.values()) else None
    return None if value is None else normalise(value).strip() or None


def item_values(item: Mapping[str, object]) -> dict[str, "Value"]:
    return {str(name): as_label(value, _plain) for name, value in item.items()}


def flattened(values: Mapping[str, "Value"]) -> dict[str, list[str]]:
    """Return each field's strings. A key of an object, also in a list, is a field of its own, as `offer.price`."""
    row: dict[str, list[str]] = {}

    def add(name: str, value: "Value") -> None:
        if isinstance(value, dict):
            for key, part in value.items():
                add(f"{name}.{key}", part)
        elif isinstance(value, list):
            for part in value:
                add(name, part)
        else:
            row.setdefault(name, []).extend([value] if value else [])

    for name, value in values.items():
        add(name, value)
    return row


def format_of(text: str) -> str:
    """Return how a text is written, with nothing of what it says: `$9.99` for `$12.50`, `Aa: A-9` for `Code: K-77`."""
    text = re.sub(r"(?<![.,\d])\d+", "9", text[:40])
    text = "".join("9" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in text)
    return re.sub(r"([Aa\s])\1+", r"\1", text)


def _plain(value: object) -> str:
    """Spell a value as a feed would, rather than as Python shows it."""
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if isinstance(value, float) and math.isnan(value) else str(value)
