"""A model of release 0.1.0 is trained again when it is first needed, since that takes minutes and the whole product.

Its trees knew their features only by position, so they cannot be converted. The version keeps its number, and with it
its wrappers and its place as champion. The old files stay, in `VERSION.format1`.
"""

import shutil
from pathlib import Path
from typing import Any

from emodels_pipeline.atomic import atomic_path, remove_folder, rename, scratch_folder
from emodels_pipeline.config.settings import ModelSettings
from emodels_pipeline.errors import EmodelsError, needing_full_install
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.migrations import migrated_repository
from emodels_pipeline.store.migrations.files import read_json
from emodels_pipeline.terminal import say

_EXPORTED_FILES = (
    *("model.json", "trees.json.gz", "profiles.npz", "encoder/model.safetensors", "encoder/tokenizer.json"),
    *("reader/model.safetensors", "reader/config.json", "reader/tokenizer*.json"),
    *("wrappers/*/state-??????.json", "wrappers/*/t*-v*-????????.json"),
)


def upgraded_model(folder: Path) -> Path:
    """Return the folder to load a model from. For an old model's export, that is the one in the repository."""
    if not _is_old(folder):
        return folder
    if export := read_json(folder / "export.json"):
        original = migrated_repository() / "models" / export["dataset"] / str(export["version"])
        if read_json(original.with_suffix(".json")).get("run_id") == export["run_id"] and original.exists():
            return upgraded_model(original)
    elif folder.with_suffix(".json").exists():
        with write_lock(folder.parent):
            if _is_old(folder):
                _train_again(folder)
    return folder


def upgraded_export(folder: Path) -> dict[str, Any]:
    """Return an exported folder's manifest. That of release 0.2.0 did not list its files."""
    files = (str(path.relative_to(folder)) for pattern in _EXPORTED_FILES for path in folder.glob(pattern))
    return {"files": list(files)} | read_json(folder / "export.json")


def _is_old(folder: Path) -> bool:
    return read_json(folder / "model.json").get("format") == 1


def _train_again(folder: Path) -> None:
    with needing_full_install():
        from emodels_pipeline.models.training import train_model
        from emodels_pipeline.store.datasets import DatasetVersion

    version = read_json(folder.with_suffix(".json"))
    title = f"Release 0.1.0 trained {version['dataset']}, version {version['version']}"
    try:
        data = DatasetVersion.load(version["dataset"], version["dataset_version"])
    except FileNotFoundError as error:
        raise EmodelsError(f"{title}. It must be trained again, so restore {error.filename} and its folder.") from error
    say(f"{title}. Training it again, once, on the same pages.")
    settings = ModelSettings.model_validate(version["settings"])
    with scratch_folder(folder.parent) as scratch:
        train_model(data.pages("train"), data.pages("validation"), settings, scratch / "model")
        _replace(folder, scratch / "model")


def _replace(folder: Path, draft: Path) -> None:
    """Until `model.json` is replaced, the folder counts as old, and its other files as of no use."""
    if not (kept := folder.with_suffix(".format1")).exists():
        with atomic_path(kept) as copy:
            shutil.copytree(folder, copy)
    remove_folder(folder / "reader")
    for path in sorted(draft.iterdir(), key=lambda path: path.name == "model.json"):
        rename(path, folder / path.name)
