"""Spiders that mend themselves: noticing a break, proposing a patch, and writing a spider from a target's crawl."""

import json
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from emodels_pipeline.config.settings import Settings
from emodels_pipeline.crawling.repair.literals import encoding_of, read_source
from emodels_pipeline.crawling.sources import ingest_source, scrapy_folder
from emodels_pipeline.errors import EmodelsError, UsageError, unknown
from emodels_pipeline.scrapyutils.opinion import champions_of
from emodels_pipeline.store.batches import source_folder
from emodels_pipeline.store.landing import source_for_spider, waiting_files
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.spider_history import Break, Repair, SpiderHistory, SpiderState, spider_states


def propose_repair(name: str, settings: Settings, project: Path, arguments: Mapping[str, str] = {}) -> Repair:
    """Find a patch for the breaks of a spider's last crawl, and store it. The spider's code runs in another process."""
    name, state = _state(name, settings)
    repair = Repair(breaks=state.breaks, diff="", proof=f"The last crawl of {name} had no break.", unmended=[])
    if state.breaks:
        own = settings.sources[name].arguments if name in settings.sources else {}
        job = {"source": name, "arguments": {**own, **arguments}, "models": champions_of(name, settings)}
        command, folder = [sys.executable, "-m", f"{__name__}.mending"], scrapy_folder(settings, project)
        done = subprocess.run(command, input=json.dumps(job), capture_output=True, text=True, cwd=folder, check=False)
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2]
            fault = f"{state.spider_class} cannot run here ({cause}). If it needs arguments, give them with -a."
            repair = repair.model_copy(update={"proof": fault, "unmended": [fault]})
        else:
            repair = Repair.model_validate_json(done.stdout)
    repair.save(name)
    return repair


def accept_breaks(name: str, settings: Settings) -> list[Break]:
    """Take what a spider now gives as its standard, and return the breaks that this dismisses."""
    name, state = _state(name, settings)
    with write_lock(source_folder(name)):
        if history := SpiderHistory.of(name):
            history.model_copy(update={"breaks": [], "sound": history.sound | history.latest, "latest": {}}).save(name)
    return state.breaks


def _state(name: str, settings: Settings) -> tuple[str, SpiderState]:
    """Find a source by its name or its spider's. A plain crawl's file may be waiting to be judged."""
    source = name if name in settings.sources else source_for_spider(name, settings)
    if source in waiting_files(settings):
        ingest_source(source, settings)
    if state := SpiderState.of(source):
        return source, state
    if name in settings.sources:
        raise UsageError(f"{name} has no crawl by a spider to go by. Run `emodels crawl {name}` while it works.")
    raise unknown("spider", name, [known for known, _ in spider_states()])


def apply_repair(repair: Repair) -> list[Path]:
    """Write the patch, unless one of its files has changed since it was read."""
    for name, (before, _) in repair.files.items():
        if read_source(name) != before:
            raise EmodelsError(f"{name} has changed meanwhile, so nothing was written. Run the command again.")
    for name, (_, after) in repair.files.items():
        Path(name).write_bytes(after.encode(encoding_of(name)))
    return list(map(Path, repair.files))
