"""A Scrapy project's source: which string literal a selector came from, and the project with others in their place."""

import ast
import difflib
import re
import sys
import tokenize
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache
from importlib.machinery import SourceFileLoader
from io import StringIO
from math import inf
from pathlib import Path
from types import CodeType, ModuleType
from typing import NamedTuple, TypeAlias
from unittest.mock import patch

_FIELD = re.compile(r"\{[^{}]*\}|%s")
_ENDING = re.compile(r"::text|::attr\(.*\)|/text\(\)")
_OPENING = re.compile(r"([rRuUfF]{0,2})('''|\"\"\"|'|\")")


class StringLiteral(NamedTuple):
    """`start` and `end` are offsets in the text of the file at `path`. An f-string's `value` has its fields."""

    path: str
    line: int
    start: int
    end: int
    value: str

    def share_of(self, selector: str) -> int:
        """Count the characters of a selector that this may have given: as all of it, some steps, or its template."""
        before, found, after = selector.partition(self.value)
        are_steps = found and before[-1:] in " /(" and after[:1] in " /):" and not found.startswith(":")
        if self.value == selector or are_steps or self._template.fullmatch(selector):
            return len(_ENDING.sub("", _FIELD.sub("", self.value)).strip()) + (self.value == selector)
        return 0

    def rewritten(self, old: str, new: str) -> str | None:
        """Return the value that makes a new selector where this one makes the old, if any does."""
        if match := self._template.fullmatch(old):
            for field, text in zip(_FIELD.findall(self.value), match.groups(), strict=True):
                if text not in new:
                    return None
                new = new.replace(text, field, 1)
            return new
        prefix, _, suffix = old.partition(self.value)
        value = new.removeprefix(prefix).removesuffix(suffix)
        return value if prefix + value + suffix == new else None

    @property
    def _template(self) -> re.Pattern[str]:
        return re.compile("(.+?)".join(map(re.escape, _FIELD.split(self.value))))


Edits: TypeAlias = dict[StringLiteral, str]


def _is_in_project(path: str) -> bool:
    """The project is in the working folder, which may hold installed packages too."""
    return path.endswith(".py") and Path(path).is_relative_to(Path.cwd()) and "site-packages" not in path


def project_modules() -> dict[str, ModuleType]:
    others = (name for name in list(sys.modules) if not name.startswith(("emodels_pipeline", "__main__")))
    files = {name: getattr(sys.modules[name], "__dict__", {}).get("__file__") for name in others}
    return {name: sys.modules[name] for name, path in files.items() if _is_in_project(path or "")}


def importing(texts: Mapping[str, str]) -> AbstractContextManager[object]:
    """Have the project's modules compiled anew, from `texts` or their files. Cached code may be out of date."""
    for name in project_modules():
        del sys.modules[name]
    get_code = SourceFileLoader.get_code

    def compiled(loader: SourceFileLoader, name: str) -> CodeType | None:
        if not _is_in_project(loader.path):
            return get_code(loader, name)
        return compile(texts.get(loader.path) or loader.get_data(loader.path), loader.path, "exec", dont_inherit=True)

    return patch.object(SourceFileLoader, "get_code", compiled)


def encoding_of(path: str) -> str:
    with tokenize.open(path) as file:
        return file.encoding


def read_source(path: str) -> str:
    """Line ends stay as they are."""
    return Path(path).read_bytes().decode(encoding_of(path))


class ProjectSource:
    """The files of the project's modules that have been imported."""

    def __init__(self) -> None:
        paths = sorted(str(module.__file__) for module in project_modules().values())
        self.texts = {path: read_source(path) for path in paths}
        self.literals = [literal for path, text in self.texts.items() for literal in _literals(path, text)]

    def origins(self, text: str, stack: Sequence[tuple[str, int]]) -> tuple[StringLiteral, ...]:
        """Return the literals that give most of a selector. Those near a running line come first."""

        def distance(literal: StringLiteral) -> float:
            # A call's arguments follow its line.
            return min((abs(literal.line - line - 0.1) for path, line in stack if path == literal.path), default=inf)

        shares = {literal: literal.share_of(text) for literal in self.literals if len(literal.value) < len(text) + 99}
        best = max(shares, key=shares.__getitem__, default=None)
        alike = (literal for literal, share in shares.items() if share and best and literal.value == best.value)
        return tuple(sorted(alike, key=distance))

    def edited(self, edits: Edits) -> dict[str, str]:
        """Return the new text of each file that the edits change."""
        texts: dict[str, str] = {}
        for literal in sorted(edits, reverse=True):
            text = texts.get(literal.path, self.texts[literal.path])
            written = quoted(edits[literal], text[literal.start : literal.end])
            texts[literal.path] = text[: literal.start] + written + text[literal.end :]
        return texts

    def diff(self, edits: Edits) -> str:
        lines: list[str] = []
        for path, text in sorted(self.edited(edits).items()):
            name = Path(path).relative_to(Path.cwd()).as_posix()
            lines += difflib.unified_diff(_lines(self.texts[path]), _lines(text), f"a/{name}", f"b/{name}")
        return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def _lines(text: str) -> list[str]:
    return StringIO(text, newline="").readlines()


@cache
def _literals(path: str, text: str) -> list[StringLiteral]:
    lines, nodes = _lines(text), list(ast.walk(ast.parse(text)))

    def offset(line: int, column: int) -> int:
        return sum(map(len, lines[: line - 1])) + len(lines[line - 1].encode()[:column].decode())

    # The parts of an f-string have no quotes of their own.
    parts = {part for node in nodes if isinstance(node, ast.JoinedStr) for part in [*ast.walk(node)][1:]}
    literals = []
    for node in nodes:
        if isinstance(node, ast.Constant | ast.JoinedStr) and node not in parts and (value := _value(node)):
            start, end = offset(node.lineno, node.col_offset), offset(node.end_lineno or 0, node.end_col_offset or 0)
            literals.append(StringLiteral(path, node.lineno, start, end, value))
    return literals


def _value(node: ast.expr) -> str:
    if isinstance(node, ast.Constant):
        return node.value if isinstance(node.value, str) else ""
    return "".join(map(_value, node.values)) if isinstance(node, ast.JoinedStr) else ast.unparse(node)


def quoted(value: str, like: str = "") -> str:
    """Write any text as a literal: with the prefix and, where they fit, the quotes of one that it replaces."""
    prefix, quote = opening.groups() if (opening := _OPENING.match(like)) else ("r" if "\\" in value else "", '"')
    quote = quote if quote not in value else "'" if quote == '"' else '"'
    is_plain = quote not in value and value.isprintable() and not value.endswith(("\\", quote[0]))
    needs_escapes = "\\" in value and "r" not in prefix.lower()
    return f"{prefix}{quote}{value}{quote}" if is_plain and not needs_escapes else prefix.strip("rR") + repr(value)
