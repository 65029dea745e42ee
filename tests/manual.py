"""The manual, read as data: its examples, tables and links, and the command line that it describes.

A block marked `sh` or `python` is run. The commands in any other block are only parsed.
"""

import re
import shlex
from functools import cache
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

import typer
from typer.testing import CliRunner

from emodels_pipeline.apps.cli import build_app
from emodels_pipeline.autoextract.__main__ import command as client_command
from tests.package import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
CLIENT = "python -m emodels_pipeline.autoextract"
OPTION = re.compile(r"(?<![\w-])--?[a-zA-Z][\w-]*")

_FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
_INDENTED = re.compile(r"(?<=\n\n)(?: {4}.*\n)+")
_COMMAND_LINE = re.compile(rf"^(?:\w+=\S+ )*(?:\S*/)?((?:emodels|{CLIENT}) .*)", re.MULTILINE)


class Example(NamedTuple):
    page: Path
    line: int
    language: str
    code: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    def command_lines(self):
        return _COMMAND_LINE.findall(self.code.replace("\\\n", ""))


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    """Return a page with blank lines in place of its fenced blocks."""
    return _FENCED.sub(lambda block: "\n" * block[0].count("\n"), text_of(page))


def examples(*languages, pages=PAGES):
    """Return the blocks in these languages. An indented block counts as `console`."""
    found = []
    for page in pages:
        blocks = [(block, block[2], block[3]) for block in _FENCED.finditer(text_of(page))]
        blocks += [(block, "console", block[0]) for block in _INDENTED.finditer(prose(page))]
        for block, language, code in blocks:
            if language in languages:
                found.append(Example(page, block.string.count("\n", 0, block.start()) + 1, language, dedent(code)))
    return sorted(found)


def table_rows(page, *header):
    """Yield the cells of each row of the tables that start with these columns."""
    for table in re.findall(r"(?:^\|.*\n)+", prose(page), re.MULTILINE):
        first, _, *rows = ([cell.strip() for cell in re.split(r"(?<!\\)\|", row)[1:-1]] for row in table.splitlines())
        if tuple(first[: len(header)]) == header:
            yield from rows


def code_spans(text):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", text)]


def links(page):
    return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"``.+?``|`[^`]+`", "", prose(page)))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@cache
def _programs():
    client = typer.Typer(add_completion=False, rich_markup_mode=None)
    client.command()(client_command)
    return {"emodels": build_app(), CLIENT: client}


@cache
def commands():
    """Map each command and group, by its full name, to its parser."""

    def walk(name, parser):
        yield name, parser
        for word, child in getattr(parser, "commands", {}).items():
            yield from walk(f"{name} {word}", child)

    return dict(pair for name, app in _programs().items() for pair in walk(name, typer.main.get_command(app)))


def is_group(name):
    return hasattr(commands()[name], "commands")


def command_in(line):
    """Return the name of the command or group that a line starts with, and the rest of the line."""
    name = max((name for name in commands() if f"{line} ".startswith(f"{name} ")), key=len)
    return name, line.removeprefix(name).strip()


def invoke(name, *arguments):
    program = CLIENT if name == CLIENT else "emodels"
    return CliRunner().invoke(_programs()[program], [*name.removeprefix(program).split(), *arguments])


@cache
def options_of(name):
    """Return the options that `--help` lists for a command and its group. Some commands leave theirs to argparse."""
    listed = re.findall(r"^  (-\S+(?: \S+)*)", invoke(name, "--help").output, re.MULTILINE)
    group = name.rpartition(" ")[0]
    inherited = options_of(group) if group != "emodels" and group in commands() else set()
    return set(OPTION.findall(" ".join(listed))) - {"-h", "--help"} | inherited


def words_of(line):
    """Split a shell line, up to a comment, a pipe or a redirection."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words = [*lexer, ";"]
    return words[: next(index for index, word in enumerate(words) if word in {";", "|", "&&", "&", ">"})]
