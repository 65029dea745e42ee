"""Manifests as plain data. A step cannot use today's classes, which may refuse yesterday's shape."""

import json
from pathlib import Path
from typing import Any

from emodels_pipeline.atomic import write_text


def read_json(path: Path) -> dict[str, Any]:
    """A missing or damaged file is empty here, so that it stops no other. Whatever needs it will name it."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def write_json(path: Path, data: dict[str, Any]) -> None:
    write_text(path, json.dumps(data, indent=2) + "\n")
