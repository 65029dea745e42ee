import json
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import dagster as dg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from emodels_pipeline.apps.cli import build_app
from emodels_pipeline.assets import commands
from emodels_pipeline.assets.instance import open_instance
from emodels_pipeline.config.settings import Settings
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.store.batches import RECORDS_FILE, stored_batches
from emodels_pipeline.store.query import connect
from tests.archives import Capture, CommonCrawl
from tests.assets.projects import launch, status_rows, tick, write_scrapy_project, write_settings
from tests.commands import emodels
from tests.mockserver import MockServer, Reply
from tests.store.stores import land, row, sql, write_rows
from tests.topics.texts import CRICKET, ENCODER, SOUP, html

NAMES = "SELECT source, site, labelled_by, value FROM fields WHERE field = 'name' ORDER BY ALL"
MEMBER_SPIDER = """
class Member(Acme):
    name = "member"
    async def start(self):
        yield scrapy.Request(f"{self.url}?login={self.password}&with={self.settings['ZYTE_API_KEY']}")
    def parse(self, response):
        raise ValueError(f"Refused {response.url}")
"""


@pytest.fixture
def site(tmp_path):
    write_scrapy_project(tmp_path / "crawlers")
    write_settings('scrapy_project = "crawlers"\n[sources.shop]\nspider = "acme"')
    with MockServer({"/": '<h1>Mug</h1><a href="/pan">More</a>', "/pan": "<h1>Pan</h1>"}) as server:
        yield server


def run_statuses():
    with open_instance() as instance:
        return [run.status.value for run in instance.get_runs(ascending=True)]


def test_a_crawl_of_the_users_project_becomes_records(site):
    assert str(commands.crawl("acme", {"url": site.url()})) == "Source shop: 2 records, 2 new."
    assert sql(NAMES) == [("shop", "acme.test", "selector", name) for name in ("Mug", "Pan")]
    assert tick("ingest_landed_items").run_requests == []
    assert run_statuses() == ["SUCCESS"]
    with open_instance() as instance:
        # As the job's page asks for its runs, and the overview for their place.
        (run,) = instance.get_runs(
            dg.RunsFilter(job_name="crawl", tags={".dagster/repository": "__repository__@emodels"})
        )
    assert run.remote_job_origin.location_name == "emodels"


def test_arguments_and_settings_are_used_and_never_stored_or_shown(site, repository, capsys):
    with Path("crawlers/shop/acme.py").open("a") as file:
        file.write(MEMBER_SPIDER)
    with MockServer({"*": "ok"}) as hook:
        write_settings(f'scrapy_project = "crawlers"\n[alerts]\nwebhook = "{hook.url()}"')
        with pytest.raises(EmodelsError, match="Refused") as failure:
            commands.crawl("member", {"url": site.url(), "password": "hunter2"}, settings={"ZYTE_API_KEY": "k3y-k3y"})
    assert site.requests[-1].target == "/?login=hunter2&with=k3y-k3y"
    shown = [str(failure.value), *capsys.readouterr(), str(status_rows("Failing")), hook.requests[0].body.decode()]
    stored = [path.read_bytes().decode("latin-1") for path in repository.rglob("*") if path.is_file()]
    assert [text[:200] for text in shown + stored if "hunter2" in text or "k3y-k3y" in text] == []

    with open_instance() as instance:
        (run,) = instance.get_runs()
    again = launch("crawl", dg.RunRequest("again", run.run_config, run.tags, partition_key="member"))
    assert "never kept. Run its command again" in again.failure_data_for_node("crawled_items").error.message


def test_a_spider_that_misses_what_is_expected_fails_a_check_and_alerts_from_its_first_run(site):
    with MockServer({"*": "ok"}) as hook:
        write_settings(
            f'scrapy_project = "crawlers"\n[alerts]\nwebhook = "{hook.url()}"\n'
            '[sources.shop]\nspider = "acme"\nexpect = {min_items = 3, required = ["Name", "price"]}'
        )
        crawl = commands.crawl("shop", {"url": site.url()})
    why = "at least 3 items are expected, and it found 2; no item has the required field price, only name"
    assert (crawl.records, crawl.is_faulty) == (2, True)
    assert status_rows("Failing") == [("shop", "meets_expectations", why, "error")]
    assert [json.loads(request.body)["text"] for request in hook.requests] == [f"shop: {why}"]


