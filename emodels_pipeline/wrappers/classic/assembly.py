"""Scanning a page for values one at a time, and building lists and records from them."""

from collections.abc import Callable, Iterable
from typing import Any, cast

from emodels_pipeline.document import Document
from emodels_pipeline.document.nested import Address, pruned
from emodels_pipeline.wrappers.classic.source import hit_at
from emodels_pipeline.wrappers.contract import Found, T
from emodels_pipeline.wrappers.shapes import Column, Shape

NO_LIST = -1


def forward_search(find: Callable[[T, int], int | None], missing: int) -> Callable[[T, int], int]:
    """Adapt a search for a scan that only moves forwards, so that no stretch is searched twice."""
    upcoming: dict[T, int] = {}

    def search(wanted: T, start: int) -> int:
        if upcoming.get(wanted, -1) < start:
            found = find(wanted, start)
            upcoming[wanted] = missing if found is None or found < 0 else found
        return upcoming[wanted]

    return search


def opened_list(previous: Address | None, address: Address) -> int:
    """Return the depth of the outermost list that gains an element from one value to the next, or `NO_LIST`."""
    for depth, key in enumerate(address):
        if previous is None or previous[depth : depth + 1] != (key,):
            if isinstance(key, int):
                return depth
            if previous is not None:
                break
    return NO_LIST


def assemble(document: Document, values: Iterable[tuple[Column, int, int, int]], shape: Shape) -> Found:
    """Build a field from values, each a column, the depth of the list that it opens, and a slice of the source."""
    root: dict[str, Any] = {}
    for column, opens, start, end in values:
        holder: Any = root
        key: Any = ""
        for depth, name in enumerate(column):
            is_list = shape.at(column[:depth]).is_list
            if (holder.get(key) if isinstance(holder, dict) else holder[key]) is None:
                holder[key] = [] if is_list else {}
            holder, key = holder[key], -1 if is_list else name
            if is_list and (not holder or depth in (opens, len(column) - 1)):
                holder.append(None)
        if isinstance(holder, list) or key not in holder:
            holder[key] = hit_at(document, start, end, shape.at(column))
    return pruned(cast(Found, root.get("")))


def check_columns(columns: Iterable[Column], known: Iterable[Column]) -> None:
    if not set(columns) <= set(known):
        raise ValueError("a rule's column is not in the shape")
