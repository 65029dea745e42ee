"""Writing a champion, with all that it needs, to a folder that reads pages on any machine."""

import json
import os
import shutil
from pathlib import Path

from pydantic import ValidationError
from safetensors import safe_open
from safetensors.numpy import save

from emodels_pipeline.atomic import rename, scratch_folder
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction import stored_sites
from emodels_pipeline.models import registry
from emodels_pipeline.models.hub import model_file
from emodels_pipeline.store.manifests import Manifest
from emodels_pipeline.store.migrations.files import upgraded_manifest
from emodels_pipeline.store.migrations.models import upgraded_export
from emodels_pipeline.store.spider_history import spider_states

_MANIFEST = "export.json"


class Export(Manifest):
    """Which model a folder holds, the sites that it has wrappers for, and its other `files`."""

    dataset: str
    version: int
    run_id: str
    encoder: str | None
    sites: list[str]
    files: list[str]


def export_model(dataset: str, folder: Path) -> Export:
    """An earlier export in that folder is replaced, if nothing was added to it. Any other folder must be empty."""
    model, folder = registry.champion(dataset), folder.expanduser().resolve()
    if other := min(set(_files(folder)) - _exported_files(folder), default=None):
        raise UsageError(
            f"{folder} is no earlier export, or has other files too: {folder / other} would be lost. "
            "Give -o a new or an empty folder."
        )
    with scratch_folder(folder.parent) as scratch:
        draft = shutil.copytree(model.folder, scratch / "export")
        encoder, sites = _carry_encoder(draft), _carry_wrappers(dataset, draft / "wrappers")
        # For `EMODELS_RESCUE`. A break's examples would quote the site.
        for source, state in spider_states():
            breaks = [found.model_copy(update={"examples": []}) for found in state.breaks]
            state.model_copy(update={"breaks": breaks}).write(draft / "spiders" / f"{source}.json")
        export = Export(
            dataset=dataset,
            version=model.version,
            run_id=model.run_id,
            encoder=encoder,
            sites=sites,
            files=_files(draft),
        )
        export.write(draft / _MANIFEST)
        if folder.exists():
            folder.replace(scratch / "replaced")
        rename(draft, folder)
    return export


def _files(folder: Path) -> list[str]:
    """List all but the folders, of which a link to one is none."""
    paths = (path for path in (folder, *folder.rglob("*")) if os.path.lexists(path))
    return sorted(str(path.relative_to(folder)) for path in paths if path.is_symlink() or not path.is_dir())


def _exported_files(folder: Path) -> set[str]:
    try:
        return {_MANIFEST, *Export.model_validate(upgraded_export(folder)).files}
    except ValidationError:
        return set()


def _carry_encoder(folder: Path) -> str | None:
    """Copy the tokenizer and the token vectors, which are all that a model uses of its encoder and its base model."""
    manifest = upgraded_manifest(folder, json.loads((folder / "model.json").read_bytes()))
    # A model of lists has none.
    if "encoder" not in manifest:
        return None
    name, tagger = str(manifest["encoder"]), manifest["tagger"]
    manifest["encoder"] = _copy_vocabulary(name, folder / "encoder")
    if tagger:
        tagger["base"] = "encoder" if tagger["base"] == name else _copy_vocabulary(tagger["base"], folder / "base")
    (folder / "model.json").write_text(json.dumps(manifest), encoding="utf-8")
    return name


def _copy_vocabulary(name: str, folder: Path) -> str:
    folder.mkdir()
    shutil.copyfile(model_file(name, "tokenizer.json"), folder / "tokenizer.json")
    with safe_open(model_file(name, "model.safetensors"), "numpy") as weights:
        keys = [key for key in list(weights.keys()) if key.endswith("word_embeddings.weight")]
        # `save_file` would make a file that only its owner can read.
        (folder / "model.safetensors").write_bytes(save({key: weights.get_tensor(key) for key in keys}))
    return folder.name


def _carry_wrappers(dataset: str, folder: Path) -> list[str]:
    sites = [site for site in stored_sites(dataset) if site.templates]
    for site in sites:
        home = site.templates[0].path.parent
        (folder / home.name).mkdir(parents=True)
        for path in (max(home.glob("state-*.json")), *(wrapper.path for wrapper in site.templates)):
            shutil.copy(path, folder / home.name)
    return [site.site for site in sites]