@pytest.mark.parametrize("before", [[], ["forget shop", "prune --older-than 0"]], ids=["stored", "pruned"])
def test_erasing_a_site_reaches_the_runs_that_quote_it_and_no_others(site, repository, before):
    commands.import_files([write_rows("other.jsonl", [row("https://other.test/")])], "shop")
    site.routes["/"] += '<a href="/gone-for-good">More</a>'
    commands.crawl("shop", {"url": site.url()})
    address = site.url("").encode()

    def quoting():
        return {path.parts[-3] for path in repository.rglob("*") if path.is_file() and address in path.read_bytes()}

    assert "history" in quoting()
    for line in [*before, "forget --site 127.0.0.1 --erase"]:
        CliRunner().invoke(build_app(), line, catch_exceptions=False)
    assert (quoting(), run_statuses()) == (set(), ["SUCCESS"])


@pytest.mark.parametrize("what", ["labels", "--site a.test"])
@pytest.mark.parametrize("step", ["open_instance", "dagster_home"], ids=["before", "within"])
def test_repeating_an_interrupted_erasure_finishes_it_in_dagsters_history(what, step, monkeypatch):
    commands.import_files([write_rows("labels.jsonl", [row("https://a.test/")])], "shop")
    commands.import_files([write_rows("other.jsonl", [row("https://other.test/")])], "shop")
    with monkeypatch.context() as patch:
        patch.setattr(f"emodels_pipeline.assets.history.{step}", Mock(side_effect=KeyboardInterrupt))
        assert CliRunner().invoke(build_app(), f"forget {what} --erase").exit_code == 130
    assert "Dagster's runs: 1" in CliRunner().invoke(build_app(), f"forget {what} --erase").output
    assert (run_statuses(), sql("SELECT url FROM records")) == (["SUCCESS"], [("https://other.test/",)])


def test_a_site_that_only_a_failed_run_names_is_erased_even_after_an_interruption(monkeypatch):
    write_settings('[sources.gone]\nfiles = "gone.jsonl"')
    with pytest.raises(EmodelsError):
        commands.crawl("gone")
    with open_instance() as instance:
        instance.report_engine_event("https://a.test/ failed.", instance.get_runs()[0])
    with monkeypatch.context() as patch:
        patch.setattr("emodels_pipeline.assets.history.dagster_home", Mock(side_effect=KeyboardInterrupt))
        assert CliRunner().invoke(build_app(), "forget --site a.test --erase").exit_code == 130
    assert "Dagster's runs: 1" in CliRunner().invoke(build_app(), "forget --site a.test --erase").output
    assert run_statuses() == []


def test_a_cut_crawl_is_a_failed_run_and_leaves_no_records(site, repository):
    site.routes["/pan"] = Reply("<h1>Pan</h1>", delay=0.3)
    with pytest.raises(EmodelsError, match="acme did not finish"):
        commands.crawl("shop", {"url": site.url(), "cut": "yes"})
    assert (run_statuses(), sql(NAMES), list(repository.rglob("*.jl.gz*"))) == (["FAILURE"], [], [])
    ((source, what, why, _),) = status_rows("Failing")
    assert (source, what) == ("shop", "crawl run")
    assert "did not finish" in why


def test_a_spider_may_share_its_name_with_an_imported_file(site):
    write_settings('scrapy_project = "crawlers"')
    commands.import_files([write_rows("acme.jsonl", [row("https://a.test/")])], "typed")
    Path("acme.jsonl").unlink()
    commands.crawl("acme", {"url": site.url()})
    assert sql("SELECT item_class, count(*) FROM records GROUP BY 1 ORDER BY 1") == [("Product", 2), ("typed", 1)]


