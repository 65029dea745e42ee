"""What programs may rely on: public names, their parameters, commands, options, settings and Dagster's names."""

import importlib
import inspect
import re
from functools import cache
from pathlib import Path

import typer

from emodels_pipeline.assets.definitions import build_definitions
from emodels_pipeline.config.settings import Settings
from tests import manual

_PLAIN = (type(None), bool, int, float, str)
_BY_POSITION = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
_REQUIRED = "required"


@cache
def _manual():
    return "\n".join(page.read_text() for page in manual.PAGES)


def public_names():
    """Return the dotted names that the manual makes public, with the members that it mentions."""
    mentioned = set(re.findall(r"(?:(?<=\.)|(?<=`)|(?<=def ))\w+", _manual()))
    names = []
    for module, listed, _ in manual.table_rows(manual.DOCS / "api.md", "Module"):
        for name in manual.code_spans(listed):
            names.append(f"{re.sub(r'^[.]', 'emodels_pipeline.', module.strip('`'))}:{name}")
            found = resolve(names[-1])
            members = _own_members(found) if inspect.isclass(found) else ()
            names += [f"{names[-1]}.{member}" for member in sorted(members) if member in mentioned]
    return names


def _own_members(cls):
    own = [base for base in cls.__mro__ if base.__module__.startswith("emodels_pipeline")]
    members = {name for base in own for name in (*vars(base), *inspect.get_annotations(base))}
    return {name for name in members if not name.startswith("_")}


def resolve(name):
    """Return what a name such as `module:Class.member` stands for, or None for an attribute of instances."""
    module, _, path = name.partition(":")
    top, _, member = path.partition(".")
    found = getattr(importlib.import_module(module), top)
    if not member:
        return found
    return getattr(found, member, None) if member in _own_members(found) else getattr(found, member)


def parameters(name):
    """Return each parameter's name, kind and default. Only a plain default is spelled out."""
    found = resolve(name)
    if not callable(found) or not getattr(found, "__module__", "").startswith("emodels_pipeline"):
        return []
    try:
        signature = inspect.signature(found)
    except ValueError:
        return []
    return [[each.name, each.kind.name, _default(each)] for each in signature.parameters.values()]


def _default(parameter):
    if parameter.kind.name.startswith("VAR_"):
        return "optional"
    if parameter.default is parameter.empty:
        return _REQUIRED
    return repr(parameter.default) if type(parameter.default) in _PLAIN else "optional"


def broken_calls(old, new):
    """Yield the ways in which a call that fitted the old parameters would fail, or mean something else."""
    now = {name: (kind, default) for name, kind, default in new}
    for position, (name, kind, default) in enumerate(old):
        if name not in now:
            yield f"{name} is gone"
        elif kind in _BY_POSITION and (new[position:] or [[]])[0][:2] != [name, kind]:
            yield f"{name} has moved"
        elif default not in (_REQUIRED, now[name][1]):
            yield f"the default of {name} was {default}, and is {now[name][1]}"
    known = {name for name, _, _ in old}
    yield from (f"{name} is new and required" for name in now.keys() - known if now[name][1] == _REQUIRED)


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


def _is_only_received(name):
    """Say whether this is a class that the manual never calls, so that its constructor is private."""
    return inspect.isclass(resolve(name)) and f"{name.partition(':')[2]}(" not in _manual()


def interface():
    return {
        "names": {name: [] if _is_only_received(name) else parameters(name) for name in public_names()},
        "commands": commands(),
        "settings": settings(),
        "dagster": dagster_names(),
    }
