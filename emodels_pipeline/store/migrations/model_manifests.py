"""A model of release 0.2.0 is converted each time it is loaded, so that its folder may be read-only."""

import json
from pathlib import Path
from typing import Any

_ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
# The tagger has not seen the dataset, so it has as small a say as the reader had.
_BLEND = {"ranker": 1.0, "tagger.span": 0.1, "tagger.unread": 0.5, "tagger.behind": -0.1, "bias": 0.1}


def upgraded_manifest(folder: Path, manifest: dict[str, Any]) -> dict[str, Any]:
    """Its trees stay as they are. If its encoder is the shipped tagger's base, that tagger takes its reader's place."""
    if manifest["format"] != 2:
        return manifest
    export = folder / "export.json"
    encoder = (json.loads(export.read_bytes()) if export.exists() else manifest).get("encoder") or ""
    tagger = None
    if manifest.get("base_model") and encoder.partition("@")[0] == _ENGLISH_ENCODER:
        tagger = {"base": manifest["encoder"], "blends": dict.fromkeys(("plain", "role", "list"), _BLEND)}
    return manifest | {"format": 3, "tagger": tagger, "tagger_dropped": False}