def test_a_crawl_that_saves_nothing_fails(site):
    with pytest.raises(EmodelsError, match="saved no items from 1 responses"):
        commands.crawl("shop", {"url": site.url("/gone")})


def test_all_spiders_are_crawled_past_a_failing_one_whose_run_has_the_cause_and_the_log(site):
    others = """
class Broken(Acme):
    name = "broken"
    def parse(self, response):
        yield {"name": {}["title"]}

class Endless(Acme):
    name = "endless"
    def parse(self, response):
        yield {"name": response.css("h1::text").get(), "agent": self.settings["USER_AGENT"]}
        yield response.follow("/pan", dont_filter=True)
"""
    with Path("crawlers/shop/acme.py").open("a") as file:
        file.write(others)
    result = emodels("crawl", "--all", "--max-pages", "4", "-a", f"url={site.url()}", "-s", "USER_AGENT=mine")
    shop, broken, endless = result.stdout.splitlines()
    assert (result.returncode, shop, endless) == (
        3,
        "Source shop: 2 records, 2 new.",
        "Source endless: 2 records, 2 new.",
    )
    assert "KeyError: 'title' (shop/acme.py, line" in broken
    assert 'found, so it is left out. Not found: "mine"' in result.stderr
    assert "endless stopped at a limit" in result.stderr
    with open_instance() as instance:
        (failed,) = instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]))
        (log,) = (entry.user_message for entry in instance.all_logs(failed.run_id) if not entry.is_dagster_event)
        (step,) = instance.all_logs(failed.run_id, dg.DagsterEventType.STEP_FAILURE)
    error = step.dagster_event.step_failure_data.error
    assert ("Spider error processing" in log, broken.partition("failed. ")[2] in error.message) == (True, True)
    assert (error.cause, error.context) == (None, None)


def test_an_unknown_spider_lists_the_known_ones_and_adds_no_partition(site):
    with pytest.raises(UsageError, match=r"Unknown spider 'acne'. Known: acme"):
        commands.crawl("acne")
    with open_instance() as instance:
        assert instance.get_dynamic_partitions("sources") == []


def test_landed_items_are_ingested_once_and_a_collapse_is_named(repository, monkeypatch):
    monkeypatch.setattr("emodels_pipeline.assets.sensors.QUIET_SECONDS", 3600)

    def land_and_ingest(price):
        path = land(repository, "acme", [row(f"https://a.test/{number}", price=price) for number in range(4)])
        assert tick("ingest_landed_items").run_requests == []
        os.utime(path, (0, path.stat().st_mtime - 3600))
        (request,) = tick("ingest_landed_items").run_requests
        result = launch("ingest", request)
        assert tick("ingest_landed_items").run_requests == []
        return {check.check_name: check.metadata["offenders"].value for check in result.get_asset_check_evaluations()}

    checks = ("spans_match_text", "coverage_holds", "spider_holds", "meets_expectations")
    assert land_and_ingest("4.50") == {check: [] for check in checks}
    collapse = "shop.price is filled in 0% of the records, down from 100%"
    assert land_and_ingest(None)["coverage_holds"] == [collapse]
    assert status_rows("Failing") == [("acme", "coverage_holds", collapse, "error")]


def test_a_span_that_differs_from_its_text_is_named(capsys):
    path = write_rows("a.jsonl", [row("https://a.test/")])
    commands.import_files([path], "shop")
    file = stored_batches()[0].folder / RECORDS_FILE
    table = pq.read_table(file)
    (record,) = table.to_pylist()
    record["parts"][1]["start"] += 1
    pq.write_table(pa.Table.from_pylist([record], table.schema), file)
    commands.import_files([path], "shop")
    assert "the check spans_match_text failed for a: https://a.test/: price" in capsys.readouterr().err


def test_the_command_keeps_what_it_can_and_exits_with_3():
    write_rows("labels.jsonl", [row("https://a.test/"), "{oops"])
    result = emodels("import", "labels.jsonl", "--dataset", "shop")
    assert (result.returncode, result.stdout) == (3, "Source labels: 1 record, 1 new. Failed: 1 page.\n")
    assert result.stderr.count("\n") == 1
    assert "labels.jsonl, line 2: not JSON" in result.stderr


