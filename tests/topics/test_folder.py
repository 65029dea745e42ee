import json

import pytest

from emodels_pipeline.document import Page
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.topics import ScoredPage
from emodels_pipeline.topics.folder import save_texts


def pages(*names):
    return [ScoredPage(Page(f"http://a.example/{name}", b""), name, 0.5) for name in names]


def contents(folder):
    index = [json.loads(line) for line in (folder / "index.jsonl").read_text().splitlines()]
    assert all(entry["url"].endswith((folder / entry["file"]).read_text()) for entry in index)
    return {entry["file"]: (folder / entry["file"]).read_text() for entry in index}


def test_a_second_run_adds_to_the_first_and_doubles_nothing(tmp_path):
    list(save_texts(pages("a", "b"), tmp_path))
    list(save_texts(pages("c", "b"), tmp_path))
    assert contents(tmp_path) == {"0.txt": "a", "1.txt": "b", "2.txt": "c"}


def test_a_file_that_the_index_lacks_is_kept(tmp_path):
    (tmp_path / "0.txt").write_text("mine")
    list(save_texts(pages("a"), tmp_path))
    assert (contents(tmp_path), (tmp_path / "0.txt").read_text()) == ({"1.txt": "a"}, "mine")


def test_two_runs_cannot_share_a_folder(tmp_path):
    first = save_texts(pages("a", "b"), tmp_path)
    next(first)
    with pytest.raises(EmodelsError, match="Another command is collecting into"):
        next(save_texts(pages("c"), tmp_path))
    list(first)
    assert contents(tmp_path) == {"0.txt": "a", "1.txt": "b"}


@pytest.mark.parametrize(("line", "message"), [('{"version": 2}', "has the format 2"), ("{oops", "is damaged")])
def test_an_index_that_cannot_be_read_is_left_alone(tmp_path, line, message):
    (tmp_path / "index.jsonl").write_text(line)
    with pytest.raises(EmodelsError, match=message):
        list(save_texts(pages("a"), tmp_path))
    assert (tmp_path / "index.jsonl").read_text() == line
