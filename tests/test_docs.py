"""The manual's examples run, and what it lists is what the product has."""

import ast
import importlib
import inspect
import json
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from emodels_pipeline.apps.server.limits import Limits
from emodels_pipeline.config.settings import SETTINGS_FILE, load_settings
from emodels_pipeline.document.attributes import MAX_ATTRIBUTES
from emodels_pipeline.document.document import MAX_PAGE_BYTES
from emodels_pipeline.document.tree import MAX_DEPTH
from emodels_pipeline.models.features.tokens import load_tokens
from emodels_pipeline.models.sampling import PAGES_PER_SITE
from emodels_pipeline.models.storage import DEFAULT_ENCODER
from emodels_pipeline.models.training import MAX_VALIDATION_PAGES, MIN_PAGES
from emodels_pipeline.sources import fetch, http_client, lines
from emodels_pipeline.topics.text import MAX_TEXT_LENGTH
from emodels_pipeline.wrappers.learning import MAX_PAGES
from emodels_pipeline.wrappers.wrapper import MAX_FILE_BYTES
from tests import manual
from tests.manual import DOCS, OPTION, PAGES, examples
from tests.offline import heard, offline_environment
from tests.package import ROOT, package_files

SHELL = examples("sh", "console", "text", "")
COMMAND_ROWS = {
    manual.command_in(row[0].strip("`"))[0]: row for row in manual.table_rows(DOCS / "commands.md", "Command")
}
PUBLIC = {
    re.sub(r"^\.", "emodels_pipeline.", module.strip("`")): set(manual.code_spans(names))
    for module, names, _ in manual.table_rows(DOCS / "api.md", "Module")
}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

# One process for all the commands, and a ranker with no reader, keep it quick.
FOLLOW_TUTORIAL = """
import json, os, pathlib, subprocess, sys
from emodels_pipeline.apps.cli import build_app

status = 0
for program, *words in json.loads(sys.argv[1]):
    if program == "cd":
        os.chdir(*words)
        settings = pathlib.Path("emodels.toml")
        settings.write_text(settings.read_text().replace("item_classes", "reader_steps = 0\\nitem_classes"))
    elif program == "perl":
        subprocess.run([program, *words[:-1], *pathlib.Path().glob(words[-1])], check=True)
        status = 3  # It breaks the spider.
    else:
        assert (build_app()(words, standalone_mode=False) or 0) == status, words
        status = 0
"""


@pytest.mark.parametrize("example", examples("python"), ids=str)
def test_a_python_example_runs_on_public_names(example):
    tree = ast.increment_lineno(ast.parse(example.code), example.line)
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("emodels_pipeline"):
            assert {alias.name for alias in node.names} <= PUBLIC[node.module]
    exec(compile(tree, example.page, "exec"), {"__name__": __name__})


@pytest.mark.parametrize("example", examples("toml"), ids=str)
def test_a_settings_example_loads(example):
    Path(SETTINGS_FILE).write_text(example.code, encoding="utf-8")
    assert load_settings().model_fields_set


@pytest.mark.parametrize("example", examples("json"), ids=str)
def test_a_json_example_is_json_or_json_lines(example):
    assert all(map(json.loads, re.split(r"(?<=})\n(?={)", example.code)))


@pytest.mark.parametrize("example", [shell for shell in SHELL if shell.code.startswith(("echo ", "cat >"))], ids=str)
def test_a_shell_example_that_makes_its_own_input_runs(example):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-ec", example.code], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout


@pytest.mark.parametrize("example", [shell for shell in SHELL if shell.command_lines()], ids=str)
def test_a_shell_example_parses(example):
    for line in example.command_lines():
        name, rest = manual.command_in(line)
        assert not manual.is_group(name), line
        words = manual.words_of(rest)
        assert set(filter(OPTION.fullmatch, words)) <= manual.options_of(name), line
        manual.commands()[name].make_context(name, words)


