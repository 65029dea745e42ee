"""What programs may rely on: public names, commands, options, settings and Dagster's names.

At a release, this module's output goes to `interface.json` beside what `record` has stored.
"""

import importlib
import json
import re
from pathlib import Path

import typer

from emodels_pipeline.assets.definitions import build_definitions
from emodels_pipeline.config.settings import Settings
from tests import manual


def public_names():
    """Return the names that `docs/api.md` lists, as `module:name`."""
    return [
        f"{re.sub(r'^[.]', 'emodels_pipeline.', module.strip('`'))}:{name}"
        for module, listed in manual.table_rows(manual.DOCS / "api.md", "Module")
        for name in manual.code_spans(listed)
    ]


def exists(name):
    module, _, member = name.partition(":")
    return hasattr(importlib.import_module(module), member)


def commands():
    """Map each command to its options, and to whether each of its arguments is required."""
    return {
        name: {
            "options": sorted(manual.options_of(name)),
            "switches": sorted(flag for each in parser.params if getattr(each, "is_flag", 0) for flag in each.opts),
            "required": sorted(each.opts[0] for each in parser.params if each.required and _is_option(each)),
            "arguments": [each.required for each in parser.params if not _is_option(each)],
        }
        for name, parser in manual.commands().items()
    }


def _is_option(parameter):
    return isinstance(parameter, typer.core.TyperOption)


def settings():
    """Map each key of `emodels.toml` to whether it is required."""
    schema = Settings.model_json_schema()

    def walk(path, node):
        if "$ref" in node:
            yield from walk(path, schema["$defs"][node["$ref"].rpartition("/")[2]])
        for other in node.get("anyOf", ()):
            yield from walk(path, other)
        if isinstance(named := node.get("additionalProperties"), dict):
            yield from walk(f"{path}NAME.", named)
        for key, child in node.get("properties", {}).items():
            yield f"{path}{key}", key in node.get("required", ())
            yield from walk(f"{path}{key}.", child)

    return dict(walk("", schema))


def dagster_names():
    repository = build_definitions(Path()).get_repository_def()
    assets = repository.asset_graph
    return sorted(
        [
            *(f"asset {key.to_user_string()}" for key in assets.get_all_asset_keys()),
            *(f"check {key.name}" for key in assets.asset_check_keys),
            *(f"job {name}" for name in repository.job_names if not name.startswith("_")),
            *(f"sensor {sensor.name}" for sensor in repository.sensor_defs),
            *(f"schedule {schedule.name}" for schedule in repository.schedule_defs),
        ]
    )


def interface():
    return {"names": public_names(), "commands": commands(), "settings": settings(), "dagster": dagster_names()}


if __name__ == "__main__":
    print(json.dumps(interface(), indent=0))
