"""A program written against an earlier release keeps working, and what it stored gives the same results."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from tests.formats import interface, outputs

RELEASES = sorted(Path(__file__).with_name("released").iterdir())


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def promised(release):
    return json.loads((release / "interface.json").read_text())


@pytest.fixture
def recorded(release):
    """What the release gave. Its files are copied to the working folder."""
    shutil.copytree(release, Path(), dirs_exist_ok=True)
    return json.loads(gzip.decompress((release / "outputs.json.gz").read_bytes()))


def roughly(value):
    """Allow for the last digit of a confidence, which may differ between processors."""
    if isinstance(value, dict):
        return {key: pytest.approx(v, abs=0.002) if key == "confidence" else roughly(v) for key, v in value.items()}
    return [roughly(entry) for entry in value] if isinstance(value, list) else value


@pytest.mark.parametrize("view", outputs.VIEWS)
def test_a_view_has_the_same_rows(recorded, view):
    assert outputs.view(view) == recorded["views"][view] != []


@pytest.mark.parametrize("way", outputs.BY_MODEL)
def test_a_model_gives_the_same_values_and_confidences(recorded, way):
    assert outputs.BY_MODEL[way]() == roughly(recorded["models"][way])


@pytest.mark.parametrize("part", ["trees", "reader"])
def test_the_recording_depends_on_the_models_own(recorded, part):
    folder = Path("tuned/models/tuned/1")
    if part == "reader":
        manifest = json.loads((folder / "model.json").read_text())
        (folder / "model.json").write_text(json.dumps(manifest | {"base_model": None}))
    else:
        shared, *own = json.loads(gzip.decompress((folder / "trees.json.gz").read_bytes()))
        (folder / "trees.json.gz").write_bytes(gzip.compress(json.dumps([shared, *([] for _ in own)]).encode()))
    assert outputs.trees_and_reader() != roughly(recorded["models"]["trees_and_reader"])


def test_a_wrapper_of_each_kind_gives_the_same_values_and_confidences(recorded):
    assert {kind: outputs.wrapper(kind) for kind in recorded["wrappers"]} == roughly(recorded["wrappers"])


def test_every_public_name_takes_the_same_calls(promised):
    faults = [
        f"{name}: {fault}"
        for name, old in promised["names"].items()
        for fault in interface.broken_calls(old, interface.parameters(name))
        if old
    ]
    assert faults == []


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
