"""What an earlier release stored is moved forward here, so that the rest of the code knows only today's shape.

A step is a module `step_NN_what`, with two functions. `pending(root)` lists what is still in the old shape, judged
by the files themselves. `apply(path)` moves one of those forward, so that it may be killed anywhere and run again.
It reads the old files as plain data and writes today's shape. It is given its paths, not `migrated_repository`.

Files that can also live outside a repository are moved forward as they are opened: see `files` and `models`.
"""

import os
import pkgutil
from functools import cache
from importlib import import_module
from pathlib import Path

from emodels_pipeline.config.environment import repository
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.manifests import Manifest

_FILE = "migrations.json"
_STEPS = sorted(module.name for module in pkgutil.iter_modules(__path__) if module.name.startswith("step_"))


class _Applied(Manifest):
    steps: list[str] = []


def migrated_repository() -> Path:
    """Return the repository, which is moved forward at its first use."""
    if (root := repository()).is_dir():
        _migrate_once(root)
    return root


def migrate(root: Path) -> None:
    """Run the steps that a repository has not had. A read-only one is fine if they would change nothing."""
    if not (steps := _missing_steps(root)):
        return
    if not os.access(root, os.W_OK):
        if any(import_module(f"{__name__}.{step}").pending(root) for step in steps):
            raise EmodelsError(f"An earlier release wrote {root}, and it is read-only. Make it writable to upgrade it.")
        return
    with write_lock(root / "locks" / "migrations"):
        for name in _missing_steps(root):
            step = import_module(f"{__name__}.{name}")
            for path in step.pending(root):
                step.apply(path)
            _Applied(steps=_STEPS[: _STEPS.index(name) + 1]).write(root / _FILE)


_migrate_once = cache(migrate)


def _missing_steps(root: Path) -> list[str]:
    applied = _Applied.read_or_empty(root / _FILE).steps
    if later := set(applied) - set(_STEPS):
        raise EmodelsError(f"A later release has changed {root} ({min(later)}). Upgrade emodels-pipeline.")
    return [step for step in _STEPS if step not in applied]
