import json
from pathlib import Path

from typer.testing import CliRunner

from emodels_pipeline.apps.cli import build_app
from emodels_pipeline.config.fetch import FetchSettings, TopicSettings
from emodels_pipeline.sources import Failure
from emodels_pipeline.topics.crawl import topic_pages
from tests.mockserver import MockServer, Reply
from tests.topics.texts import CRICKET, ENCODER, HINDI_CRICKET, MORE_CRICKET, SOUP, TAXES, html


def topic(*arguments):
    result = CliRunner().invoke(build_app(), ["topic", *arguments, "--encoder", ENCODER], catch_exceptions=False)
    return result, [json.loads(line) for line in result.stdout.splitlines()]


def test_score_prints_a_line_for_each_page_in_order():
    rows = [json.dumps({"url": url, "html": html(text)}) for url, text in {"a": SOUP, "b": HINDI_CRICKET}.items()]
    Path("pages.jsonl").write_text("\n".join(rows))
    result, lines = topic("score", "cricket", "pages.jsonl", "--example", CRICKET, "--example", MORE_CRICKET)
    assert result.exit_code == 0
    assert [(list(line), line["url"]) for line in lines] == [(["url", "score"], "a"), (["url", "score"], "b")]
    assert lines[0]["score"] < 0.25 < lines[1]["score"]

    Path("pages.jsonl").write_text("\n".join(["{oops", *rows]))
    result, lines = topic("score", "cricket", "pages.jsonl", "--language", "hi")
    assert result.exit_code == 3
    assert "pages.jsonl, line 1: not JSON" in lines[0]["error"]
    assert lines[1] == {"url": "a", "score": 0, "language": "en"}
    assert "Pages that failed: 1." in result.stderr


def test_collect_spends_its_budget_on_the_promising_links():
    with MockServer() as server, MockServer() as elsewhere:
        dull = {f"/dull/{number}": f"Tax return form {number}" for number in range(20)}
        section = {
            "/private/1": "Cricket scores",
            "/copy": "Cricket report",
            "/hindi": "Cricket in India",
            "/gone": "Cricket tables",
            "/report": "Cricket rules",
            "/cricket-world-cup": "More",
            "/section#top": "Cricket",
            elsewhere.url(): "Cricket",
        }
        server.routes = {
            "/robots.txt": "User-agent: *\nDisallow: /private",
            "/": html(TAXES, links=dull | {"/section": "Cricket news"}),
            "/section": html(CRICKET, links=section),
            "/copy": html(CRICKET),
            "/hindi": html(HINDI_CRICKET),
            "/gone": Reply(status=404),
            "/report": Reply(b"%PDF-1.7", headers={"Content-Type": "application/pdf"}),
            "/cricket-world-cup": html(MORE_CRICKET),
            "*": html(TAXES),
        }
        result, lines = topic("collect", "cricket", server.url(), "--max-pages", "10", "--language", "en", "-o", "out")
    fetched = [request.path for request in server.requests]
    assert len(fetched) == len(set(fetched)) == 1 + 10
    assert "/private/1" not in fetched
    assert not elsewhere.requests
    assert result.exit_code == 3
    assert [line["url"] for line in lines if "error" in line] == [server.url("/gone")]
    index = [json.loads(line) for line in Path("out/index.jsonl").read_text().splitlines()]
    assert [(entry["url"], Path("out", entry["file"]).read_text()) for entry in index] == [
        (server.url("/section"), CRICKET),
        (server.url("/cricket-world-cup"), MORE_CRICKET),
    ]
    assert [line["score"] for line in lines if "score" in line] == [entry["score"] for entry in index]
    for count in ("2 of 11 links", "1 duplicate", "1 in another language", "1 forbidden by robots.txt", "1 not HTML"):
        assert count in result.stderr


def test_a_topic_source_yields_whole_pages_from_a_search_and_other_hosts(tmp_path):
    local = tmp_path / "cricket.html"
    local.write_text(html(CRICKET))
    body = html(f"{MORE_CRICKET} Olé!").encode("latin-1")
    reply = Reply(body, headers={"Content-Type": "text/html; charset=latin-1"})
    with MockServer({"/far": reply}) as far, MockServer({"/slow": Reply(delay=60)}) as near:
        near.routes["/search"] = json.dumps({"results": [{"url": near.url("/moved")}, {"url": near.url("/slow")}]})
        near.routes["/moved"] = Reply(status=301, headers={"Location": "/"})
        near.routes["/"] = html(SOUP, links={far.url("/far"): "Cricket", "/": "Home", local.as_uri(): "Cricket"})
        settings = TopicSettings(name="cricket", encoder=ENCODER, search_url=near.url("/search"), follow="any")
        failure, page = topic_pages(settings, FetchSettings(user_agent="goat", timeout=2))
    assert isinstance(failure, Failure)
    assert "/slow cannot be downloaded: it timed out" in failure.message
    assert (page.url, page.body) == (far.url("/far"), body)
    assert "Olé" in page.decode()
    assert [request.path for request in near.requests].count("/") == 1
    assert {request.headers["User-Agent"] for request in near.requests + far.requests} == {"goat"}
