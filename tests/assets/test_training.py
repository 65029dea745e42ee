import json
import shutil
import socket
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import dagster as dg
import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

from emodels_pipeline.apps.ui.webserver import ROUTES
from emodels_pipeline.assets import commands
from emodels_pipeline.assets.instance import ATTEMPT_TAG, open_instance
from emodels_pipeline.assets.launch import run_job
from emodels_pipeline.assets.links import Links
from emodels_pipeline.assets.requests import REASON_TAG
from emodels_pipeline.config.settings import Settings
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.models import registry
from emodels_pipeline.models.model import Model
from emodels_pipeline.models.tracking import Tracker, tracker, tracking_uri
from emodels_pipeline.spiders.demo import NEW_SHOP, SHOPS
from emodels_pipeline.store.catalog import dataset_settings, forget
from emodels_pipeline.store.records import bucket_of
from emodels_pipeline.store.views import bucket_splits
from tests.assets.projects import launch, materialize, status_rows, tick, write_settings, write_shops
from tests.faults.trials import inside
from tests.models.tiny import tiny_transformer
from tests.store.stores import add, row, write_rows

TRAIN, VALIDATION, TEST = (
    [shop for shop in SHOPS if bucket_splits((70, 10, 20))[bucket_of(shop.site)] == split]
    for split in ("train", "validation", "test")
)
RANKER_ALONE = '[datasets.shop]\nreader_steps = 0\nschedule = "0 5 * * 1"'


def import_shops():
    write_settings(RANKER_ALONE)
    commands.import_files([write_shops("first.jsonl", [*TRAIN[:3], VALIDATION[0], TEST[0]])], "shop")


@pytest.fixture
def shop(mlflow):
    import_shops()


