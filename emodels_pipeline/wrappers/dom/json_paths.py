"""Paths into the data in a page's scripts, as wrapper files spell them.

A path starts at `script[NAME]`, or at `@` for the row of a list. Its steps are `.key` or `["key"]`, an index `[0]`,
`[*]` for every part, `[?"key"="text"]` for the parts that have that member, and `..key` for a key at any depth.
"""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Literal, NamedTuple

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


class Part(NamedTuple):
    """A part of a script's tree, and the way to it."""

    script: Script
    steps: Steps
    tree: Tree

    @property
    def path(self) -> str:
        return self.script.path(self.steps)

    def holds(self, other: "Part") -> bool:
        return other.script[:2] == self.script[:2] and other.steps[: len(self.steps)] == self.steps

    def line(self) -> list["Part"]:
        """Return the parts on the way to this one, from the script's root on."""
        line = [Part(self.script, (), self.script.tree)]
        for step in self.steps:
            line += filter(None, [line[-1].child(step)])
        return line

    def child(self, step: str | int) -> "Part | None":
        if isinstance(self.tree, dict) and isinstance(step, str) and step in self.tree:
            return Part(self.script, (*self.steps, step), self.tree[step])
        if isinstance(self.tree, list) and isinstance(step, int) and step < len(self.tree):
            return Part(self.script, (*self.steps, step), self.tree[step])
        return None


class _Step(NamedTuple):
    kind: Literal["child", "every", "filter", "search"]
    key: str | int = ""
    text: str = ""

    def take(self, part: Part) -> Iterable[Part]:
        if self.kind == "child":
            return filter(None, [part.child(self.key)])
        if self.kind == "search":
            below = walk([part.script._replace(tree=part.tree)])
            return (
                Part(part.script, part.steps + steps, tree) for _, steps, tree in below if steps[-1:] == (self.key,)
            )
        parts = (Part(part.script, (*part.steps, step), tree) for step, tree in children(part.tree))
        return parts if self.kind == "every" else filter(self._has_member, parts)

    def _has_member(self, part: Part) -> bool:
        member = part.child(self.key)
        return member is not None and leaf_text(member.tree) == self.text


class _Path(NamedTuple):
    name: str | None
    steps: tuple[_Step, ...]


def filter_step(key: str, text: str) -> str:
    return f"[?{json.dumps(key, ensure_ascii=False)}={json.dumps(text, ensure_ascii=False)}]"


@lru_cache(maxsize=4096)
def compile_path(path: str) -> _Path:
    """Read a path, or raise ValueError if it is malformed or could run for very long."""
    start = _START.match(path)
    if not start or len(path) > _MAX_LENGTH:
        raise ValueError(f"a JSON path starts with script[NAME] or @, and may have {_MAX_LENGTH:,} characters")
    steps, position = [], start.end()
    while position < len(path):
        if not (match := _STEP.match(path, position)):
            raise ValueError(f"the JSON path has no valid step at {path[position : position + 20]!r}")
        steps.append(_step(match))
        position = match.end()
    if any(step.kind == "search" for step in steps[1:]):
        raise ValueError("only the first step of a JSON path may search with ..")
    return _Path(start[1], tuple(steps))


def _step(match: re.Match[str]) -> _Step:
    if match["search"]:
        return _Step("search", match["search"])
    if match["member"]:
        return _Step("filter", json.loads(match["member"]), json.loads(match["text"]))
    if match["key"] or match["literal"]:
        return _Step("child", match["key"] or json.loads(match["literal"]))
    return _Step("every")


def follow(document: Document, path: str, row: Part | None) -> list[Part]:
    """Return the parts that a path leads to, in every script of its name or in a row."""
    name, steps = compile_path(path)
    parts = document.derived(_roots, name) if name else list(filter(None, [row]))
    for step in steps:
        parts = list(islice(_taken(step, parts), MAX_NODES))
    return parts


def _taken(step: _Step, parts: list[Part]) -> Iterator[Part]:
    for part in parts:
        yield from step.take(part)


def _roots(document: Document, name: str) -> list[Part]:
    return [Part(script, (), script.tree) for script in scripts(document, name)]
