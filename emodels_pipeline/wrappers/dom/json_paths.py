"""Paths into the data in a page's scripts, as wrapper files spell them.

A path starts at `script[NAME]`, or at `@` for the row of a list. Its steps are `.key` or `["key"]`, an index `[0]`,
`[*]` for every part, `[?"key"="text"]` for the parts that have that member, and `..key` for a key at any depth.
"""

import json
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import Any

from emodels_pipeline.document import Document
from emodels_pipeline.document.nodes import JsonPart
from emodels_pipeline.document.scripts import MAX_NODES, children, leaf_text, scripts, walk

ROW = "@"
EVERY = "[*]"

_MAX_LENGTH = 2000
_STRING = r'"(?:[^"\\]|\\.)*+"'
_START = re.compile(r"@|script\[([^\[\]]+)\]")
_STEP = re.compile(
    rf"\.\.(?P<search>[\w-]+)|\.(?P<key>[\w-]+)|\[(?P<literal>\d{{1,9}}|{_STRING})\]|\[\*\]"
    rf"|\[\?(?P<member>{_STRING})=(?P<text>{_STRING})\]"
)


@lru_cache(maxsize=4096)
def compile_path(path: str) -> tuple[str | None, list[dict[str, Any]]]:
    """Return the name of a path's script and its steps. Raises ValueError if it is malformed or could run for long."""
    start = _START.match(path)
    if not start or len(path) > _MAX_LENGTH:
        raise ValueError(f"a JSON path starts with script[NAME] or @, and may have {_MAX_LENGTH:,} characters")
    steps: list[dict[str, Any]] = []
    position = start.end()
    while position < len(path):
        if not (match := _STEP.match(path, position)):
            raise ValueError(f"the JSON path has no valid step at {path[position : position + 20]!r}")
        if steps and match["search"]:
            raise ValueError("only the first step of a JSON path may search with ..")
        parts = {name: text for name, text in match.groupdict().items() if text}
        steps.append({name: text if name in ("search", "key") else json.loads(text) for name, text in parts.items()})
        position = match.end()
    return start[1], steps


def follow(document: Document, path: str, row: JsonPart | None) -> list[JsonPart]:
    """Return the parts that a path leads to, in every script of its name or in a row."""
    name, steps = compile_path(path)
    if name:
        parts = [JsonPart(script, (), script.tree) for script in document.derived(scripts, name)]
    else:
        parts = [row] if row else []
    for step in steps:
        parts = list(islice((reached for part in parts for reached in _take(step, part)), MAX_NODES))
    return parts


def _take(step: dict[str, Any], part: JsonPart) -> Iterable[JsonPart]:
    inside = (JsonPart(part.script, (*part.steps, key), tree) for key, tree in children(part.tree))
    match step:
        case {"key": key} | {"literal": key}:
            return part.child(key)
        case {"member": key, "text": text}:
            return (child for child in inside for member in child.child(key) if leaf_text(member.tree) == text)
        case {"search": key}:
            below = walk([part.script._replace(tree=part.tree)])
            return (JsonPart(part.script, part.steps + steps, tree) for _, steps, tree in below if steps[-1:] == (key,))
    return inside
