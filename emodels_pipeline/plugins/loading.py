"""Running the Python files that define plug-ins."""

import importlib.util
import sys
import traceback
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

from emodels_pipeline.document.page import stable_hash
from emodels_pipeline.errors import EmodelsError


class LoadError(EmodelsError, ValueError):
    """A plug-in cannot be loaded. It is also the `ValueError` that CmonCrawl's callers catch."""


def load_module(path: Path, folder: Path) -> ModuleType:
    """Run a file of the folder. It may import its neighbours, by their plain names or relatively."""
    root = str(folder.resolve())
    # At the end of the path, a plug-in named `html.py` hides nothing.
    if root not in sys.path:
        sys.path.append(root)
    package = ModuleSpec(f"_plugins_{stable_hash(root) % 16**12:x}", None, is_package=True)
    package.submodule_search_locations = [root]
    sys.modules.setdefault(package.name, importlib.util.module_from_spec(package))
    parts = [part.replace(".", "_") for part in path.relative_to(folder).with_suffix("").parts if part != "__init__"]
    spec = importlib.util.spec_from_file_location(".".join([package.name, *parts]), path.absolute())
    if spec is None or spec.loader is None:
        raise LoadError(f"The plug-in {path} is not a Python file.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        del sys.modules[spec.name]
        moved = isinstance(error, ModuleNotFoundError) and error.name == "cmoncrawl"
        advice = " Import the same names from emodels_pipeline.plugins." if moved else ""
        raise LoadError(f"The plug-in {path} cannot be loaded: {explain(error)}.{advice}") from error
    return module


def explain(error: BaseException) -> str:
    """Spell out an error from a plug-in, with the last line of the plug-in's own code that it passed."""
    places = [
        f" (line {line} of {Path(frame.f_code.co_filename).name})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").startswith("_plugins_") and frame.f_code.co_filename.endswith(".py")
    ]
    return f"{type(error).__name__}: {error}{''.join(places[-1:])}"
