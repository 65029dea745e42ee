"""What `emodels extract` does: pages from inputs, results to an output, and a summary on stderr."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from emodels_pipeline.config.settings import load_settings
from emodels_pipeline.document import Result
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.extractor import Extractor
from emodels_pipeline.extraction.run import Run
from emodels_pipeline.extraction.writers import check_output, write_results
from emodels_pipeline.processes import core_count
from emodels_pipeline.sources import read_pages
from emodels_pipeline.terminal import say, track

_FAILURES_SHOWN = 5


def extract(
    inputs: Sequence[str],
    output: Path | None = None,
    *,
    model: str | None = None,
    wrapper: Path | None = None,
    page_type: str | None = None,
    fields: str | None = None,
    wrappers: bool = True,
    save_wrappers: bool = False,
    precision: float | None = None,
    workers: int | None = None,
) -> int:
    """Extract with one of `model`, `wrapper`, `page_type` and `fields`, and return how many pages failed."""
    if sum(choice is not None for choice in (model, wrapper, page_type, fields)) != 1:
        raise UsageError("Give exactly one of --model, --wrapper, --page-type and --fields.")
    if save_wrappers and (model is None or not wrappers):
        raise UsageError("--save-wrappers needs --model, and cannot go with --no-wrappers.")
    if wrapper is not None and not wrappers:
        raise UsageError("--no-wrappers cannot go with --wrapper.")
    if precision is not None and model is None and fields is None:
        raise UsageError("--precision needs --model or --fields.")
    pages = read_pages(inputs, load_settings().fetch)
    if output:
        _check_apart(output, inputs)
    # The workers are the only parallelism: sums come out the same in one thread, and threads do not survive a fork.
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    if model is not None:
        extractor = Extractor.load(model, wrappers=wrappers, precision=precision)
    elif fields is not None:
        extractor = Extractor.for_fields(fields, wrappers=wrappers, precision=precision)
    else:
        extractor = Extractor.from_wrapper(wrapper) if wrapper is not None else Extractor.for_page_type(page_type or "")
    run = extractor.run(pages, workers=workers or core_count())
    tally: Counter[str] = Counter()
    write_results(_tallied(run, tally), output, extractor.fields)
    _report(run, tally, save_wrappers)
    return tally["failed"]


def _check_apart(output: Path, inputs: Sequence[str]) -> None:
    check_output(output)
    if output.is_file() and any(Path(name).is_file() and output.samefile(name) for name in inputs if "://" not in name):
        raise UsageError(f"{output} is also an input, and would be lost. Choose another name for the output.")


def _tallied(run: Run, tally: Counter[str]) -> Iterator[Result]:
    for reading in track(run, "Extracting"):
        error = reading.result.error
        tally["failed" if error is not None else "by a wrapper" if "wrapper" in reading.by else "by the model"] += 1
        if error is not None and tally["failed"] <= _FAILURES_SHOWN:
            say(error)
        yield reading.result


def _report(run: Run, tally: Counter[str], save_wrappers: bool) -> None:
    counts = ", ".join(f"{count:,} {how}" for how, count in sorted(tally.items()))
    say(f"{tally.total():,} page{'s' * (tally.total() != 1)}: {counts}." if tally else "The input has no pages.")
    for drift in run.drifts:
        say(str(drift))
    if save_wrappers:
        for line in [f"Saved {path}" for path in run.save_wrappers()] or ["There is no new wrapper of a site to save."]:
            say(line)