@pytest.fixture(scope="module")
def trained_project(empty_mlflow, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    with inside(folder) as repository, chdir(folder):
        shutil.copytree(empty_mlflow, repository / "mlflow")
        import_shops()
        commands.train("shop")
    return folder


@pytest.fixture
def trained(trained_project, tmp_path):
    """A copy of a project whose champion is version 1, and a client of its MLflow."""
    shutil.copytree(trained_project, tmp_path, dirs_exist_ok=True)
    with tracker() as connected:
        return connected.client


def alias(mlflow):
    return int(mlflow.get_model_version_by_alias("shop", "champion").version)


def statuses(mlflow):
    experiment = mlflow.get_experiment_by_name("shop").experiment_id
    return [run.info.status for run in mlflow.search_runs([experiment], order_by=["start_time"])]


def test_training_leaves_a_champion_that_mlflow_describes_and_another_process_loads(shop, mlflow, repository):
    write_settings(f'[datasets.shop]\nreader_steps = 3\nbase_model = "{tiny_transformer()}"')
    training = commands.train("shop")
    assert (training.champion, alias(mlflow), training.assessment.compared) == (1, 1, False)
    assert "shop, version 1" in training.model.report.read_text()

    run = mlflow.get_run(training.model.run_id)
    assert run.info.status == "FINISHED"
    assert run.data.params["dataset_version"] == training.model.dataset_version
    assert run.data.metrics["f1"] == training.assessment.metrics["f1"] > 0.3
    assert any(len(mlflow.get_metric_history(run.info.run_id, name)) > 1 for name in run.data.metrics if "loss" in name)
    with open_instance() as instance:
        assert instance.get_run_by_id(run.data.tags["dagster.run_id"]).tags["mlflow/run_id"] == run.info.run_id
        made = instance.get_latest_materialization_event(dg.AssetKey("model")).asset_materialization
        assert made.metadata["mlflow_run"].value.endswith(run.info.run_id)

    (page,) = TRAIN[0].pages(1)
    script = (
        "import mlflow, sys; mlflow.set_tracking_uri(sys.argv[1]);"
        "model = mlflow.pyfunc.load_model('models:/shop@champion');"
        "print(model.predict([{'html': sys.stdin.read()}])[0]['item']['name'])"
    )
    command = [sys.executable, "-c", script, tracking_uri()]
    assert subprocess.check_output(command, input=page.page.decode(), text=True).strip() == page.labels["name"]
    assert not [*repository.rglob("*.pkl"), *filter(Path.is_file, repository.glob("dagster/storage/**/*"))]


def test_a_worse_challenger_loses_but_can_be_promoted_by_hand_or_in_mlflow(trained):
    swapped = [
        {"url": p.page.url, "html": p.page.decode(), "labels": {"name": p.labels["sku"], "sku": p.labels["name"]}}
        for shop in TRAIN[:3]
        for p in shop.pages(3)
    ]
    commands.import_files([write_rows("swapped.jsonl", swapped)], "shop")
    worse = commands.train("shop")
    assert (worse.model.version, worse.champion, alias(trained), worse.assessment.compared) == (2, 1, 1, True)
    assert not worse.model.folder.exists()
    assert tick("retrain_on_change").skip_message == "shop is unchanged."

    commands.promote("shop", 2)
    assert (alias(trained), set(Model.load(registry.champion_folder("shop")).fields)) == (2, {"name", "sku"})
    trained.set_registered_model_alias("shop", "champion", "1")
    assert "price" in Model.load(registry.champion_folder("shop")).fields
    with pytest.raises(UsageError, match=r"Unknown version of shop '7'. Known: 1, 2\."):
        commands.promote("shop", 7)
    forget("swapped", Settings())
    assert len(tick("retrain_on_change").run_requests) == 1


def test_a_rollback_shows_in_the_ui_and_no_run_undoes_it_or_the_verdict(trained):
    second = commands.train("shop")
    assert (second.champion, trained.get_run(second.model.run_id).info.run_name) == (2, "shop, version 2")
    assert tick("keep_in_step").asset_events == []

    trained.set_registered_model_alias("shop", "champion", "1")
    (event,) = tick("keep_in_step").asset_events
    assert (event.asset_key.path, event.partition, event.metadata["version"].value) == (["champion"], "shop", 1)

    with pytest.raises(UsageError, match=r"Give the version.*Known: 1, 2\."):
        run_job("promote", "shop", Path())
    second.model.report.unlink()
    report, champion = materialize("shop", "evaluation_report", "champion")
    assert list(report)[:3] == ["verdict", "report", "mlflow_run"]
    assert (report["verdict"], second.model.assessment()) == (second.assessment.reason, second.assessment)
    assert (champion["version"], alias(trained), statuses(trained)) == (1, 1, ["FINISHED"] * 2)
    assert champion["verdict"].startswith("Version 1 stays in use")

    with TestClient(Starlette(routes=ROUTES), follow_redirects=False) as browser:
        page = browser.get(report["report"]).text
        assert all(text in page for text in ("shop, version 2", "against the champion", "<dd>version 1</dd>"))
        assert browser.get(report["report"].replace("2", "3")).status_code == 404
        Links(mlflow="http://127.0.0.1:5055").save()
        assert browser.get(report["mlflow_run"]).headers["location"] == "http://127.0.0.1:5055/"


def test_a_champion_that_is_deleted_in_mlflow_is_put_back_with_its_scores(trained):
    trained.delete_registered_model_alias("shop", "champion")
    assert tick("keep_in_step").skip_message == "MLflow lacked the alias of the champion of shop, and has it again."
    assert alias(trained) == 1
    trained.delete_model_version("shop", "1")
    assert tick("keep_in_step").skip_message.startswith("MLflow lacked the version")
    copy = trained.get_run(trained.get_model_version_by_alias("shop", "champion").run_id)
    assert copy.data.metrics == registry.champion("shop").assessment().metrics
    assert tick("keep_in_step").skip_message == "All is in step."


def test_the_options_of_a_training_that_fails_are_forgotten(shop):
    write_settings("")
    with pytest.raises(EmodelsError, match=r"has no config\.json"):
        commands.train("shop", base_model=".", visible_only=True)
    kept = dataset_settings("shop", Settings())
    assert (kept.base_model, kept.visible_only) == (None, False)


@pytest.mark.parametrize(("field", "logged"), [("price (€)", "price ___"), ("../größe", "___größe")])
def test_a_field_of_any_name_has_its_loss_curve(mlflow, field, logged):
    run_id = Tracker(mlflow).start_run("shop", {})
    Tracker(mlflow).log_point(run_id, f"ranker_loss/{field}", 0.5, 0)
    assert mlflow.get_run(run_id).data.metrics == {f"ranker_loss/{logged}": 0.5}


def test_a_new_registry_goes_on_from_the_last_version(trained, empty_mlflow, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{shutil.copy(empty_mlflow / 'mlflow.db', tmp_path)}")
    training = commands.train("shop")
    assert (training.model.version, training.champion, training.assessment.compared) == (2, 2, True)


def test_when_evaluation_raises_the_mlflow_run_fails_and_the_champion_stays(trained):
    report = registry.champion("shop").report
    report.with_name("version-2.html").mkdir()
    with pytest.raises(IsADirectoryError):
        commands.train("shop")
    assert (statuses(trained), alias(trained), registry.champions()) == (["FINISHED", "FAILED"], 1, {"shop": 1})


def test_each_real_change_retrains_once(shop, mlflow, repository):
    (request,) = tick("retrain_on_change").run_requests
    assert [again.run_key for again in tick("retrain_on_change").run_requests] == [request.run_key]
    (rival,) = tick("train_shop").run_requests
    assert launch("train", request).success
    assert launch("train", rival).success
    assert statuses(mlflow) == ["FINISHED"]
    # A person's "Re-execute all" has the tags of the first run.
    assert launch("train", request).success
    assert statuses(mlflow) == ["FINISHED"] * 2

    commands.import_files([write_shops("same.jsonl", TRAIN[:1])], "shop")
    idle = tick("retrain_on_change")
    assert idle.skip_message == tick("train_shop").skip_message == "shop is unchanged."
    assert status_rows("Datasets")[0][-3::2] == ("version 2", "up to date")

    commands.import_files([write_shops("more.jsonl", [NEW_SHOP])], "shop")
    changed = tick("retrain_on_change")
    assert [second.run_key != request.run_key for second in changed.run_requests] == [True]
    for path in repository.glob("records/*/*/records.parquet"):
        path.write_text("An idle tick must not read this.")
    assert tick("retrain_on_change").run_requests[0].run_key == changed.run_requests[0].run_key


def test_a_failed_retrain_is_tried_again_visibly_and_not_for_ever(mlflow, monkeypatch):
    add("few", [row("https://a.test/")])
    launch("train", tick("retrain_on_change").run_requests[0])
    assert tick("retrain_on_change").skip_message == "shop failed, and will be tried again shortly."
    monkeypatch.setattr("emodels_pipeline.assets.requests.RETRY_SECONDS", 0)
    for attempt in (2, 3):
        (request,) = tick("retrain_on_change").run_requests
        assert request.tags[ATTEMPT_TAG] == f"{attempt} of 3"
        assert not launch("train", request).success
    assert "The run of shop failed 3 times" in tick("retrain_on_change").skip_message
    assert len(tick("nightly_training").run_requests) == 1
    check, failure = status_rows("Failing")
    assert check[:2] == ("shop", "sites_in_one_split")
    assert failure[:2] == ("shop", "train run, attempt 3 of 3")
    assert "needs at least 3" in failure[2]
    assert statuses(mlflow) == ["FAILED"] * 3

    with open_instance() as instance:
        *kept, oldest = instance.get_runs()
        instance.delete_run(oldest.run_id)
    (request,) = tick("retrain_on_change").run_requests
    assert request.run_key not in {run.tags["dagster/run_key"] for run in kept}
    assert request.tags[REASON_TAG] == "shop has records, and no model yet."


def test_a_cancelled_training_says_what_starts_it_again():
    add("few", [row("https://a.test/")])
    (request,) = tick("retrain_on_change").run_requests
    with open_instance() as instance:
        instance.add_run(dg.DagsterRun("train", tags=request.tags, status=dg.DagsterRunStatus.CANCELED))
    assert tick("retrain_on_change").skip_message == (
        "The run of shop was cancelled. It starts again at the next change, on its schedule, or by hand."
    )
    assert len(tick("nightly_training").run_requests) == 1


def test_labels_from_markup_train_a_model_of_the_visible_page(mlflow):
    def page(number):
        markup = json.dumps({"@type": "Product", "name": f"Mug {number}"})
        html = f'<script type="application/ld+json">{markup}</script><p>Welcome</p><h1>Mug {number}</h1><p>In stock</p>'
        return {"url": f"https://s{number % 3}.test/{number}", "html": html}

    write_settings(RANKER_ALONE)
    commands.import_files([write_rows("pages.jsonl", map(page, range(9)))], "shop", schema_org="Product")
    training = commands.train("shop", split=(100, 0, 0))
    assert mlflow.get_run(training.model.run_id).data.params["visible_only"] == "True"
    assert tick("retrain_on_change").skip_message == "shop is unchanged."


def test_an_mlflow_server_that_is_down_is_named(monkeypatch):
    add("few", [row("https://a.test/")])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        with pytest.raises(EmodelsError, match=r"(?s)MLflow failed.*MLFLOW_TRACKING_URI"):
            commands.train("shop")


def test_wrong_requests_are_refused_before_any_run():
    add("few", [row("https://a.test/")])
    with pytest.raises(UsageError, match=r"Unknown dataset 'shops'. Known: shop\."):
        commands.train("shops")
    with pytest.raises(UsageError, match="add up to 100"):
        commands.train("shop", split=(50, 10, 20))
    with pytest.raises(UsageError, match="Unknown model 'shop'"):
        registry.champion_folder("shop")
