"""Pretrained models, from a folder or the Hugging Face Hub. What was downloaded once is never asked for again.

A model on the Hub is named `owner/name`, or `owner/name@revision` for one commit, tag or branch.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from emodels_pipeline.errors import EmodelsError, needing_full_install

T = TypeVar("T")


def model_file(name: str, filename: str) -> Path:
    """Return the path of one of a model's files."""
    if (folder := Path(name).expanduser()).is_dir():
        if not (folder / filename).exists():
            raise EmodelsError(f"The model in {folder} has no {filename}. Choose another.")
        return folder / filename
    from huggingface_hub import hf_hub_download

    repository, revision = _address(name)

    def download(offline: bool) -> Path:
        return Path(hf_hub_download(repository, filename, revision=revision, local_files_only=offline))

    return _cached_first(name, download)


def optional_settings(name: str, filename: str) -> dict[str, Any]:
    """Return one of a model's JSON files, which is empty if the model has none."""
    from huggingface_hub import try_to_load_from_cache

    if not Path(name).expanduser().is_dir():
        repository, revision = _address(name)
        # The cache also remembers that a file does not exist.
        if not isinstance(try_to_load_from_cache(repository, filename, revision=revision), str | None):
            return {}
    try:
        return dict(json.loads(model_file(name, filename).read_bytes()))
    except EmodelsError:
        return {}


def with_revision(name: str) -> str:
    """Return a name that keeps to the files in use now, whatever the model's owner publishes later."""
    if Path(name).expanduser().is_dir():
        return name
    # The cache has a folder for each commit.
    return f"{_address(name)[0]}@{model_file(name, 'tokenizer.json').parent.name}"


def load_transformer(name: str, auto_class: str) -> tuple[Any, Any]:
    """Return a model's tokenizer, and its network as one of transformers' `AutoModel...` classes loads it."""
    with needing_full_install():
        import transformers

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    # Loaded without its code, such a model may pass for a standard one, and give nonsense.
    if "auto_map" in json.loads(model_file(name, "config.json").read_bytes()):
        raise EmodelsError(f"The model {name!r} comes with code of its own, which is never run here. Choose another.")
    # The cache may have only the files that token vectors need. Without these, the tokenizer's kind would be guessed.
    for filename in ("tokenizer_config.json", "special_tokens_map.json"):
        optional_settings(name, filename)
    source, revision = _address(name)

    def load(offline: bool) -> tuple[Any, Any]:
        options = {"revision": revision, "local_files_only": offline, "trust_remote_code": False}
        network = getattr(transformers, auto_class).from_pretrained(source, dtype="float32", **options)
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, **options)
        # Without its files, a tokenizer still loads, and knows only its special tokens.
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise OSError("its tokenizer's files are missing")
        return tokenizer, network.eval()

    return _cached_first(name, load)


def _address(name: str) -> tuple[str, str | None]:
    """Return a folder or a repository, and the revision that is asked for."""
    if (folder := Path(name).expanduser()).is_dir():
        return str(folder), None
    repository, _, revision = name.partition("@")
    return repository, revision or None


def _cached_first(name: str, load: Callable[[bool], T]) -> T:
    with suppress(OSError, ValueError):
        return load(True)
    try:
        return load(False)
    except Exception as error:  # The Hub's client lets through the errors of whichever HTTP library it uses.
        cause = str(error).partition("\n")[0]
        raise EmodelsError(
            f"The model {name!r} cannot be loaded or downloaded ({cause}). To use a local folder, run `hf download "
            f"{_address(name)[0]} --local-dir FOLDER` on a machine that reaches the Hub, and give FOLDER as "
            "--base-model, or as `base_model` or `encoder` in emodels.toml."
        ) from error
