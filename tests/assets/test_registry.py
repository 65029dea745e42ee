"""The registry beside MLflow. Versions are registered from a stored model, so that nothing is trained."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from emodels_pipeline.config.settings import ModelSettings
from emodels_pipeline.models import challenger, registry
from emodels_pipeline.models.tracking import tracker
from tests.formats.releases import RELEASES

MODEL = RELEASES / "0.2.0" / "repository" / "models" / "shop" / "1"


@pytest.fixture
def shared(empty_mlflow, tmp_path):
    return f"sqlite:///{shutil.copy(empty_mlflow / 'mlflow.db', tmp_path)}"


@contextmanager
def working_in(repository, uri=""):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EMODELS_REPOSITORY", str(repository))
        patch.setenv("MLFLOW_TRACKING_URI", uri)
        with tracker() as connected:
            yield connected


def add_champion(mlflow):
    run_id = challenger.start_run("shop", mlflow, {})
    draft = shutil.copytree(MODEL, registry.models_folder("shop") / "draft")
    version = mlflow.register("shop", run_id, draft, {}, max(registry.model_versions("shop"), default=0) + 1)
    facts = {"dataset_version": "", "recipe": "", "settings": ModelSettings()}
    model = registry.ModelVersion(dataset="shop", version=version, run_id=run_id, **facts)
    draft.rename(model.folder)
    model.save()
    mlflow.finish(run_id)
    registry.promote(model, mlflow)
    return model


def test_two_repositories_on_one_mlflow_leave_each_other_alone(mlflow, repository, shared, tmp_path):
    with working_in(repository) as own:
        ours = [add_champion(own), add_champion(own)]
    with working_in(tmp_path / "other", shared) as other:
        add_champion(other)
        unfinished = challenger.start_run("shop", other, {})

    # The alias there is on a version 1 that is not ours.
    with working_in(repository, shared) as connected:
        assert registry.champion("shop") == ours[1]
        registry.follow_alias("shop", connected)
        assert registry.champion("shop") == ours[1]
        killed = challenger.start_run("shop", connected, {})
        challenger.start_run("shop", connected, {})
        assert [connected.client.get_run(run).info.status for run in (unfinished, killed)] == ["RUNNING", "KILLED"]
    with working_in(tmp_path / "other", shared) as other:
        registry.follow_alias("shop", other)
        assert registry.champion("shop").version == 1


def test_after_a_move_to_another_mlflow_any_version_can_be_promoted_there(mlflow, repository, shared):
    with working_in(repository) as own:
        first, _, last = (add_champion(own) for _ in range(3))
    assert not first.folder.exists()
    with working_in(repository, shared) as moved:
        registry.follow_alias("shop", moved)
        assert moved.aliased_version("shop") == last.version
        registry.promote(first, moved)
        assert (registry.champion_folder("shop") / "model.json").exists()
        assert moved.aliased_version("shop") == moved.registered("shop")[first.run_id].version
        moved.set_alias("shop", last.version)
        assert registry.champion("shop") == last


def test_a_copy_of_the_repository_has_mlflows_models_without_the_original(mlflow, repository, tmp_path):
    from mlflow.artifacts import download_artifacts

    with working_in(repository) as own:
        add_champion(own)
    copy = repository.rename(tmp_path / "another place")
    with working_in(copy) as connected:
        add_champion(connected)
        for version in ("1", "2"):
            uri = connected.client.get_model_version_download_uri("shop", version)
            assert uri.startswith(copy.as_uri())
            assert next(Path(download_artifacts(uri)).glob("artifacts/*/model.json"))
    assert not repository.exists()
