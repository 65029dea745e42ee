"""A wrapper's file is moved forward in memory, as it is read: it may be the user's own, or part of an export."""

from typing import Any


def upgraded_wrapper(data: dict[str, Any]) -> dict[str, Any]:
    """Return a wrapper's JSON in the newest version."""
    if data["version"] == 1:
        # Version 2 only added kinds of rules.
        data = data | {"version": 2}
    return data