def test_imports_that_share_a_file_name_but_not_a_dataset_are_two_sources():
    path = write_rows("labels.jsonl", [row("https://a.test/")])
    assert [commands.import_files([path], name).name for name in ("a", "b", "a")] == ["labels", "b-labels", "labels"]


@pytest.mark.parametrize(
    ("file", "dataset", "message"),
    [
        ("typo.jsonl", "shop", "no file or folder"),
        ("a.jsonl", "../x", "cannot be a name"),
        ("a.jsonl", "shop", "use --schema-org"),
    ],
)
def test_an_import_that_cannot_work_says_why(file, dataset, message):
    write_rows("a.jsonl", [{"url": "https://a.test/", "html": "<p>No labels"}])
    with pytest.raises(EmodelsError, match=message):
        commands.import_files([file], dataset)


def test_eight_sources_at_once_with_a_query_open():
    # One interpreter imports Dagster, and forks.
    script = """
import multiprocessing, sys
from emodels_pipeline.assets.commands import import_files
Process = multiprocessing.get_context("fork").Process
workers = [Process(target=import_files, args=([name], "shop")) for name in sys.argv[1:]]
[worker.start() for worker in workers]
[worker.join() for worker in workers]
sys.exit(any(worker.exitcode for worker in workers))
"""
    files = [write_rows(f"s{n}.jsonl", [row(f"https://s{n}.test/{page}") for page in range(5)]) for n in range(8)]
    with connect(Settings()) as connection:
        subprocess.run([sys.executable, "-c", script, *files], check=True)
        assert connection.sql("SELECT count(*) FROM records").fetchall() == [(0,)]
    assert sql("SELECT count(DISTINCT source), count(*) FROM records") == [(8, 40)]
    assert run_statuses() == ["SUCCESS"] * 8


def test_an_archive_query_is_a_source_that_plugins_label():
    Path("plugins").mkdir()
    Path("plugins/shop.py").write_text(
        "from emodels_pipeline.plugins import PageExtractor, get_text_transform\n"
        "extractor = PageExtractor(content_css_dict={'name': 'h1'}, content_extract_dict={'name': get_text_transform})"
    )
    routes = [{"regexes": [".*"], "extractors": [{"name": "shop"}]}]
    Path("routes.json").write_text(json.dumps({"extractors_path": "plugins", "routes": routes}))
    with CommonCrawl([Capture(f"http://shop.test/{name}", f"<body><h1>{name}") for name in ("Mug", "Pan")]) as server:
        query = "".join(f"{name} = {json.dumps(value)}\n" for name, value in server.settings.items())
        write_settings(f'[sources.old]\nroutes = "routes.json"\n[sources.old.commoncrawl]\nurls = "shop.test"\n{query}')
        assert [commands.crawl("old").new for _ in range(2)] == [2, 0]
    assert sql(NAMES) == [("old", "shop.test", "plug-in", name) for name in ("Mug", "Pan")]
    with open_instance() as instance:
        assert instance.get_materialized_partitions(dg.AssetKey("extraction_records")) == {"old"}


def test_a_topic_is_a_source_that_markup_labels():
    def article(title, text):
        markup = json.dumps({"@type": "Article", "name": title})
        return html(title, text).replace("<body>", f'<body><script type="application/ld+json">{markup}</script>')

    pages = {"/": html(SOUP, links={"/a": "Cricket", "/b": "Soup"}), "/a": article("A century", CRICKET)}
    with MockServer(pages | {"/b": article("Lentils", SOUP)}) as server:
        write_settings(
            f'[sources.news]\nschema_org = "Article"\n'
            f'topic = {{name = "cricket", encoder = "{ENCODER}", start_urls = "{server.url()}"}}'
        )
        commands.crawl("news")
    assert sql(NAMES) == [("news", "127.0.0.1", "schema.org", "A century")]
