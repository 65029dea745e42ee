import csv
import gzip
import json
import os
import threading

import pyarrow.parquet as pq
import pytest

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.document import Evidence, Result
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction import write_results
from emodels_pipeline.sources import read_labelled
from tests.mockserver import MockServer

FIELDS = ("name", "tags", "offers", "url", "score")
MUG = {"name": 'Café, "big"\nmug', "tags": ["a", "b"], "offers": [{"price": "4"}], "url": "/mug", "score": 0.5}
RESULTS = [
    Result("pan", {"name": None, "tags": []}),
    Result("mug", MUG, {"name": Evidence("Café", 0.9, "model", 0, 4)}),
    Result("pot", error="It timed out."),
]


@pytest.mark.parametrize("name", ["items.jsonl", "items", "new/items.jsonl.gz"])
def test_json_lines(tmp_path, name):
    write_results(RESULTS, tmp_path / name)
    with (gzip.open if name.endswith(".gz") else open)(tmp_path / name, "rb") as file:
        _, mug, pot = map(json.loads, file)
    evidence = {"name": {"text": "Café", "confidence": 0.9, "by": "model", "start": 0, "end": 4}}
    assert mug == {"url": "mug", "item": MUG, "evidence": evidence}
    assert pot == {"url": "pot", "error": "It timed out."}


def test_a_pages_text_neither_breaks_a_line_nor_drives_the_terminal(capsysbinary):
    text = "a\u2028b\x85c\x1b[2J\x9b\ud800é"
    write_results([Result("u", {"name": text})])
    (line,) = capsysbinary.readouterr().out.decode().splitlines()
    assert line.isprintable()
    assert json.loads(line)["item"]["name"] == text


def test_csv(tmp_path):
    write_results(RESULTS, tmp_path / "items.CSV", FIELDS)
    with (tmp_path / "items.CSV").open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file)) == [
            ["url", "name", "tags", "offers", "item.url", "score", "error"],
            ["pan", "", "[]", "", "", "", ""],
            ["mug", MUG["name"], '["a", "b"]', '[{"price": "4"}]', "/mug", "0.5", ""],
            ["pot", "", "", "", "", "", "It timed out."],
        ]


def test_a_formula_stays_text_and_a_csv_can_be_read_back_as_labels(tmp_path):
    item = {"name": "=1+1", "phone": "+44 20", "low": "-3.5", "tags": ["a"], "site": "@home", "none": None}
    with MockServer({"/": "<p>x</p>"}) as server:
        write_results([Result(server.url(), item)], tmp_path / "items.csv", list(item))
        assert next(read_labelled(["items.csv"], FetchSettings())).labels == item
    assert ",'=1+1,'+44 20,-3.5," in (tmp_path / "items.csv").read_text()


@pytest.mark.parametrize("name", ["items.csv", "items.tsv"])
@pytest.mark.parametrize("separator", ",;\t|")
def test_a_cell_that_any_spreadsheet_would_split_is_quoted(tmp_path, name, separator):
    cell = f"Café{separator}=1+1{separator}x"
    write_results([Result("u", {"name": cell})], tmp_path / name, ["name"])
    assert f'"{cell}"' in (tmp_path / name).read_text()


def test_a_private_output_stays_private(tmp_path):
    (path := tmp_path / "items.csv").touch(0o600)
    write_results(RESULTS, path, FIELDS)
    assert path.stat().st_mode & 0o777 == 0o600


def test_parquet_columns_have_their_values_types(tmp_path):
    write_results(RESULTS, tmp_path / "items.parquet", FIELDS)
    pan, mug, pot = pq.read_table(tmp_path / "items.parquet").to_pylist()
    assert (pan["name"], pan["tags"], pan["error"]) == (None, [], None)
    assert (mug["name"], mug["tags"], mug["item.url"], mug["score"]) == (MUG["name"], ["a", "b"], "/mug", 0.5)
    assert json.loads(mug["offers"]) == MUG["offers"]
    assert json.loads(mug["evidence"])["name"]["end"] == 4
    assert (pot["url"], pot["error"]) == ("pot", "It timed out.")


def test_parquet_of_empty_lists_or_of_nothing(tmp_path):
    write_results(RESULTS[:1], tmp_path / "pan.parquet", ["tags"])
    write_results([], tmp_path / "none.parquet", ["tags"])
    assert pq.read_table(tmp_path / "pan.parquet")["tags"].to_pylist() == [[]]
    assert pq.read_table(tmp_path / "none.parquet").column_names == ["url", "tags", "evidence", "error"]


@pytest.mark.parametrize("name", ["items.jsonl", "items.csv", "items.parquet", "items.xlsx"])
def test_a_run_that_fails_leaves_the_old_output(tmp_path, name):
    def results():
        yield from RESULTS
        raise OSError("No space left on device")

    (tmp_path / name).write_text("old")
    with pytest.raises(OSError, match="No space"):
        write_results(results(), tmp_path / name, FIELDS)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=write_results, args=(RESULTS, pipe), daemon=True).start()
    assert len(pipe.read_text().splitlines()) == 3
    assert pipe.is_fifo()


@pytest.mark.parametrize(
    ("name", "cause"), [(".", "is a folder"), ("items.xls", "Use the ending .xlsx"), ("a.sqlite.gz", "not compressed")]
)
def test_an_output_that_cannot_be_kept_is_refused(tmp_path, name, cause):
    with pytest.raises(UsageError, match=cause):
        write_results(RESULTS, tmp_path / name)
