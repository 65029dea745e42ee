"""Walking lists and records of any depth, whose leaves are strings, pieces of evidence or the like."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, TypeVar, cast

T = TypeVar("T")

Address: TypeAlias = tuple[str | int, ...]
"""The keys and indexes that lead to one leaf."""


def addressed(value: object, address: Address = ()) -> Iterator[tuple[Address, Any]]:
    """Yield each leaf but None with its address, depth first."""
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from addressed(part, (*address, key))
    elif value is not None:
        yield address, value


def mapped(value: T, change: Callable[[Any], object]) -> T:
    """Return a value with each leaf but None changed, depth first."""
    if isinstance(value, dict):
        return cast(T, {key: mapped(part, change) for key, part in value.items()})
    if isinstance(value, list):
        return cast(T, [mapped(part, change) for part in value])
    return value if value is None else cast(T, change(value))


def pruned(value: T) -> T | None:
    """Leave out the parts of lists and records that hold no leaf. If none is left, return None."""
    if isinstance(value, list):
        return cast(T, [part for part in map(pruned, value) if part is not None]) or None
    if isinstance(value, dict):
        return cast(T, {key: kept for key, part in value.items() if (kept := pruned(part)) is not None}) or None
    return value