def test_the_tutorial_runs_and_reaches_for_no_other_machine(tmp_path):
    steps = [line for shell in examples("sh", pages=[DOCS / "tutorial.md"]) for line in shell.code.splitlines()]
    load_tokens(DEFAULT_ENCODER)  # The one download that it needs.
    environment = offline_environment(log := tmp_path / "connections.log")
    command = [sys.executable, "-c", FOLLOW_TUTORIAL, json.dumps(list(map(manual.words_of, steps)))]
    subprocess.run(command, env=environment, check=True)

    items = [json.loads(line)["item"] for line in Path("shops/items.jsonl").read_text().splitlines()]
    assert any(item["name"] and item["price"] for item in items)
    processes, refusals = heard(log)
    assert refusals == []
    assert processes > 1, "the spider's process is watched too"


@each_page
def test_the_prose_names_only_real_commands_and_options(page):
    for span in manual.code_spans(manual.prose(page)):
        if span.startswith("emodels "):
            name, rest = manual.command_in(span)
            assert not (manual.is_group(name) and re.match("[a-z]", rest)), span
            assert set(OPTION.findall(rest)) - {"--help"} <= manual.options_of(name), span


@each_page
def test_links_resolve(page):
    def resolves(link):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in manual.anchors(target))

    assert [link for link in manual.links(page) if "://" not in link and not resolves(link)] == []


def test_the_readme_links_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in manual.links(ROOT / "README.md")}
    assert set(DOCS.glob("*.md")) - linked == set()


def test_every_command_is_listed():
    assert COMMAND_ROWS.keys() == {name for name in manual.commands() if not manual.is_group(name)}


@pytest.mark.parametrize("name", COMMAND_ROWS)
def test_a_command_has_the_listed_options_and_exit_statuses(name):
    usage, _, options, statuses = COMMAND_ROWS[name]
    assert set(OPTION.findall(f"{usage.replace(name, '')} {options}")) == manual.options_of(name)
    assert (manual.invoke(name, "--help").exit_code, manual.invoke(name, "--no-such-option").exit_code) == (0, 2)
    source = inspect.getsource(inspect.getmodule(manual.commands()[name].callback))
    assert statuses == ("0, 1, 2, 3" if "Exit(3" in source else "0, 1, 2")


def test_the_public_api_is_what_is_listed():
    names = (
        name for name, path in package_files().items() if name.endswith(".py") and b"\n__all__" in path.read_bytes()
    )
    modules = [importlib.import_module(re.sub(r"(/__init__)?\.py$", "", name).replace("/", ".")) for name in names]
    assert {module.__name__: set(module.__all__) for module in modules} == PUBLIC
    assert [name for module in modules for name in module.__all__ if not hasattr(module, name)] == []


@pytest.mark.parametrize(
    ("what", "numbers"),
    [
        ("A page, after unpacking", [MAX_PAGE_BYTES]),
        ("Nesting of tags", [MAX_DEPTH]),
        ("Attributes of one tag", [MAX_ATTRIBUTES]),
        ("A line of a text file", [lines.MAX_LINE_LENGTH]),
        ("Unpacking of a gzipped", [lines.MAX_EXPANSION]),
        ("A download", [http_client.MAX_REDIRECTS, fetch.REQUESTS_PER_HOST]),
        ("Training needs", [MIN_PAGES]),
        ("Training reads", [PAGES_PER_SITE, MAX_VALIDATION_PAGES]),
        ("Example pages used", [MAX_PAGES]),
        ("A wrapper file", [MAX_FILE_BYTES / 1e6]),
        ("A request", [Limits.request_bytes / 2**20, Limits.request_seconds]),
        ("All open requests", [Limits.held_bytes / 2**20]),
        ("Time", [Limits.extraction_seconds, Limits.query_seconds]),
        ("The queue", [Limits.queued_queries]),
        ("A page with more than", [MAX_TEXT_LENGTH]),
    ],
)
def test_a_stated_limit_is_the_real_one(what, numbers):
    line = re.search(rf"^[|-] {what}.*", manual.prose(DOCS / "limits.md"), re.MULTILINE)[0]
    assert set(numbers) <= set(map(int, re.findall(r"\d+", line.replace(",", ""))))
