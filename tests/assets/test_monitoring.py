"""`emodels status` and the webhook."""

import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from tenacity import wait_none

from emodels_pipeline.assets import commands
from emodels_pipeline.assets.instance import open_instance
from emodels_pipeline.assets.launch import run_job
from emodels_pipeline.config.settings import AlertSettings
from emodels_pipeline.crawling.monitoring import health, webhook
from emodels_pipeline.crawling.monitoring.alerts import failure_alert, target_alerts, waiting_alerts
from emodels_pipeline.crawling.monitoring.health import Health, Problem, Subject, process_tag
from emodels_pipeline.crawling.monitoring.status import status
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.sources.retry import RetryPolicy
from emodels_pipeline.spiders.demo import SHOPS
from emodels_pipeline.store.extracted import Extraction
from tests.assets.projects import launch, tick, write_settings, write_shops
from tests.crawling.shop import Shop, save_wrapper
from tests.mockserver import MockServer, Reply

STATUS = """
import sys
from emodels_pipeline.apps.cli import main
try:
    main()
finally:
    print(sorted({"dagster", "mlflow", "duckdb", "scrapy", "torch"} & sys.modules.keys()), file=sys.stderr)
"""


@pytest.fixture
def hook(monkeypatch):
    rules = {fault: rule._replace(wait=wait_none()) for fault, rule in webhook.RETRIES.rules.items()}
    monkeypatch.setattr(webhook, "RETRIES", RetryPolicy(rules))
    with MockServer({"*": "ok"}) as server:
        yield server


def told(hook):
    return [json.loads(request.body) for request in hook.requests]


def fail_a_run():
    with pytest.raises(EmodelsError, match="has no records"):
        commands.train("empty")


def leave_alert(why="It broke.", age=timedelta()):
    failure_alert(why[:2], datetime.now(UTC) - age, Problem(of="shop", what="train run", why=why)).save()


def test_status_answers_in_json_and_by_its_exit_status_without_the_heavy_imports():
    def ask():
        done = subprocess.run([sys.executable, "-c", STATUS, "status", "--json", "--check"], capture_output=True)
        assert done.stderr == b"[]\n"
        return done.returncode, json.loads(done.stdout)

    write_settings("[datasets.empty]")
    commands.import_files([write_shops("first.jsonl", SHOPS[:2])], "shop")
    code, found = ask()
    assert (code, found["failing"], found["sources"][0]["its_records"]) == (0, False, 6)
    assert datetime.fromisoformat(found["sources"][0]["last"]) < datetime.now(UTC)
    assert [(row["name"], row["champion"], row["trained"]) for row in found["datasets"]] == [
        ("empty", None, "not yet"),
        ("shop", None, "not yet"),
    ]

    fail_a_run()
    code, found = ask()
    (problem,) = found["problems"]
    assert (code, found["failing"], problem["of"], problem["what"]) == (1, True, "empty", "train run")


def test_a_failure_that_only_dagster_knows_of_is_found_and_goes_with_its_partition():
    write_settings("[datasets.empty]")
    fail_a_run()
    shutil.rmtree(health.health_folder())
    tick("keep_in_step")
    assert status().is_failing
    with open_instance() as instance:
        instance.delete_dynamic_partition("datasets", "empty")
    write_settings("")
    tick("keep_in_step")
    assert status().problems == []


def test_a_killed_run_is_failing_before_any_other_command_has_noticed():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as doomed:
        Health(running=("crawl run", process_tag(doomed.pid))).write(Subject("sources", "acme").path)
        assert not status().is_failing
        doomed.kill()
    assert status().problems == [{"of": "acme", "what": "crawl run", "why": health.KILLED, "severity": "error"}]


def test_the_webhook_is_told_once_of_each_failed_run_from_when_it_is_set(hook):
    write_settings("[datasets.empty]")
    fail_a_run()
    write_settings(f'[datasets.empty]\n[fetch]\nheaders = {{Cookie = "a"}}\n[alerts]\nwebhook = "{hook.url("/key")}"')
    fail_a_run()
    with pytest.raises(UsageError):
        run_job("train", "mistyped", Path())
    tick("keep_in_step")
    (message,) = told(hook)
    assert message["text"].startswith("empty: the train run failed.\nThe dataset empty has no records")
    assert (message["event"], hook.requests[0].method, hook.requests[0].headers["Cookie"]) == ("failure", "POST", None)


def test_an_alert_outlasts_an_outage_and_no_message_shows_the_address(hook, capsys):
    leave_alert("Long ago.", timedelta(days=8))
    leave_alert("<!channel> @all")
    hook.routes["*"] = Reply(status=503)
    webhook.deliver(hook.url("/secret"))
    (problem,) = status().problems
    assert (len(hook.requests), problem["what"]) == (4, "1 alert not delivered")
    assert "status 503" in problem["why"]
    assert "secret" not in problem["why"] + capsys.readouterr().err

    replies = iter([Reply(status=500), "ok"])
    hook.routes["*"] = lambda _: next(replies)
    webhook.deliver(hook.url("/secret"))
    assert (waiting_alerts(), len(hook.requests), len({message["id"] for message in told(hook)})) == ([], 6, 1)
    assert told(hook)[-1]["text"].endswith("&lt;!channel> @\u200ball")


@pytest.mark.parametrize("refusal", [Reply(status=400), Reply(status=302, headers={"Location": "/login"})])
def test_a_refused_alert_is_kept_and_holds_up_no_other(hook, refusal):
    leave_alert("First.")
    leave_alert("Second.")
    hook.routes["*"] = lambda request: refusal if b"First" in request.body else "ok"
    webhook.deliver(hook.url())
    assert [alert.text[-6:] for alert in waiting_alerts()] == ["First."]


def test_the_webhook_is_told_once_of_what_a_crawl_found_changed(hook):
    with Shop(6) as shop:
        save_wrapper(shop, Path("shop.json"))
        write_settings(
            f'[targets.shop]\nurl = "{shop.url()}"\nwrapper = "shop.json"\n[alerts]\nwebhook = "{hook.url()}"'
        )
        (first,) = tick("extract_and_repair").run_requests
        assert launch("extract", first).success
        tick("keep_in_step")
        hook.requests.clear()
        shop.products[1].price = "9.99"
        del shop.products[2]
        commands.extract_target("shop")
    commands.extract_target("shop", repair=True)
    tick("keep_in_step")
    (message,) = (message for message in told(hook) if message["event"] == "changes")
    summary, *lines = message["text"].splitlines()
    assert summary == "shop: 1 item changed, 1 item removed."
    assert sorted(lines) == [
        f"{shop.product_url(1)}: price went from $11.50 to $9.99",
        f"{shop.product_url(2)}: removed",
    ]


def test_drift_is_told_once_however_long_it_lasts():
    counts = dict.fromkeys(("pages", "items", "by_wrapper", "failed", "unrepaired"), 0)
    facts = {"target": "shop", "model": None, "model_version": None, "time": datetime.now(UTC), "drifts": ["It moved."]}
    crawl, repair = (Extraction(repair=repair, **facts, **counts) for repair in (False, True))
    assert [(alert.event, alert.text) for alert in target_alerts(crawl, None, AlertSettings())] == [
        ("drift", "shop: It moved.")
    ]
    assert [*target_alerts(repair, None, AlertSettings()), *target_alerts(crawl, repair, AlertSettings())] == []
