"""A program that follows the last release's manual keeps working."""

import json

import pytest

from tests.formats import interface
from tests.formats.releases import RELEASES


@pytest.fixture
def promised():
    return json.loads(max(RELEASES.glob("*/interface.json")).read_text())


def test_every_public_name_is_still_there(promised):
    assert [name for name in promised["names"] if not interface.exists(name)] == []


def test_every_command_takes_the_same_options_and_arguments(promised):
    commands = interface.commands()
    for name, old in promised["commands"].items():
        new, known = commands[name], len(old["arguments"])
        assert set(old["options"]) <= set(new["options"]), name
        assert set(new["switches"]) & set(old["options"]) == set(old["switches"]), name
        assert set(new["required"]) <= set(old["required"]), name
        assert len(new["arguments"]) >= known, name
        assert sum(new["arguments"]) <= sum(old["arguments"]), name


def test_every_setting_is_known_and_no_other_is_required(promised):
    old, new = promised["settings"], interface.settings()
    assert old.keys() - new.keys() == set()
    tables = {key.rpartition(".")[0] for key in old}
    assert [key for key in new if new[key] and not old.get(key) and key.rpartition(".")[0] in tables] == []


def test_every_asset_check_job_sensor_and_schedule_keeps_its_name(promised):
    assert set(promised["dagster"]) <= set(interface.dagster_names())
