import logging
import socket
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from unittest.mock import Mock

import dagster as dg
import pytest
import yaml

from emodels_pipeline.apps.ui.run import run_ui
from emodels_pipeline.assets.definitions import build_definitions
from emodels_pipeline.assets.instance import CHANGE_TAG, LOCATION, PROCESS_TAG, open_instance
from emodels_pipeline.assets.outcomes import failure_of
from emodels_pipeline.atomic import atomic_path
from emodels_pipeline.crawling.monitoring.health import process_tag
from emodels_pipeline.errors import EmodelsError, UsageError
from tests.assets.projects import tick, write_settings

WORKSPACE = Path(__file__).parents[2] / "workspace.yaml"


def test_the_workspace_loads_the_whole_graph():
    (location,) = yaml.safe_load(WORKSPACE.read_text())["load_from"]
    definitions = import_module(location["python_module"]["module_name"]).defs()
    assert location["python_module"]["location_name"] == LOCATION
    dg.Definitions.validate_loadable(definitions)
    specs = {spec.key.path[0]: spec for spec in definitions.resolve_all_asset_specs()}
    chain = ["crawled_items", "extraction_records", "dataset", "model", "evaluation_report", "champion"]
    chain += ["site_wrappers", "extracted_items"]
    upstream = {name: {dep.asset_key.path[0] for dep in spec.deps} for name, spec in specs.items()}
    assert [upstream[name] - {"corrections"} for name in chain] == [set(), *({name} for name in chain[:-1])]
    assert "corrections" in upstream["dataset"]
    assert [specs[name].partitions_def.name for name in chain] == ["sources"] * 2 + ["datasets"] * 5 + ["targets"]
    assert all(spec.description for spec in specs.values())


def test_schedules_come_from_the_settings_and_everything_starts_switched_on():
    write_settings(
        '[sources.a-b]\nspider = "a"\nschedule = "0 3 * * *"\n[sources.a_b]\nspider = "b"\nschedule = "@daily"\n'
        '[datasets.shop]\nschedule = "0 5 * * 1"\n'
    )
    definitions = build_definitions(Path())
    assert len({schedule.name for schedule in definitions.schedules}) == 4
    assert {entry.default_status.value for entry in (*definitions.schedules, *definitions.sensors)} == {"RUNNING"}
    assert all(entry.description for entry in (*definitions.schedules, *definitions.sensors))
    (request,) = tick("crawl_a_b").run_requests
    assert (request.partition_key, request.tags["emodels/reason"]) == ("a_b", "The schedule of a_b, @daily, is due.")
    assert tick("train_shop").skip_message == "shop has no records."
    tick("keep_in_step")
    with open_instance() as instance:
        assert sorted(instance.get_dynamic_partitions("sources")) == ["a-b", "a_b"]


def test_a_schedule_that_is_not_cron_is_named():
    write_settings('[sources.acme]\nspider = "a"\nschedule = "every day"')
    with pytest.raises(UsageError, match="the schedule of acme, 'every day', is not in cron's form"):
        build_definitions(Path())


def test_a_run_whose_process_was_killed_is_failed_and_a_living_one_is_left(repository):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as doomed:
        tags = [{PROCESS_TAG: process_tag(doomed.pid)}, {PROCESS_TAG: process_tag()}, {PROCESS_TAG: "elsewhere 1 0"}]
        with open_instance() as instance:
            runs = [instance.add_run(dg.DagsterRun("train", tags=t, status=dg.DagsterRunStatus.STARTED)) for t in tags]
        doomed.kill()
    (draft := repository / "wrappers" / "shop" / ".emodels-0.tmp").mkdir(parents=True)
    with atomic_path(living := repository / "models" / "file") as other, open_instance() as instance:
        assert not draft.exists()
        other.write_text("whole")
        assert [instance.get_run_by_id(run.run_id).status.value for run in runs] == ["FAILURE", "STARTED", "STARTED"]
        assert str(failure_of(instance, runs[0].run_id)) == "The process that ran it was killed."
    assert living.read_text() == "whole"


def test_a_sensors_run_that_never_starts_is_failed_in_the_end(monkeypatch):
    with open_instance() as instance:
        tags = [{CHANGE_TAG: "train:shop:1"}, {}]
        runs = [instance.add_run(dg.DagsterRun("train", tags=t, status=dg.DagsterRunStatus.NOT_STARTED)) for t in tags]
    for patience, first in ((180, "NOT_STARTED"), (-2, "FAILURE")):
        monkeypatch.setattr("emodels_pipeline.assets.instance.START_SECONDS", patience)
        with open_instance() as instance:
            assert [instance.get_run_by_id(run.run_id).status.value for run in runs] == [first, "NOT_STARTED"]


def test_a_run_that_starts_leaves_the_logging_of_other_threads_runs_alone():
    with open_instance() as first, open_instance() as second:
        first.get_handlers()
        running = logging.Handler()
        running.close = Mock()
        second.get_handlers()
    running.close.assert_not_called()


@pytest.mark.parametrize("ports", [(3100, 3100, None), (3100, 3101, 3100)])
def test_the_ui_refuses_one_port_for_two_services(ports):
    with pytest.raises(UsageError, match="must differ"):
        run_ui(*ports)


def test_the_ui_names_a_port_that_is_taken():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(EmodelsError, match="another with --port"):
        run_ui(taken.getsockname()[1])
