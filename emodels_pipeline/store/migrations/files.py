"""Old files as plain data, since today's classes may refuse yesterday's shape.

A model's manifest is moved forward in memory, at each reading: it may be the user's own, or read-only.
"""

import json
from pathlib import Path
from typing import Any

from emodels_pipeline.atomic import write_text

_ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
# The tagger has not seen the dataset, so it has as small a say as the reader had.
_BLEND = {"ranker": 1.0, "tagger.span": 0.1, "tagger.unread": 0.5, "tagger.behind": -0.1, "bias": 0.1}
# These cues changed no answer, and are no longer looked for.
_GONE_CUES = ("text.unit_price", "button.far_or_hidden", "url.ending")


def read_json(path: Path) -> dict[str, Any]:
    """A missing or damaged file is empty here, so that it stops no other. Whatever needs it will name it."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def write_json(path: Path, data: dict[str, Any]) -> None:
    write_text(path, json.dumps(data, indent=2) + "\n")


def upgraded_manifest(folder: Path, manifest: dict[str, Any]) -> dict[str, Any]:
    """A model of 0.2.0 keeps its trees. If its encoder is the shipped tagger's base, that replaces its reader."""
    if manifest["format"] != 2:
        return manifest
    if manifest.get("kind") == "list":
        return manifest | {"format": 3}
    encoder = (read_json(folder / "export.json") or manifest).get("encoder") or ""
    tagger = None
    if manifest.get("base_model") and encoder.partition("@")[0] == _ENGLISH_ENCODER:
        tagger = {"base": manifest["encoder"], "blends": dict.fromkeys(("plain", "role", "list"), _BLEND)}
    for field in manifest["fields"].values():
        field["weights"] = {cue: weight for cue, weight in field["weights"].items() if cue not in _GONE_CUES}
    return manifest | {"format": 3, "tagger": tagger, "tagger_dropped": False}
