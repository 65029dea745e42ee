"""DuckDB, in memory, over the Parquet files. With no database file there is no lock, and no reader ever waits."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa

from emodels_pipeline.config.settings import DatasetSettings
from emodels_pipeline.store.batches import RECORDS_FILE, StoredBatch
from emodels_pipeline.store.records import CORRECTORS, MODEL, SCHEMA, SELECTOR

SPLITS = ("train", "validation", "test")

_COLLAPSED = pa.schema(dict.fromkeys(("filename", "item_class", "field"), pa.string()))

# Of all the fetches of a page a corrected one wins, or else the latest while its spider worked, with all its items.
# A selector's miss is a null label, unless its field has collapsed: then the field is unknown.
_LATEST = f"""
    WITH winners AS (
        SELECT * FROM stored
        WHERE visit_id IN (
            SELECT arg_max(visit_id, (labelled_by IN {CORRECTORS}, is_sound, fetched_at, stored_at, row, filename))
            FROM (SELECT *, filename NOT IN (FROM broken) AS is_sound FROM stored) GROUP BY page_id
        )
    ), collapses AS (
        SELECT filename, item_class, list(field) AS fields FROM collapsed GROUP BY ALL
    ), judged AS (
        SELECT winners.*, [
            part.field FOR part IN parts
            IF part.value IS NULL AND labelled_by = '{SELECTOR}' AND list_contains(collapses.fields, part.field)
        ] AS unknown
        FROM winners LEFT JOIN collapses USING (filename, item_class)
    )
    SELECT * EXCLUDE (unknown) REPLACE (
        [part FOR part IN parts IF NOT list_contains(unknown, part.field)] AS parts,
        CASE WHEN len(unknown) = 0 THEN labels
            ELSE json_merge_patch(labels, to_json(map(unknown, [NULL::VARCHAR FOR field IN unknown])))::VARCHAR
        END AS labels,
        digest || array_to_string(unknown, ',') AS digest
    )
    FROM judged
"""


def literal(text: str) -> str:
    """Quote a text for SQL. A view cannot take parameters."""
    return "'{}'".format(text.replace("'", "''").replace("\0", ""))


def create_view(connection: duckdb.DuckDBPyConnection, name: str, paths: Sequence[Path], schema: pa.Schema) -> None:
    """Show Parquet files, of which there may be none, as one view, with each row's `filename`."""
    if paths:
        # DuckDB takes every path for a pattern.
        patterns = [glob.escape(str(path)) for path in paths]
        connection.read_parquet(patterns, filename=True, hive_partitioning=False).create_view(name)
    else:
        connection.register(name, schema.append(pa.field("filename", pa.string())).empty_table())


@contextmanager
def latest_records(batches: Sequence[StoredBatch], memory: str) -> Iterator[duckdb.DuckDBPyConnection]:
    """Open a connection whose view `latest` has the batches' current records. Past `memory`, it spills to disk."""
    with TemporaryDirectory(prefix="emodels-") as spill:
        options = {"autoinstall_known_extensions": "false", "temp_directory": spill, "memory_limit": memory}
        # Each thread holds a row group, so the memory that is needed grows with their number.
        with duckdb.connect(config={**options, "threads": 2, "enable_external_file_cache": False}) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            create_view(connection, "stored", [batch.folder / RECORDS_FILE for batch in batches], SCHEMA)
            collapses = [(batch.folder / RECORDS_FILE, collapse) for batch in batches for collapse in batch.collapses]
            rows = [{"filename": str(path), **collapse._asdict()} for path, collapse in collapses]
            connection.register("collapsed", pa.Table.from_pylist(rows, _COLLAPSED))
            broken = [str(batch.folder / RECORDS_FILE) for batch in batches if batch.report and batch.report.is_broken]
            connection.register("broken", pa.table({"filename": pa.array(broken, pa.string())}))
            connection.execute(f"CREATE VIEW latest AS {_LATEST}")
            yield connection


def bucket_splits(shares: tuple[int, int, int]) -> list[str]:
    """Return each bucket's split, given the percentages of train, validation and test. So a site never moves."""
    train, validation, test = shares
    return ["test"] * test + ["validation"] * validation + ["train"] * train


def needs_page_split(site_buckets: list[int], shares: tuple[int, int, int]) -> bool:
    """Say whether splitting by site would leave train, or a test split that was asked for, without a site."""
    splits = bucket_splits(shares)
    filled = {splits[bucket] for bucket in site_buckets}
    return "train" not in filled or ("test" in splits and "test" not in filled)


def select_members(connection: duckdb.DuckDBPyConnection, dataset: DatasetSettings) -> tuple[str, bool]:
    """Return the SQL for a dataset's records, each with its `split`, and whether it has to split by page."""
    classes = ", ".join(map(literal, dataset.item_classes)) or "NULL"
    members = f"FROM latest WHERE item_class IN ({classes})"
    if not dataset.model_labels:
        members += f" AND labelled_by <> '{MODEL}'"
    buckets = [bucket for (bucket,) in connection.execute(f"SELECT DISTINCT site_bucket {members}").fetchall()]
    by_page = needs_page_split(buckets, dataset.split)
    bucket = "page_bucket" if by_page else "site_bucket"
    return f"SELECT *, {bucket_splits(dataset.split)}[{bucket} + 1] AS split {members}", by_page
