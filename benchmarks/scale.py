"""What ten times the pages costs: `python -m benchmarks.scale [--pages N] [--model-pages N]`.

Each step is a process of its own, so its CPU time includes starting up, and its memory is its peak.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from benchmarks.harness import Usage, emodels, measure, print_table
from benchmarks.scale_pages import write_pages

GROWTH, TIME_LIMIT, MEMORY_LIMIT = 10, 12, 1.5
SOURCE_PAGES = 200
DATASET = "products"

# No command builds a dataset without training on it.
_BUILD = f"""
from emodels_pipeline.config.settings import Settings
from emodels_pipeline.store import catalog, datasets
datasets.build_dataset("{DATASET}", catalog.dataset_settings("{DATASET}", Settings())).split_faults()
"""
_QUERIES = """
    COPY (SELECT field, count(value), count(DISTINCT site) FROM fields GROUP BY ALL) TO 'fields.csv';
    COPY (SELECT split, count(*) FROM splits GROUP BY ALL) TO 'splits.csv';
    COPY (SELECT url, labels FROM records WHERE markdown ILIKE '%copper kettle%') TO 'kettles.csv'
"""


def using(store: Path) -> None:
    os.environ["EMODELS_REPOSITORY"] = str(store.absolute())


def steps(pages: int, model_pages: int, wrapper: Path) -> Iterator[tuple[str, int, Usage]]:
    """Take one size through every step, in a store of its own."""
    using(Path(f"store-{pages}"))
    many = write_pages(Path(f"many-{pages}.parquet"), pages)
    yield "Import", pages, emodels("import", many, "--dataset", DATASET)
    yield "Building the dataset", pages, measure([sys.executable, "-c", _BUILD])
    yield "Three queries", pages, emodels("query", _QUERIES)
    yield "Extraction by wrapper", pages, emodels("extract", many, "--wrapper", wrapper, "-o", "items.jsonl")
    few = write_pages(Path(f"few-{model_pages}.parquet"), model_pages)
    by_model = ("--fields", "name,price,sku", "--no-wrappers", "--workers", 1)
    yield "Extraction by the model", model_pages, emodels("extract", few, *by_model, "-o", "items.jsonl")


def add_source(store: Path, name: str) -> Usage:
    using(store)
    return emodels("import", write_pages(Path(f"{name}.parquet"), SOURCE_PAGES), "--dataset", DATASET)


def idle_tick(store: Path) -> float:
    """Return the CPU time of a second tick of every sensor. The records are out of reach, so reading them fails."""
    import dagster as dg

    from emodels_pipeline.assets.definitions import build_definitions
    from emodels_pipeline.assets.instance import open_instance

    using(store)
    definitions = build_definitions(Path())
    repository = definitions.get_repository_def()

    def tick(cursors: dict[str, str | None]) -> None:
        for sensor in repository.sensor_defs:
            given = {"cursor": cursors.get(sensor.name), "resources": definitions.resources}
            with dg.build_sensor_context(
                instance_ref=instance.get_ref(), repository_def=repository, **given
            ) as context:
                cursors[sensor.name] = sensor.evaluate_tick(context).cursor

    with open_instance() as instance:
        tick(cursors := {})
        for path in list(store.glob("*/**/*.parquet")):
            path.unlink()
        started = time.process_time()
        tick(cursors)
        return time.process_time() - started


def compared(small: Usage, large: Usage) -> list[str]:
    return [
        f"{small.cpu_seconds:.1f}; {large.cpu_seconds:.1f}",
        f"{large.cpu_seconds / small.cpu_seconds:.2f}",
        f"{small.peak_megabytes:.0f}; {large.peak_megabytes:.0f}",
        f"{large.peak_megabytes / small.peak_megabytes:.2f}",
    ]


def rows(pages: int, model_pages: int) -> Iterator[list[str]]:
    using(Path("store-0"))
    emodels("wrapper", "learn", write_pages(Path("examples.parquet"), 8), "-o", wrapper := Path("wrapper.json"))
    small = list(steps(pages, model_pages, wrapper))
    large = steps(GROWTH * pages, GROWTH * model_pages, wrapper)
    for (step, few, before), (_, many, after) in zip(small, large, strict=True):
        yield [step, f"{few:,}; {many:,}", *compared(before, after)]
    stores = Path("store-0"), Path(f"store-{GROWTH * pages}")
    # The first command in a store also creates Dagster's databases, which would flatter the large one.
    add_source(stores[0], "first")
    sizes = f"{SOURCE_PAGES}; {GROWTH * pages:,}"
    yield [f"Adding {SOURCE_PAGES} pages to a store", sizes, *compared(*(add_source(s, "added") for s in stores))]
    short, long = map(idle_tick, stores)
    yield ["An idle tick, with no records to read", sizes, f"{short:.2f}; {long:.2f}", f"{long / short:.2f}", "", ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=10_000, help="the smaller size; the larger is ten times that")
    parser.add_argument("--model-pages", type=int, default=100, help="likewise, for the model")
    options = parser.parse_args()
    header = ["Step", "Pages", "CPU-seconds", f"Ratio (limit {TIME_LIMIT})", "MB", f"Ratio (limit {MEMORY_LIMIT})"]
    with tempfile.TemporaryDirectory(prefix="emodels-scale-") as folder, chdir(folder):
        print_table(header, rows(options.pages, options.model_pages))


if __name__ == "__main__":
    main()
