import json
import subprocess
import sys
from pathlib import Path

import pytest
from tenacity import wait_none

from emodels_pipeline.autoextract.__main__ import main
from emodels_pipeline.autoextract.aio.retry import RetryFactory
from tests.mockserver import Reply, in_turn
from tests.server.serving import KEY, answering, closed_port, sent_urls

INPUT, OUTPUT = Path("in.txt"), Path("out.jl")


@pytest.fixture
def run(monkeypatch, site):
    """Run the command on some lines, and return its exit status."""
    monkeypatch.setattr(RetryFactory, "unreachable_wait", wait_none())
    site.routes["/"] = answering()

    def run(lines, *options, endpoint=None):
        endpoint = endpoint or site.url()
        INPUT.write_bytes(lines if isinstance(lines, bytes) else "\n".join(lines).encode())
        monkeypatch.setattr(sys, "argv", ["", str(INPUT), "-o", str(OUTPUT), "--api-endpoint", endpoint, *options])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code

    return run


def rows():
    return [json.loads(line) for line in OUTPUT.read_bytes().splitlines()]


def urls():
    return [row["query"]["userQuery"].get("url") for row in rows()]


def test_from_standard_input_to_standard_output(api, site):
    command = [sys.executable, "-m", "emodels_pipeline.autoextract", "-", "-t", "product", "--api-key", KEY]
    lines = f"{site.url('/mug')}\n{site.url('/gone')}\n"
    done = subprocess.run([*command, "--api-endpoint", api.endpoint], input=lines, capture_output=True, text=True)
    mug, gone = map(json.loads, done.stdout.splitlines())
    assert (mug["product"]["name"], gone["error"]) == ("Blue mug", "Downloader error: http404")
    assert done.returncode == 3
    assert "Extracted 1 of 2" in done.stderr


def test_a_list_as_people_save_it(run):
    assert run(b'\xef\xbb\xbfURL\r\n a \r\n\r\n# later\r\n"b"\r\n', "-t", "articles") == 0
    assert sorted(urls()) == ["a", "b"]
    assert rows()[0]["query"]["userQuery"] == {"url": urls()[0], "pageType": "article", "articleBodyRaw": False}
    assert "é" in OUTPUT.read_text(encoding="utf-8")


def test_every_line_of_json_gets_a_row(run, site, capsys):
    lines = ['{"url": "a", "x": 1}', "{oops", '{"url": "b", "meta": 2}', '{"url": "c", "pageType": "product"}']
    assert run(lines, "--intype", "jl", "--batch-size", "9") == 3
    assert json.loads(site.requests[0].body) == [
        {"url": "a", "x": 1, "pageType": "article"},
        {"url": "c", "pageType": "product"},
    ]
    assert len(rows()) == 4
    assert "in.txt, line 3: meta must be a string" in capsys.readouterr().err


def test_a_wrong_key_stops_early_with_one_message(run, site, capsys):
    site.routes["/"] = Reply(status=401)
    assert run([f"u{number}" for number in range(1000)], "--api-key", "wrong") == 1
    assert len(site.requests) <= 20
    [message] = capsys.readouterr().err.splitlines()
    assert "refused the API key" in message
    assert len({*urls()}) == 1000


def test_a_server_that_is_down_is_named(run, capsys):
    with closed_port() as url:
        assert run("abc", endpoint=url) == 1
    assert "Start `emodels serve`" in capsys.readouterr().err
    assert sorted(urls()) == ["a", "b", "c"]


def test_it_fails_if_every_query_does(run, site):
    site.routes["/"] = answering(dict.fromkeys("ab", "malformed url"))
    assert run("ab") == 1


def test_a_refused_batch_is_sent_again_query_by_query(run, site):
    site.routes["/"] = in_turn(Reply(status=413), answering(), Reply(status=413))
    assert run("ab") == 3
    assert ["error" in row for row in rows()] == [False, True]


def test_resuming_sends_only_what_has_no_final_result(run, site):
    site.routes["/"] = answering({"b": "query timed out", "c": "Downloader error: http404"})
    run("abcd", "--batch-size", "1", "--n-conn", "1")
    OUTPUT.write_bytes(OUTPUT.read_bytes()[:-9])
    site.routes["/"] = answering()
    site.requests.clear()
    assert run("abcdea", "--resume", "--batch-size", "9") == 3
    assert sent_urls(site) == [["b", "d", "e", "a"]]
    assert sorted(urls()) == sorted("abcdea")


def test_resuming_after_a_stop_finishes_the_job(run, site):
    site.routes["/"] = in_turn(answering(), Reply(status=403))
    assert run("abcdef", "--resume", "--n-conn", "1") == 1
    site.routes["/"] = answering()
    assert run("abcdef", "--resume") == 0
    assert sorted(urls()) == list("abcdef")


def test_resuming_leaves_another_kind_of_file_alone(run, capsys):
    OUTPUT.write_text("my notes")
    assert run("a", "--resume") == 2
    assert OUTPUT.read_text() == "my notes"
    assert "out.jl, line 1: not a result" in capsys.readouterr().err


def test_the_input_is_not_overwritten(run):
    assert run("a", "-o", str(INPUT)) == 2
    assert INPUT.read_text() == "a"


def test_shuffling_changes_only_the_order(run):
    lines = [f"u{number:03}" for number in range(100)]
    assert run(lines, "--shuffle", "--batch-size", "100") == 0
    assert sorted(urls()) == lines != urls()[::-1]


def test_a_bad_line_gets_its_row_when_shuffled(run):
    assert run(["a", "{oops"], "--shuffle") == 3
    assert sorted("error" in row for row in rows()) == [False, True]
