"""What `emodels extract` does: pages from inputs, results to an output, and a summary on stderr."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from emodels_pipeline.config.fetch import RenderMode
from emodels_pipeline.config.settings import ClusterSettings, load_settings
from emodels_pipeline.document import Result
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.options import ExtractorOptions
from emodels_pipeline.extraction.run import Run, Workers
from emodels_pipeline.extraction.tables import for_products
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
    save_wrappers: bool = False,
    workers: int | None = None,
) -> int:
    """Extract, and return how many pages failed."""
    if save_wrappers and (options.wrapper is not None or not options.wrappers):
        raise UsageError("--save-wrappers cannot go with --no-wrappers or --wrapper.")
    picked = picked_columns(columns, output)
    settings = load_settings()
    pages = read_pages(inputs, settings.fetch, render=render, shows_item=lambda page: extractor.read(page).is_item)
    if output:
        check_output(output)
        check_apart(output, [*inputs, options.wrapper, options.schema])
    # The workers are the only parallelism: sums come out the same in one thread, and threads do not survive a fork.
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    extractor = options.build()
    is_flat = bool(flat or options.records or is_typed(output) or picked or variants)
    table = for_products(extractor.table(flat=is_flat), tuple(picked), variants)
    readers = workers or cluster_or(core_count(), settings.cluster, options)
    run = extractor.run(pages, workers=readers, saving=save_wrappers)
    counts: Counter[str] = Counter()
    write_results(_counting(run, counts, notes_shells=render == "never"), output, table)
    for line in [_summary(counts, extractor.is_list), *map(str, run.drifts)]:
        say(line)
    if save_wrappers:
        for line in [f"Saved {path}" for path in run.save_wrappers()] or ["There is no new wrapper of a site to save."]:
            say(line)
    return counts["failed"]


def picked_columns(columns: str | None, output: Path | None) -> list[str]:
    """Return the names in `--columns`, which only a table can have."""
    if columns is None:
        return []
    if not is_table(output):
        raise UsageError("--columns needs a table. Give an output that ends in .csv, .xlsx, .parquet or the like.")
    if not (names := [name.strip() for name in columns.split(",") if name.strip()]):
        raise UsageError("Name at least one column, as in --columns url,name,price.")
    return names


def cluster_or(processes: int, cluster: ClusterSettings | None, options: ExtractorOptions | None) -> Workers:
    """Return a cluster's workers, or else so many processes here. A light install has no way to a cluster."""
    if not (cluster and options and find_spec("celery")):
        return processes
    from emodels_pipeline.extraction.cluster import Cluster

    return Cluster(cluster, options)


def _counting(run: Run, counts: Counter[str], notes_shells: bool) -> Iterator[Result]:
    """Count pages by what read them, and report the first failures and empty shells as they pass."""
    for reading in track(run, "Extracting"):
        if reading.result.error is not None:
            counts["failed"] += 1
            if counts["failed"] <= _PAGES_SHOWN:
                say(reading.result.error)
        else:
            counts["by a wrapper" if reading.wrapper else "by the model"] += 1
            counts["no item"] += not reading.is_item
        if reading.is_empty_shell and notes_shells:
            counts["shells"] += 1
            if counts["shells"] <= _PAGES_SHOWN:
                say(f"{reading.result.url} {EMPTY_SHELL}")
        yield reading.result


def _summary(counts: Counter[str], is_list: bool) -> str:
    if not (read := {how: counts[how] for how in ("by a wrapper", "by the model", "failed") if counts[how]}):
        return "The input has no pages."
    summary = f"{counted(sum(read.values()), 'page')}: {', '.join(f'{count:,} {how}' for how, count in read.items())}."
    if is_list and counts["no item"]:
        summary += f" No list was found on {counts['no item']:,}."
    if counts["shells"]:
        summary += f" {counted(counts['shells'], 'empty shell')} gave no item."
    return summary
