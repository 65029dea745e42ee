"""`emodels crawl` of targets, as a process of its own."""

import json
import os
import signal
import subprocess
import sys
import threading
from datetime import timedelta
from pathlib import Path

from emodels_pipeline.apps.prune import prune
from emodels_pipeline.assets import commands
from emodels_pipeline.assets.instance import open_instance
from emodels_pipeline.config.settings import Settings
from tests.assets.projects import status_rows, write_settings
from tests.commands import emodels
from tests.crawling.shop import Shop, save_wrapper
from tests.mockserver import MockServer, Reply
from tests.store.stores import row, write_rows


def target(name, url, more=""):
    return f'[targets.{name}]\nurl = "{url}"\nwrapper = "shop.json"\n{more}\n'


def test_all_targets_are_crawled_side_by_side_past_a_failing_one_and_held_to_what_is_expected():
    both_crawling = threading.Barrier(2, timeout=120)

    def robots(_):
        both_crawling.wait()
        return ""

    with Shop(4) as first, Shop(3) as second, MockServer({"*": "ok"}) as hook:
        first.routes["/robots.txt"] = second.routes["/robots.txt"] = robots
        save_wrapper(first, Path("shop.json"))
        write_settings(
            target("first", first.url(), 'output = "first.csv"\nexpect = {min_items = 4, required = "price"}')
            + target("second", f"http://localhost:{second.port}/", "expect = {min_items = 4}")
            + target("broken", first.url()).replace("shop.json", "missing.json")
            + f'[alerts]\nwebhook = "{hook.url()}"'
        )
        done = emodels("crawl", "--targets")
    summaries = [line[:22] for line in done.stdout.splitlines() if line.startswith("Target")]
    assert (done.returncode, summaries) == (
        3,
        ["Target first: 4 items ", "Target second: 3 items", "Target broken: failed."],
    ), done.stderr
    assert len(Path("first.csv").read_text().splitlines()) == 5
    assert [problem[:2] for problem in status_rows("Failing")] == [
        ("broken", "extract run"),
        ("second", "meets_expectations"),
    ]
    alerts = {(alert["event"], alert["of"]) for alert in (json.loads(request.body) for request in hook.requests)}
    assert alerts - {("changes", "first"), ("changes", "second")} == {("failure", "broken"), ("drift", "second")}


def test_ctrl_c_during_a_crawl_is_one_line():
    reached = threading.Event()
    with Shop(3) as shop:
        save_wrapper(shop, Path("shop.json"))
        shop.routes["/"] = lambda _: reached.set() or Reply("", delay=600)
        write_settings(target("shop", shop.url()))
        command = [sys.executable, "-m", "emodels_pipeline", "crawl", "shop"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as crawl:
            assert reached.wait(120)
            os.killpg(crawl.pid, signal.SIGINT)
            assert (crawl.stderr.read(), crawl.wait()) == ("Interrupted. Nothing stored is lost.\n", 130)
    assert status_rows("Failing") == [("shop", "extract run", "It was interrupted.", "error")]


def test_pruning_deletes_old_runs_but_the_last_of_each_kind(repository):
    for name in "aab":
        commands.import_files([write_rows(f"{name}.jsonl", [row(f"https://{name}.test/")])], "shop")
    with open_instance() as instance:
        *kept, oldest = (run.run_id for run in instance.get_runs())
    assert "Dagster" not in str(prune(Settings(), timedelta(days=1)))
    assert "Dagster's runs: 1" in str(prune(Settings(), timedelta(), dry_run=True))
    assert "Dagster's runs: 1" in str(prune(Settings(), timedelta()))
    with open_instance() as instance:
        assert [run.run_id for run in instance.get_runs()] == kept
    assert list(repository.rglob(f"{oldest}*")) == []
