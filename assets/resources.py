"""What assets are given: the user's project, and the options that its command keeps from Dagster."""

import json
import uuid
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

import dagster as dg
from pydantic import PrivateAttr

from emodels_pipeline.assets.instance import claim_run, subject_of
from emodels_pipeline.config.settings import Settings, load_settings
from emodels_pipeline.crawling.monitoring.health import Subject
from emodels_pipeline.errors import UsageError
from emodels_pipeline.spiders.demo.project import demo_folder, running_demo

_WITHHELD_TAG = "emodels/withheld"

_withheld_here: dict[str, str] = {}


class Project(dg.ConfigurableResource):
    """The folder that holds `emodels.toml`. The file is read at each use, so an edit needs no restart.

    Setting it up claims the run, so every asset takes it.
    """

    folder: str
    on_workers: bool = False
    _demo: Settings | None = PrivateAttr(None)

    def settings(self) -> Settings:
        return self._demo or load_settings(Path(self.folder))

    def withheld(self, run: dg.DagsterRun) -> dict[str, Any]:
        if _WITHHELD_TAG not in run.tags:
            return {}
        with _options_store(self.settings()) as store:
            if text := store.get(run.tags[_WITHHELD_TAG]):
                return dict(json.loads(text))
        raise UsageError("This run had options, such as -a or -s, whose values are never kept. Run its command again.")

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        # A run outlives the workers that run its steps.
        if context.run and context.instance and not self.on_workers:
            claim_run(context.instance, context.run)
        subject = context.run and subject_of(context.run)
        with running_demo() if subject and self._is_demos(subject) else nullcontext() as self._demo:
            yield self

    def _is_demos(self, subject: Subject) -> bool:
        """The demo's sources, dataset and target can be run from any project that has none of the same name."""

        def names_it(folder: Path) -> bool:
            return subject.name in getattr(load_settings(folder), subject.kind, ())

        return names_it(demo_folder()) and (demo_folder().samefile(self.folder) or not names_it(Path(self.folder)))


@contextmanager
def withholding(options: Mapping[str, Any], settings: Settings) -> Iterator[dict[str, str]]:
    """Hold options that may be secret, since Dagster keeps all that it gets. Yield the tags that lead a run to them."""
    if not any(options.values()):
        yield {}
        return
    key = f"emodels-options-{uuid.uuid4().hex}"
    with _options_store(settings) as store:
        if settings.cluster:
            # The expiry is for a command that is killed.
            store.set(key, json.dumps(options), ex=timedelta(days=1))
        else:
            store[key] = json.dumps(options)
        try:
            yield {_WITHHELD_TAG: key}
        finally:
            del store[key]


def _options_store(settings: Settings) -> AbstractContextManager[Any]:
    """This process's memory or, for workers, Redis."""
    if not settings.cluster:
        return nullcontext(_withheld_here)
    from emodels_pipeline.assets.cluster import connect

    return connect(settings.cluster)
