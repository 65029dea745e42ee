"""Paths into the data in a page's scripts, as wrapper files spell them: following one, and writing those to a value.

A path starts at `script[NAME]`, or at `@` for the row of a list. Its steps are `.key` or `["key"]`, an index `[0]`,
`[*]` for every part, `[?"key"="text"]` for the parts that have that member, and `..key` for a key at any depth.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from emodels_pipeline.document import Document
from emodels_pipeline.document.nodes import JsonPart
from emodels_pipeline.document.scripts import MAX_NODES, children, leaf_text, scripts, walk, written_step
from emodels_pipeline.wrappers.shapes import quoted

ROW = "@"
EVERY = "[*]"

_MAX_LENGTH = 2000
_STRING = r'"(?:[^"\\]|\\.)*+"'
_START = re.compile(r"@|script\[([^\[\]]+)\]")
_STEP = re.compile(
    rf"\.\.(?P<search>[\w-]+)|\.(?P<key>[\w-]+)|\[(?P<literal>\d{{1,9}}|{_STRING})\]|\[\*\]"
    rf"|\[\?(?P<member>{_STRING})=(?P<text>{_STRING})\]"
)
_MAX_FILTERS = 3
_MAX_CAPTION = 40
# An id in a key, as in Apollo's `Product:123`, is another on the next page.
_ID = re.compile(r"\d{2}|[:(/]")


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
    match step:
        case {"key": key} | {"literal": key}:
            return part.children(key)
        case {"member": key, "text": text}:
            return (child for child in part.children() for one in child.children(key) if leaf_text(one.tree) == text)
        case {"search": key}:
            below = walk([part.script._replace(tree=part.tree)])
            return (JsonPart(part.script, part.steps + steps, tree) for _, steps, tree in below if steps[-1:] == (key,))
    return part.children()


def json_routes(
    leaf: JsonPart, row: JsonPart | None, is_hinted: Callable[[str], bool], *, many: bool
) -> Iterator[tuple[str, float]]:
    """Yield paths with their costs. A text `is_hinted` if it has a word of the field's name."""
    start = len(row.steps) if row else 0
    head, steps = ROW if row else f"script[{leaf.script.name}]", leaf.steps[start:]
    exact = [written_step(step) for step in steps]
    base, open_cost = 0.03 * len(steps) - 0.4 * any(map(is_hinted, exact[-2:])), 0.1 if many else 0.4
    # The steps that may be others on the next page get other forms.
    varying = [at for at, step in enumerate(steps) if isinstance(step, int) or _ID.search(step)]
    opened = dict.fromkeys(varying, EVERY)
    options = [({}, 0), (opened, open_cost * len(varying)), *(({at: EVERY}, open_cost) for at in varying[-3:])]
    for at in varying[-2:]:
        for key, text in islice(_captions(leaf, start + at), _MAX_FILTERS):
            picking, cost = {at: f"[?{quoted(key)}={quoted(text)}]"}, 0 if is_hinted(text) else 0.6
            options += (picking, cost), (opened | picking, cost + 0.4 * (len(varying) - 1))
    for changes, cost in options:
        counting = sum(0.3 if steps[at] == 0 else 0.7 for at in varying if at not in changes)
        yield head + "".join(changes.get(at, step) for at, step in enumerate(exact)), base + counting + cost
    if not row and len(steps) > 3 and exact[-2].startswith("."):
        last = EVERY if many and isinstance(steps[-1], int) else exact[-1]
        yield f"{head}.{exact[-2]}{last}", base + 1.2


def _captions(leaf: JsonPart, depth: int) -> Iterator[tuple[str, str]]:
    """Yield the other members that may pick an element on the way to a leaf, as `Color` does among properties."""
    element = leaf.lineage()[-depth - 2]
    for key, tree in children(element.tree) if element != leaf else ():
        text = leaf_text(tree)
        if isinstance(key, str) and key != leaf.steps[depth + 1] and len(text) <= _MAX_CAPTION and text[:1].isalpha():
            yield key, text
