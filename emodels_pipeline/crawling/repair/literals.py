"""The string literals in a Scrapy project's source: which of them a selector came from, and rewriting them."""

import ast
import difflib
import re
import sys
import tokenize
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from io import StringIO
from pathlib import Path
from types import ModuleType
from typing import NamedTuple, TypeAlias

_OPENING = re.compile(r"([rRuU]?)('''|\"\"\"|'|\")")


class SourceLine(NamedTuple):
    """Some lines of a file that a call was running."""

    path: Path
    first: int
    last: int


class StringLiteral(NamedTuple):
    """`start` and `end` are offsets in the file's text, and `scope` has the lines of the enclosing definition."""

    path: Path
    line: int
    start: int
    end: int
    value: str
    scope: range


Edits: TypeAlias = Mapping[StringLiteral, str]


def is_project_file(path: Path, project: Path) -> bool:
    return path.suffix == ".py" and path.is_relative_to(project) and "site-packages" not in path.parts


def project_modules(project: Path) -> dict[str, ModuleType]:
    """Return the modules that were imported from the project, which may hold this package too."""
    modules = {name: module for name, module in sys.modules.items() if not name.startswith("emodels_pipeline")}
    files = {
        name: Path(vars(module).get("__file__") or "")
        for name, module in modules.items()
        if hasattr(module, "__dict__")
    }
    return {
        name: modules[name] for name, path in files.items() if is_project_file(path, project) and name != "__main__"
    }


def read_source(path: Path) -> str:
    """Line ends stay as they are."""
    return path.read_bytes().decode(_encoding(path))


def write_source(path: Path, text: str) -> None:
    path.write_bytes(text.encode(_encoding(path)))


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        return tokenize.detect_encoding(file.readline)[0]


@cache
def _literals(path: Path, text: str) -> list[StringLiteral]:
    lines = StringIO(text, newline="").readlines()

    def offset(line: int, column: int) -> int:
        return sum(map(len, lines[: line - 1])) + len(lines[line - 1].encode()[:column].decode())

    def walk(node: ast.AST, scope: range) -> Iterator[StringLiteral]:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            scope = range(node.lineno, (node.end_lineno or 0) + 1)
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            start, end = offset(node.lineno, node.col_offset), offset(node.end_lineno or 0, node.end_col_offset or 0)
            yield StringLiteral(path, node.lineno, start, end, node.value, scope)
        # The parts of an f-string have no quotes of their own.
        for child in () if isinstance(node, ast.JoinedStr) else ast.iter_child_nodes(node):
            yield from walk(child, scope)

    return list(walk(ast.parse(text), range(len(lines) + 1)))


class ProjectSource:
    def __init__(self, project: Path) -> None:
        self.project = project
        paths = sorted(Path(str(module.__file__)) for module in project_modules(project).values())
        self.texts = {path: read_source(path) for path in paths}
        self.literals = [
            literal for path, text in self.texts.items() for literal in _literals(path, text) if literal.value
        ]

    def origins(self, text: str, stack: Sequence[SourceLine]) -> list[StringLiteral]:
        """Return the nearest literals that have a text, or else the one that it was likeliest built from."""

        def distance(literal: StringLiteral) -> tuple[bool, ...]:
            near = [call for call in stack if call.path == literal.path]
            in_call = any(call.first <= literal.line <= call.last for call in near)
            return not in_call, not any(call.first in literal.scope for call in near), not near

        if whole := [literal for literal in self.literals if literal.value == text]:
            nearest = min(map(distance, whole))
            return [literal for literal in whole if distance(literal) == nearest]
        parts = [literal for literal in self.literals if _is_part(literal.value, text)]
        return sorted(parts, key=lambda literal: (-len(literal.value), distance(literal)))[:1]

    def edited(self, edits: Edits) -> dict[Path, str]:
        """Return the new text of each file that the edits change."""
        texts: dict[Path, str] = {}
        for literal in sorted(edits, key=lambda literal: literal.start, reverse=True):
            text = texts.get(literal.path, self.texts[literal.path])
            quoted = _quoted(edits[literal], text[literal.start : literal.end])
            texts[literal.path] = text[: literal.start] + quoted + text[literal.end :]
        return texts

    def diff(self, texts: Mapping[Path, str]) -> str:
        lines: list[str] = []
        for path, text in sorted(texts.items()):
            name = path.relative_to(self.project).as_posix()
            before, after = (StringIO(version, newline="").readlines() for version in (self.texts[path], text))
            lines += difflib.unified_diff(before, after, f"a/{name}", f"b/{name}")
        return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def _is_part(part: str, selector: str) -> bool:
    """Tell whether a text is some whole steps of a selector, as `.price` is of `main .price::text`."""
    before, found, after = selector.partition(part)
    return bool(found) and before[-1:] in " /(" and after[:1] in " /):" and not part.startswith((":", "/text"))


def _quoted(value: str, like: str) -> str:
    """Write a string with the prefix and, where they fit, the quotes of the literal that it replaces."""
    prefix, quote = opening.groups() if (opening := _OPENING.match(like)) else ("", '"')
    quote = quote if quote not in value else "'" if quote == '"' else '"'
    is_plain = quote not in value and value.isprintable() and not value.endswith(("\\", quote[0]))
    return (
        f"{prefix}{quote}{value}{quote}" if is_plain and (prefix.lower() == "r" or "\\" not in value) else repr(value)
    )
