import csv
import io
import json

import pytest
from typer.testing import CliRunner

from emodels_pipeline.apps.cli import build_app
from emodels_pipeline.errors import UsageError
from tests.store.stores import add, row

NAMES = "SELECT value FROM fields WHERE field = 'name'"


def run(*arguments):
    return CliRunner().invoke(build_app(), arguments, catch_exceptions=False).stdout


@pytest.mark.parametrize("view", ["records", "fields", "splits", "items"])
def test_every_view_exists_in_an_empty_store(view):
    assert run("query", f"SELECT count(url) AS n FROM {view}", "--format", "CSV").split() == ["n", "0"]


def test_json_lines_keep_their_types():
    add("one", [row("https://a.test/")])
    line = run(
        "query",
        "SELECT labels, sum(status) AS n, DATE '2026-03-01' AS day FROM records GROUP BY ALL",
        "--format",
        "jsonl",
    )
    assert json.loads(line) == {"labels": {"name": "Mug", "price": "4.50"}, "n": 200, "day": "2026-03-01"}


def test_a_pages_text_stays_text_in_every_format():
    name = '=HYPERLINK("x") [red]\x1b[2J\x9b'
    add("one", [row("https://a.test/", name=name)])
    assert '=HYPERLINK("x") [red]\\x1b[2J\\x9b' in run("query", NAMES)
    assert list(csv.reader(io.StringIO(run("query", NAMES, "--format", "csv")))) == [["value"], [f"'{name}"]]
    line = run("query", NAMES, "--format", "jsonl")
    assert line.strip().isprintable()
    assert json.loads(line) == {"value": name}


def test_a_result_can_be_copied_to_a_file(tmp_path):
    add("one", [row("https://a.test/")])
    run("query", f"COPY ({NAMES}) TO 'names.csv'")
    assert (tmp_path / "names.csv").read_text().split() == ["value", "Mug"]


@pytest.mark.parametrize(
    ("sql", "message"), [("FROM record", "The views are records"), ("SELEC", "."), (" ", "no query")]
)
def test_a_wrong_query_is_wrong_usage(sql, message):
    with pytest.raises(UsageError, match=message):
        run("query", sql)


def test_forget_says_how_to_undo_it():
    add("one", [row("https://a.test/")])
    assert "emodels forget one --undo" in run("forget", "one")
    assert run("query", NAMES, "--format", "jsonl") == ""
    assert run("forget", "one", "--undo") == "Restored 1 record of one.\n"
