"""Any item's values as labels: strings, lists and objects."""

import math
import re
from collections.abc import Mapping
from enum import Enum

from itemadapter import ItemAdapter

from emodels_pipeline.document import Value


def as_label(value: object) -> Value:
    """Write a value as a feed would, rather than as Python shows it. What is blank is null, and left out of a list."""
    value = value.value if isinstance(value, Enum) else value
    if isinstance(value, str | bytes):
        return (value if isinstance(value, str) else value.decode(errors="replace")).strip() or None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple | set | frozenset):
        ordered = value if isinstance(value, list | tuple) else sorted(value, key=str)
        return [label for part in ordered if (label := as_label(part))] or None
    if ItemAdapter.is_item(value):
        return parts if any((parts := item_values(value)).values()) else None
    return None if value is None or (isinstance(value, float) and math.isnan(value)) else as_label(str(value))


def item_values(item: object) -> dict[str, Value]:
    return {str(name): as_label(value) for name, value in ItemAdapter(item).items()}


def flattened(values: Mapping[str, Value]) -> dict[str, list[str]]:
    """Return each field's strings. A key of an object, also in a list, is a field of its own, as `offer.price`."""
    row: dict[str, list[str]] = {}

    def add(name: str, value: Value) -> None:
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
