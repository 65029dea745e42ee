"""Writing a champion, with all that it needs, to a folder that reads pages on any machine."""

import json
import shutil
from pathlib import Path

from safetensors import safe_open
from safetensors.numpy import save

from emodels_pipeline.atomic import rename, scratch_folder
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction import stored_sites
from emodels_pipeline.models import registry
from emodels_pipeline.models.hub import model_file
from emodels_pipeline.store.manifests import Manifest

_ENCODER = "encoder"
_NOTE_FILE = "export.json"


class Export(Manifest):
    """Which model a folder holds, and the sites that it has wrappers for."""

    dataset: str
    version: int
    run_id: str
    encoder: str | None
    sites: list[str]


def export_model(dataset: str, folder: Path) -> Export:
    """An earlier export in that folder is replaced. Any other folder must be empty."""
    model, folder = registry.champion(dataset), folder.expanduser().resolve()
    if folder.is_file() or (folder.exists() and any(folder.iterdir()) and not (folder / _NOTE_FILE).exists()):
        raise UsageError(f"{folder} exists, and is no earlier export. Give -o a new or an empty folder.")
    with scratch_folder(folder.parent) as scratch:
        draft = shutil.copytree(model.folder, scratch / "export")
        encoder, sites = _carry_encoder(draft), _carry_wrappers(dataset, draft / "wrappers")
        export = Export(dataset=dataset, version=model.version, run_id=model.run_id, encoder=encoder, sites=sites)
        export.write(draft / _NOTE_FILE)
        if folder.exists():
            folder.replace(scratch / "replaced")
        rename(draft, folder)
    return export


def _carry_encoder(folder: Path) -> str | None:
    """Copy the tokenizer and the token vectors, which are all that a model uses of its encoder. Return its name."""
    manifest = json.loads((folder / "model.json").read_bytes())
    # A model of lists has none.
    if "encoder" not in manifest:
        return None
    name = str(manifest["encoder"])
    (folder / _ENCODER).mkdir()
    shutil.copyfile(model_file(name, "tokenizer.json"), folder / _ENCODER / "tokenizer.json")
    with safe_open(model_file(name, "model.safetensors"), "numpy") as weights:
        tables = {
            key: weights.get_tensor(key) for key in list(weights.keys()) if key.endswith("word_embeddings.weight")
        }
    # `save_file` would make a file that only its owner can read.
    (folder / _ENCODER / "model.safetensors").write_bytes(save(tables))
    (folder / "model.json").write_text(json.dumps(manifest | {"encoder": _ENCODER}), encoding="utf-8")
    return name


def _carry_wrappers(dataset: str, folder: Path) -> list[str]:
    sites = [site for site in stored_sites(dataset) if site.templates]
    for site in sites:
        home = site.templates[0].path.parent
        (folder / home.name).mkdir(parents=True)
        for path in (max(home.glob("state-*.json")), *(wrapper.path for wrapper in site.templates)):
            shutil.copy(path, folder / home.name)
    return [site.site for site in sites]
