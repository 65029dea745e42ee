"""What `emodels extract` does: pages from inputs, results to an output, and a summary on stderr."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from emodels_pipeline.config.settings import load_settings
from emodels_pipeline.document import Result
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.options import ExtractorOptions
from emodels_pipeline.extraction.run import Run
from emodels_pipeline.extraction.writers import check_output, is_table, write_results
from emodels_pipeline.processes import core_count
from emodels_pipeline.sources import read_pages
from emodels_pipeline.terminal import counted, say, track

_FAILURES_SHOWN = 5


def extract(
    inputs: Sequence[str],
    output: Path | None,
    options: ExtractorOptions,
    *,
    flat: bool = False,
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
    pages = read_pages(inputs, load_settings().fetch)
    if output:
        _check_apart(output, inputs)
    # The workers are the only parallelism: sums come out the same in one thread, and threads do not survive a fork.
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    extractor = options.build(wrappers=wrappers, precision=precision)
    table = extractor.table(flat=flat or options.records, columns=picked)
    run = extractor.run(pages, workers=workers or core_count())
    tally = _Tally(extractor.is_list)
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
        raise UsageError("--columns needs a table. Give an output that ends in .csv, .tsv or .parquet.")
    if not (names := [name.strip() for name in columns.split(",") if name.strip()]):
        raise UsageError("Name at least one column, as in --columns url,name,price.")
    return names


def _check_apart(output: Path, inputs: Sequence[str]) -> None:
    check_output(output)
    if output.is_file() and any(Path(name).is_file() and output.samefile(name) for name in inputs if "://" not in name):
        raise UsageError(f"{output} is also an input, and would be lost. Choose another name for the output.")


class _Tally:
    """Counts pages by what read them, and reports the first failures as they pass."""

    def __init__(self, is_list: bool) -> None:
        self._is_list = is_list
        self.by_wrapper = self.by_model = self.failed = self.without_list = 0

    def counting(self, run: Run) -> Iterator[Result]:
        for reading in track(run, "Extracting"):
            if reading.result.error is not None:
                self.failed += 1
                if self.failed <= _FAILURES_SHOWN:
                    say(reading.result.error)
            else:
                self.by_wrapper += reading.wrapper is not None
                self.by_model += reading.wrapper is None
                self.without_list += self._is_list and not reading.is_item
            yield reading.result

    def summary(self) -> str:
        counts = {"by a wrapper": self.by_wrapper, "by the model": self.by_model, "failed": self.failed}
        if not (pages := sum(counts.values())):
            return "The input has no pages."
        summary = f"{counted(pages, 'page')}: {', '.join(f'{n:,} {how}' for how, n in counts.items() if n)}."
        return f"{summary} No list was found on {self.without_list:,}." if self.without_list else summary
