"""Loading plug-ins, and choosing the one for a page, by its URL and the time of its capture."""

import importlib.util
import re
import sys
import traceback
from collections.abc import Iterable
from datetime import datetime
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from emodels_pipeline.document.page import stable_hash
from emodels_pipeline.errors import EmodelsError, unknown
from emodels_pipeline.plugins.extractors import IExtractor, LearnedExtractor
from emodels_pipeline.plugins.metadata import PipeMetadata, all_purpose_logger
from emodels_pipeline.plugins.routes import ExtractConfig, RouteError, RoutesConfig
from emodels_pipeline.sources.warc_record import as_utc

_NOT_A_PLUGIN = "The plug-in {} must set `extractor` to an instance, as in `extractor = MyExtractor()`."


class LoadError(EmodelsError, ValueError):
    """A plug-in cannot be loaded. It is also the `ValueError` that CmonCrawl's callers catch."""


class _RegisteredRoute(NamedTuple):
    name: str
    patterns: list[re.Pattern[str]]
    since: datetime | None
    to: datetime | None

    def takes(self, url: str, time: datetime | None) -> bool:
        is_early = time and self.since and as_utc(time) < as_utc(self.since)
        is_late = time and self.to and as_utc(time) >= as_utc(self.to)
        return not (is_early or is_late) and any(pattern.match(url) for pattern in self.patterns)


class Router:
    """Extractors by name, and routes to them. The first route that takes a page wins."""

    def __init__(self) -> None:
        self.modules: dict[str, IExtractor] = {}
        self._routes: list[_RegisteredRoute] = []
        self._shared: dict[str, Path] = {}

    def load_extractor(self, name: str, extractor: IExtractor) -> None:
        self.modules[name] = extractor

    def load_modules(self, folder: Path) -> None:
        """Run every Python file under the folder. One that defines no `extractor` is code for the others to share."""
        folder = Path(folder)
        if not folder.is_dir():
            raise RouteError(f"There is no folder {folder.absolute()}. `extractors_path` starts at the working folder.")
        # Hidden folders hold such things as an editor's checkpoints or a `.venv`.
        for path in sorted(folder.rglob("*.py")):
            if not any(part.startswith(".") for part in path.relative_to(folder).parts):
                module = _run_file(path, folder)
                if hasattr(module, "extractor") and path.stem != "__init__":
                    self._add(module, path)
                else:
                    self._shared[getattr(module, "NAME", path.stem)] = path

    def load_module_as_extractor(self, module_path: Path) -> IExtractor:
        path = Path(module_path)
        return self._add(_run_file(path, path.parent), path)

    def _add(self, module: ModuleType, path: Path) -> IExtractor:
        extractor: Any = getattr(module, "extractor", None)
        if isinstance(extractor, type) or not hasattr(extractor, "extract"):
            raise LoadError(_NOT_A_PLUGIN.format(path))
        if (name := str(getattr(module, "NAME", path.stem))) in self.modules:
            all_purpose_logger.warning("%s replaces an earlier plug-in that is also named %r.", path, name)
        self.load_extractor(name, extractor)
        return self.modules[name]

    def register_route(
        self, name: str, regex: str | Iterable[str], since: datetime | None = None, to: datetime | None = None
    ) -> None:
        """Send to an extractor the URLs that a regex matches from their start, if `since <= time < to`."""
        if name not in self.modules:
            if name in self._shared:
                raise LoadError(_NOT_A_PLUGIN.format(self._shared[name]))
            raise RouteError(str(unknown("extractor", name, self.modules)))
        try:
            patterns = list(map(re.compile, [regex] if isinstance(regex, str) else regex))
        except re.error as error:
            raise RouteError(f"The route {error.pattern!r} is not a regular expression: {error}") from error
        self._routes.append(_RegisteredRoute(name, patterns, since, to))

    def register_routes(self, config: Iterable[RoutesConfig]) -> None:
        for route in map(RoutesConfig.model_validate, config):
            for entry in route.extractors:
                options = entry.model_dump(exclude_defaults=True, exclude={"since", "to"})
                name = options.get("name", ", ".join(f"{key} {value}" for key, value in options.items()))
                if entry.name is None and name not in self.modules:
                    self.load_extractor(name, LearnedExtractor(entry))
                self.register_route(name, route.regexes, entry.since, entry.to)

    def name_for(self, url: str | None, time: datetime | None) -> str | None:
        """Return the name of the page's extractor, or None if no route takes the page."""
        return next((route.name for route in self._routes if route.takes(url or "", time)), None)

    def route(self, url: str | None, time: datetime | None, metadata: PipeMetadata | None = None) -> IExtractor:
        if (name := self.name_for(url, time)) is None:
            raise ValueError(f"No route takes {url!r} captured at {time}.")
        return self.modules[name]


def create_router(config: ExtractConfig) -> Router:
    router = Router()
    if config.extractors_path:
        router.load_modules(config.extractors_path)
    router.register_routes(config.routes)
    return router


def _run_file(path: Path, folder: Path) -> ModuleType:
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
