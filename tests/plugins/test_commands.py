import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from emodels_pipeline.apps.cli import main
from tests.archives import SLOW_DOWN, Capture, CommonCrawl, packed, record
from tests.commands import emodels

URLS = [f"http://shop.test/{name}" for name in "abc"]
FAULTY = """
import os, sys, time
from emodels_pipeline.plugins import IExtractor, metadata_logger

class Faulty(IExtractor):
    def extract(self, response, metadata):
        metadata_logger.info("seen", extra={"domain_record": metadata.domain_record})
        return eval(response)

extractor = Faulty()
"""


@pytest.fixture
def archive(monkeypatch, capsys):
    """Run `emodels archive` in this process, and return its exit status and its messages."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["emodels", "archive", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, capsys.readouterr().err

    return run


@pytest.fixture
def server():
    with CommonCrawl([Capture(url, f"<body><h1>Café {url[-1]}</h1>") for url in URLS]) as server:
        yield server


def flags(server, leave_out=None):
    return [f"--{name}={value}" for name, value in server.settings.items() if name != leave_out]


def lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def files(folder="out"):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file())


def warc(name="a.warc.gz", bodies=("<body><h1>A</h1>",) * 3):
    Path(name).write_bytes(packed(record(f"http://shop.test/{n}", body) for n, body in enumerate(bodies)))
    return name


def test_download_records_then_extract_them(archive, server, project):
    assert archive("download", *flags(server), "--match_type=prefix", "found", "shop.test", "record")[0] == 0
    first, *others = Path("found/0_file.jsonl").read_text().splitlines()
    listed = server.lines["CC-MAIN-2024-10"][0]
    assert first == (
        f'{{"additional_info":{{}},"domain_record":{{"digest":"{listed["digest"]}","encoding":null,'
        f'"filename":"{listed["filename"]}","length":{listed["length"]},"offset":6,'
        '"timestamp":"2024-03-01T10:00:00","url":"http://shop.test/a"}}'
    )
    assert not server.asked(".warc.gz")

    edited = [first.replace("{}", '{"batch":7}'), "", '{"domain_record": {}}', "{oops", *others]
    Path("edited.jsonl").write_text("\r\n".join(edited), "utf-8-sig")
    status, messages = archive("extract", project(), "out", "edited.jsonl", "record", *flags(server, "index_url"))
    assert (status, messages.splitlines()[-1]) == (3, "3 written, 2 failed, 0 skipped")
    assert "edited.jsonl, line 3: domain_record.filename: Field required" in messages
    output = lines("out/0_file.jsonl")
    assert output[0] == json.loads(edited[0]) | {"name": "Café a", "url": URLS[0]}
    assert "Café b" in Path("out/0_file.jsonl").read_text("utf-8")


def test_download_html_into_folders_from_named_indexes(archive, server):
    indexes = [server.url(f"/{crawl}-index") for crawl in server.lines]
    options = ["--cc_server", *indexes, "--max_directory_size", 2, *flags(server)]
    assert archive("download", *options, "out", "shop.test", "html", "--encoding", "utf-8")[0] == 0
    names = ["directory_0/0_http:__shop.test_a", "directory_0/1_http:__shop.test_b", "directory_1/0_http:__shop.test_c"]
    assert files() == [f"{name}.html" for name in names]
    assert Path("out", files()[0]).read_text("utf-8") == "<body><h1>Café a</h1></body>\n"
    assert not server.asked("collinfo")


def test_download_keeps_each_version_of_a_page_once_and_counts_the_rest(archive):
    versions = [Capture(URLS[0]), Capture(URLS[0]), Capture(URLS[1], status=404), Capture(URLS[0], "<p>Old")]
    with CommonCrawl([*versions, Capture(URLS[2])]) as server:
        _, messages = archive("download", *flags(server), "--limit", 2, "out", "shop.test", "record")
    assert messages == "2 written, 0 failed, 2 skipped (duplicate: 1, status 404: 1)\n"


@pytest.mark.parametrize("mode", ["record", "html"])
def test_a_failing_index_is_an_error_and_the_same_command_finishes_the_job(archive, server, mode):
    server.faults["page=1"] = [SLOW_DOWN] * 3
    command = ["download", *flags(server), "out", "shop.test", mode]
    status, messages = archive(*command)
    assert status == 1
    assert "Common Crawl's index failed" in messages
    assert archive(*command) == (0, "1 written, 0 failed, 2 skipped (already written: 2)\n")
    assert sum(len(Path("out", name).read_bytes().splitlines()) for name in files()) == 3


def test_a_url_cannot_choose_where_its_file_goes(archive):
    with CommonCrawl([Capture("http://shop.test/../..\\\x1b" + "界" * 90)]) as server:
        assert archive("download", *flags(server), "out", "shop.test", "html")[0] == 0
    (name,) = files()
    assert name.startswith("0_http:__shop.test_.._..__界")


def test_the_archive_cases(archive, project):
    odd = record(URLS[1], "<body><h1>Café</h1>", headers="Content-Type: text/html; charset=utf-88")
    page, gone = record(URLS[0], "<body><h1>A</h1>"), record(URLS[2], "<body><h1>Gone</h1>", status=404)
    Path("a.warc").write_bytes((page + odd + page + gone + page)[:-20])
    status, messages = archive("extract", project(), "out", "a.warc", "warc")
    assert [line["name"] for line in lines("out/0_file.jsonl")] == ["A", "Café", "A"]
    assert "a.warc, record 5: the file is cut short" in messages
    assert (status, messages.splitlines()[-1]) == (3, "3 written, 1 failed, 1 skipped (status 404: 1)")


def test_a_plugin_that_raises_costs_that_page_only(archive, project):
    answers = ["{'n': 1}", "1 / 0", "sys.exit()", "[1]", "{1: 1, 'a': 2}", "None", "{'additional_info': '\\ud800'}"]
    routes = project({"name": "faulty"}, faulty=FAULTY)
    status, messages = archive("-v", 0, "extract", routes, "out", warc(bodies=answers), "warc")
    assert lines("out/0_file.jsonl") == [{"n": 1, "additional_info": {}}, {"additional_info": "?"}]
    assert "shop.test/1: the extractor 'faulty' failed: ZeroDivisionError: division by zero (line 8 of" in messages
    assert "it returned a list, not a dict or None" in messages
    assert "seen" not in messages
    assert (status, messages.splitlines()[-1]) == (3, "2 written, 4 failed, 1 skipped (discarded by faulty: 1)")


def test_what_a_plugin_is_told_and_what_it_logs(archive, project):
    told = "dict(metadata.http_header, kind=metadata.rec_type, date=metadata.warc_header['WARC-Date'])"
    _, messages = archive("extract", project({"name": "faulty"}, faulty=FAULTY), "out", warc(bodies=[told]), "warc")
    expected = {"Content-Type": "text/html", "http_response_code": 200, "kind": "response"}
    assert lines("out/0_file.jsonl") == [expected | {"date": "2024-03-01T10:00:00Z", "additional_info": {}}]
    assert "http://shop.test/0: seen" in messages


def test_html_files_take_the_given_url_or_their_own(archive, project):
    head = "<meta charset=cp1252><link title='Shop RSS' href=http://feed.test/>"
    Path("a.html").write_bytes(f"{head}<meta property=og:url content={URLS[0]}><body><h1>Café</h1>".encode("cp1252"))
    Path("b.html").write_text(head)
    routes = project([{"regexes": ["http://shop"], "extractors": [{"name": "shop", "since": "2021-01-01"}]}])
    assert archive("extract", routes, "out", "a.html", "b.html", "html")[1].endswith("(no route: 1)\n")
    assert [(line["name"], line["url"]) for line in lines("out/0_file.jsonl")] == [("Café", URLS[0])]
    assert archive("extract", routes, "out", "b.html", "html", "--url", URLS[1], "--date", "2022-02-03")[0] == 0
    assert lines("out/1_file.jsonl")[0]["domain_record"]["timestamp"] == "2022-02-03T00:00:00"


@pytest.mark.parametrize("saved_as", ["utf-8", "cp1251"])
def test_a_plugins_own_encoding_does_not_garble_an_html_file(archive, project, saved_as):
    Path("a.html").write_bytes(f"<meta charset={saved_as}><body><h1>Кружка</h1>".encode(saved_as))
    routes, plugin = project(), Path("extractors/shop.py")
    plugin.write_text(f"{plugin.read_text()}extractor.encoding = 'cp1251'")
    assert archive("extract", routes, "out", "a.html", "html")[0] == 0
    assert lines("out/0_file.jsonl")[0]["name"] == "Кружка"


def test_files_are_numbered_on_and_never_replaced(archive, project):
    assert archive("extract", "--max_crawls_per_file", 2, project(), "out", warc(), warc("b.warc.gz"), "warc")[0] == 0
    assert [len(lines(f"out/{name}")) for name in files()] == [2, 1, 2, 1]
    Path("out/1_file.jsonl").unlink()
    archive("extract", "--max_crawls_per_file", 1, project(), "out", "a.warc.gz", "warc")
    assert files() == ["0_file.jsonl", "2_file.jsonl", "3_file.jsonl", "4_http:__shop.test_2.jsonl"]


def test_several_processes(project):
    done = emodels("archive", "extract", "--n_proc", 2, project(), "out", warc("a.gz"), warc("b.gz"), "warc")
    assert (done.returncode, done.stderr) == (0, "6 written, 0 failed, 0 skipped\n")
    assert files() == ["a/0_file.jsonl", "b/0_file.jsonl"]


def test_a_killed_run_shows_no_half_file_and_is_finished_by_the_next(archive, project):
    pause = "(open('paused', 'w'), time.sleep(60)) if os.getenv('PAUSE') else {'url': 3}"
    name = warc(bodies=["{'url': 0}", "{'url': 1}", "{'url': 2}", pause])
    arguments = ["extract", "--max_crawls_per_file=2", project({"name": "faulty"}, faulty=FAULTY), "out", name, "warc"]
    with subprocess.Popen(["env", "PAUSE=1", sys.executable, "-m", "emodels_pipeline", "archive", *arguments]) as run:
        while not Path("paused").exists() and run.poll() is None:
            time.sleep(0.05)
        run.kill()
    assert [path.name for path in Path("out").glob("[!.]*")] == ["0_file.jsonl"]
    assert archive(*arguments)[0] == 0
    assert [line["url"] for name in files() for line in lines(f"out/{name}")] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("download out shop.test", "required: mode"),
        ("download --limit 0 out shop.test record", "'0' is not a whole number above 0"),
        ("download --since 1/2/2024 out shop.test record", "is not a time such as 2024-01-31"),
        ("download --since 2024-02-01 --to 2023-01-01 out shop.test record", "is after `to`"),
        ("download --sleep_base 0 out shop.test record", "--sleep_base: Input should be greater than 0"),
        ("download --aggregator athena out shop.test record", "Athena and S3 are not supported"),
        ("download out shop.test html --download_method s3", "Athena and S3 are not supported"),
        ("download out shop.test html --encoding utf-88", "unknown encoding"),
        ("extract routes.json out missing.warc warc", "There is no file missing.warc"),
        ("extract missing.json out routes.json warc", "The routes file missing.json cannot be read"),
        ("extract routes.json out routes.json warc --url x", "with the mode html only"),
    ],
)
def test_wrong_usage(archive, project, server, arguments, message):
    project()
    verb, *words = arguments.split()
    status, messages = archive(verb, *flags(server, "index_url" if verb == "extract" else None), *words)
    assert status == 2
    assert message in messages
    assert not server.requests
