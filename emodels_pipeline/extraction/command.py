"""What `emodels extract` does: pages from inputs, results to an output, and a summary on stderr."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from emodels_pipeline.config.cluster import ClusterSettings
from emodels_pipeline.config.fetch import RenderMode
from emodels_pipeline.config.settings import load_settings
from emodels_pipeline.document import Result
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.batch import Reading
from emodels_pipeline.extraction.options import ExtractorOptions
from emodels_pipeline.extraction.run import Run
from emodels_pipeline.extraction.tables import for_products
from emodels_pipeline.extraction.workers import Workers
from emodels_pipeline.extraction.writers import check_output, is_table, is_typed, write_results
from emodels_pipeline.processes import core_count
from emodels_pipeline.sources import read_pages
from emodels_pipeline.sources.inputs import check_apart
from emodels_pipeline.sources.rendering import EMPTY_SHELL
from emodels_pipeline.terminal import counted, say, track

_PAGES_SHOWN = 5


def extract(
    inputs: Sequence[str],
    output: Path | None,
    options: ExtractorOptions,
    *,
    render: RenderMode = "never",
    flat: bool = False,
    variants: bool = False,
    columns: str | None = None,
    wrappers: bool = True,
    save_wrappers: bool = False,
    precision: float | None = None,
    workers: int | None = None,
) -> int:
    """Extract, and return how many pages failed."""
    if save_wrappers and (options.wrapper is not None or not wrappers):
        raise UsageError("--save-wrappers cannot go with --no-wrappers or --wrapper.")
    picked = picked_columns(columns, output)
    settings = load_settings()
    pages = read_pages(inputs, settings.fetch, render=render, shows_item=lambda page: extractor.read(page).is_item)
    if output:
        check_output(output)
        check_apart(output, [*inputs, options.wrapper, options.schema])
    # The workers are the only parallelism: sums come out the same in one thread, and threads do not survive a fork.
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    extractor = options.build(wrappers=wrappers, precision=precision)
    is_flat = bool(flat or options.records or is_typed(output) or picked or variants)
    table = for_products(extractor.table(flat=is_flat), tuple(picked), variants)
    readers = workers or _all_workers(settings.cluster, options, wrappers, precision)
    run = extractor.run(pages, workers=readers, saving=save_wrappers)
    tally = _Tally(extractor.is_list, notes_shells=render == "never")
    write_results(tally.counting(run), output, table)
    for line in [tally.summary(), *map(str, run.drifts)]:
        say(line)
    if save_wrappers:
        for line in [f"Saved {path}" for path in run.save_wrappers()] or ["There is no new wrapper of a site to save."]:
            say(line)
    return tally.failed


def picked_columns(columns: str | None, output: Path | None) -> list[str]:
    """Return the names in `--columns`, which only a table can have."""
    if columns is None:
        return []
    if not is_table(output):
        raise UsageError("--columns needs a table. Give an output that ends in .csv, .xlsx, .parquet or the like.")
    if not (names := [name.strip() for name in columns.split(",") if name.strip()]):
        raise UsageError("Name at least one column, as in --columns url,name,price.")
    return names


def _all_workers(
    cluster: ClusterSettings | None, options: ExtractorOptions, wrappers: bool, precision: float | None
) -> Workers:
    """Return the cluster's workers, or else this machine's cores. A light install has no way to a cluster."""
    if not (cluster and find_spec("celery")):
        return core_count()
    from emodels_pipeline.extraction.cluster import Cluster

    return Cluster(cluster, options, wrappers=wrappers, precision=precision)


@dataclass
class _Tally:
    """Counts pages by what read them, and reports the first failures and empty shells as they pass."""

    is_list: bool
    notes_shells: bool
    by_wrapper: int = 0
    by_model: int = 0
    failed: int = 0
    shells: int = 0
    without_list: int = 0

    def counting(self, run: Run) -> Iterator[Result]:
        for reading in track(run, "Extracting"):
            self._count(reading)
            yield reading.result

    def _count(self, reading: Reading) -> None:
        if reading.result.error is not None:
            self.failed += 1
            if self.failed <= _PAGES_SHOWN:
                say(reading.result.error)
            return
        self.by_wrapper += reading.wrapper is not None
        self.by_model += reading.wrapper is None
        self.without_list += self.is_list and not reading.is_item
        if reading.is_empty_shell and self.notes_shells:
            self.shells += 1
            if self.shells <= _PAGES_SHOWN:
                say(f"{reading.result.url} {EMPTY_SHELL}")

    def summary(self) -> str:
        counts = {"by a wrapper": self.by_wrapper, "by the model": self.by_model, "failed": self.failed}
        if not (pages := sum(counts.values())):
            return "The input has no pages."
        parts = [f"{count:,} {how}" for how, count in counts.items() if count]
        sentences = [f"{counted(pages, 'page')}: {', '.join(parts)}."]
        if self.without_list:
            sentences.append(f"No list was found on {self.without_list:,}.")
        if self.shells:
            sentences.append(f"{counted(self.shells, 'empty shell')} gave no item.")
        return " ".join(sentences)
