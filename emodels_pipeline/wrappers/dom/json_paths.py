"""Paths into the data in a page's scripts, as wrapper files spell them.

A path starts at `script[NAME]`, or at `@` for the row of a list. Its steps are `.key` or `["key"]`, an index `[0]`,
`[*]` for every part, `[?"key"="text"]` for the parts that have that member, and `..key` for a key at any depth.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import chain, islice
from typing import NamedTuple, TypeAlias

from emodels_pipeline.document import Document
from emodels_pipeline.document.javascript import Tree
from emodels_pipeline.document.scripts import MAX_NODES, Script, Steps, children, leaf_text, scripts, walk

ROW = "@"
EVERY = "[*]"

_MAX_LENGTH = 2000
_STRING = r'"(?:[^"\\]|\\.)*+"'
_START = re.compile(r"@|script\[([^\[\]]+)\]")
_STEP = re.compile(
    rf"\.\.(?P<search>[\w-]+)|\.(?P<key>[\w-]+)|\[(?P<literal>\d{{1,9}}|{_STRING})\]|\[\*\]"
    rf"|\[\?(?P<member>{_STRING})=(?P<text>{_STRING})\]"
)

_JsonStep: TypeAlias = Callable[["JsonPart"], Iterator["JsonPart"]]


class JsonPart(NamedTuple):
    """A part of a script's tree, and the way to it."""

    script: Script
    steps: Steps
    tree: Tree

    @property
    def path(self) -> str:
        return self.script.path(self.steps)

    def holds(self, other: "JsonPart") -> bool:
        return other.script[:2] == self.script[:2] and other.steps[: len(self.steps)] == self.steps

    def line(self) -> list["JsonPart"]:
        """Return the parts on the way to this one, from the script's root on."""
        line = [JsonPart(self.script, (), self.script.tree)]
        for step in self.steps:
            line += filter(None, [line[-1].child(step)])
        return line

    def child(self, step: str | int) -> "JsonPart | None":
        if isinstance(self.tree, dict) and isinstance(step, str) and step in self.tree:
            return JsonPart(self.script, (*self.steps, step), self.tree[step])
        if isinstance(self.tree, list) and isinstance(step, int) and step < len(self.tree):
            return JsonPart(self.script, (*self.steps, step), self.tree[step])
        return None


def _children(part: JsonPart) -> Iterator[JsonPart]:
    return (JsonPart(part.script, (*part.steps, step), tree) for step, tree in children(part.tree))


def _child(key: str | int, part: JsonPart) -> Iterator[JsonPart]:
    return filter(None, [part.child(key)])


def _search(key: str, part: JsonPart) -> Iterator[JsonPart]:
    below = walk([part.script._replace(tree=part.tree)])
    return (JsonPart(part.script, part.steps + steps, tree) for _, steps, tree in below if steps[-1:] == (key,))


def _having(key: str, text: str, part: JsonPart) -> Iterator[JsonPart]:
    return (child for child in _children(part) if (member := child.child(key)) and leaf_text(member.tree) == text)


def filter_step(key: str, text: str) -> str:
    return f"[?{json.dumps(key, ensure_ascii=False)}={json.dumps(text, ensure_ascii=False)}]"


@lru_cache(maxsize=4096)
def compile_path(path: str) -> tuple[str | None, list[_JsonStep]]:
    """Return the name of a path's script and its steps. Raises ValueError if it is malformed or could run for long."""
    start = _START.match(path)
    if not start or len(path) > _MAX_LENGTH:
        raise ValueError(f"a JSON path starts with script[NAME] or @, and may have {_MAX_LENGTH:,} characters")
    steps: list[_JsonStep] = []
    position = start.end()
    while position < len(path):
        if not (match := _STEP.match(path, position)):
            raise ValueError(f"the JSON path has no valid step at {path[position : position + 20]!r}")
        if steps and match["search"]:
            raise ValueError("only the first step of a JSON path may search with ..")
        steps.append(_step(match))
        position = match.end()
    return start[1], steps


def _step(match: re.Match[str]) -> _JsonStep:
    if match["search"]:
        return partial(_search, match["search"])
    if match["member"]:
        return partial(_having, json.loads(match["member"]), json.loads(match["text"]))
    if match["key"] or match["literal"]:
        return partial(_child, match["key"] or json.loads(match["literal"]))
    return _children


def follow(document: Document, path: str, row: JsonPart | None) -> list[JsonPart]:
    """Return the parts that a path leads to, in every script of its name or in a row."""
    name, steps = compile_path(path)
    parts = document.derived(_roots, name) if name else list(filter(None, [row]))
    for step in steps:
        parts = list(islice(chain.from_iterable(map(step, parts)), MAX_NODES))
    return parts


def _roots(document: Document, name: str) -> list[JsonPart]:
    return [JsonPart(script, (), script.tree) for script in scripts(document, name)]
