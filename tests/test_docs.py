"""The manual's examples run, and what it lists is what the product has."""

import ast
import asyncio
import importlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from emodels_pipeline.apps.server.service import Limits
from emodels_pipeline.config.settings import SETTINGS_FILE, load_settings
from emodels_pipeline.document.attributes import MAX_ATTRIBUTES
from emodels_pipeline.document.document import MAX_PAGE_BYTES
from emodels_pipeline.document.tree import MAX_DEPTH
from emodels_pipeline.models.features.tokens import load_tokens
from emodels_pipeline.models.sampling import PAGES_PER_SITE
from emodels_pipeline.models.storage import DEFAULT_ENCODER
from emodels_pipeline.models.training import MAX_VALIDATION_PAGES, MIN_PAGES
from emodels_pipeline.sources import fetch, files, messages
from emodels_pipeline.spiders.demo import NEW_SHOP
from emodels_pipeline.topics.text import MAX_TEXT_LENGTH
from emodels_pipeline.wrappers.learning import MAX_PAGES
from emodels_pipeline.wrappers.wrapper import MAX_FILE_BYTES
from tests import manual
from tests.manual import DOCS, OPTION, PAGES, examples
from tests.mockserver import MockServer
from tests.offline import heard, offline_environment
from tests.package import ROOT, package_files

# The tutorial's and the other pages' `sh` blocks are run, so only the rest need parsing.
SHELL = [*examples("console", "text", ""), *examples("sh", pages=[ROOT / "README.md"])]
# The second goes on in the project that the first makes.
TUTORIAL = [DOCS / "tutorial.md", DOCS / "repair.md"]
GUIDES = sorted(set(DOCS.glob("*.md")) - {DOCS / "architecture.md", DOCS / "figures.md"})
COMMAND_ROWS = {
    manual.command_in(row[0].strip("`"))[0]: row for row in manual.table_rows(DOCS / "commands.md", "Command")
}
PUBLIC = {
    re.sub(r"^\.", "emodels_pipeline.", module.strip("`")): set(manual.code_spans(names))
    for module, names in manual.table_rows(DOCS / "api.md", "Module")
}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

# One process for all the commands, and a ranker with no tagger, keep it quick.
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


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.name)
def test_a_page_starts_with_an_example_that_is_tested(page):
    first = examples("sh", "python", "toml", "json", "ini", "console", "text", "", pages=[page])[0]
    assert first.language in {"sh", "python", "toml"} or "mcpServers" in first.code


@pytest.fixture
def commands_on_path(monkeypatch):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.mark.usefixtures("commands_on_path")
@pytest.mark.parametrize("example", examples("sh", pages=set(GUIDES) - set(TUTORIAL)), ids=str)
def test_a_shell_example_runs(example):
    with MockServer(NEW_SHOP.files(6)) as shop, Path("output.log").open("w") as log:
        script = example.code.replace("8000", str(free_port()))
        script = re.sub(r"(?<= )https://shop\.example/(?=\s)", shop.url(), script)
        shell = subprocess.Popen(["bash", "-ec", script], stdout=log, stderr=log, start_new_session=True)
        try:
            status = shell.wait()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGTERM)  # An example may leave a server running.
    output = Path("output.log").read_text()
    assert status == 0, output
    assert output
    assert '"error"' not in output


@pytest.mark.usefixtures("commands_on_path")
def test_an_agents_configuration_offers_the_listed_tools():
    page = DOCS / "agents.md"
    server = json.loads(examples("json", pages=[page])[0].code)["mcpServers"]["emodels"]

    async def offered():
        async with Client(StdioServerParameters(**server, env=dict(os.environ))) as client:
            return {tool.name for tool in (await client.list_tools()).tools}

    listed = {name for names, _ in manual.table_rows(page, "Tool") for name in manual.code_spans(names)}
    assert asyncio.run(offered()) == listed


@pytest.mark.parametrize("example", [shell for shell in SHELL if shell.command_lines()], ids=str)
def test_a_shell_example_parses(example):
    for line in example.command_lines():
        name, rest = manual.command_in(line)
        assert not manual.is_group(name), line
        words = manual.words_of(rest)
        assert set(filter(OPTION.fullmatch, words)) <= manual.options_of(name), line
        manual.commands()[name].make_context(name, words)


def test_the_tutorial_runs_and_reaches_for_no_other_machine(tmp_path):
    steps = [line for page in TUTORIAL for shell in examples("sh", pages=[page]) for line in shell.code.splitlines()]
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
def test_a_command_has_the_listed_options(name):
    _, description = COMMAND_ROWS[name]
    assert set(OPTION.findall(" ".join(manual.code_spans(description)))) == manual.options_of(name)
    assert (manual.invoke(name, "--help").exit_code, manual.invoke(name, "--no-such-option").exit_code) == (0, 2)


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
        ("A line of a text file", [files.MAX_LINE_LENGTH]),
        ("Unpacking of a gzipped", [files.MAX_EXPANSION]),
        ("A download", [messages.MAX_REDIRECTS, fetch.REQUESTS_PER_HOST]),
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
    line = re.search(rf"^- {what}.*", manual.prose(DOCS / "limits.md"), re.MULTILINE)[0]
    assert set(numbers) <= set(map(int, re.findall(r"\d+", line.replace(",", ""))))
