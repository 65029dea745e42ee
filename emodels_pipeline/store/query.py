"""A user's SQL over the views `records`, `fields`, `splits`, `items`, `history` and `changes`."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from emodels_pipeline.config.environment import repository
from emodels_pipeline.config.settings import Settings
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.store import extracted
from emodels_pipeline.store.batches import RECORDS_FILE, live_batches
from emodels_pipeline.store.catalog import all_datasets
from emodels_pipeline.store.formats import is_whole, whole_files
from emodels_pipeline.store.manifests import DamagedStore
from emodels_pipeline.store.views import create_view, latest_records, literal, select_members
from emodels_pipeline.terminal import say

MAX_SECONDS = 60

_MEMORY = "1GB"
# Other table functions read files or change settings.
_HARMLESS_FUNCTIONS = ("unnest", "range", "generate_series", "json_each", "json_tree")
_ROWS_AT_ONCE = 256
_IDENTITY = "source, url, site, item_class, position, labelled_by"
_ITEM = "target, url, site, item::JSON AS item, evidence::JSON AS evidence, read_by, model, model_version, extracted_at"
_VIEWS = f"""
    CREATE VIEW records AS
    SELECT {_IDENTITY}, labels::JSON AS labels, fetched_at, status, renderer, body_hash, markdown FROM latest;

    CREATE VIEW fields AS SELECT {_IDENTITY}, unnest(parts, max_depth := 2) FROM latest;

    CREATE VIEW items AS SELECT {_ITEM} FROM current_tables UNION ALL SELECT {_ITEM} FROM rebuilt_tables;

    CREATE VIEW history AS SELECT {_ITEM} FROM new_states;

    CREATE VIEW changes AS SELECT * EXCLUDE (filename) FROM site_changes;
"""


@contextmanager
def connect(settings: Settings) -> Iterator[duckdb.DuckDBPyConnection]:
    """Open a connection that shows the store as it is now, whatever is written to it meanwhile."""
    batches = {batch.folder / RECORDS_FILE: batch for batch in live_batches()}
    with latest_records([batches[path] for path in whole_files(batches)], _MEMORY) as connection:
        _show_extractions(connection)
        connection.execute(_VIEWS)
        selects = [
            f"SELECT {literal(name)} AS dataset, url, site, split FROM ({select_members(connection, dataset)[0]})"
            for name, dataset in all_datasets(settings).items()
        ]
        nothing = "SELECT '' AS dataset, '' AS url, '' AS site, '' AS split WHERE false"
        connection.execute(f"CREATE VIEW splits AS {' UNION ALL '.join(selects) or nothing}")
        yield connection


@contextmanager
def query(sql: str, settings: Settings, *, is_trusted: bool = True) -> Iterator[tuple[list[str], Iterator[list[Any]]]]:
    """Give the result's column names, and its rows as they come. A JSON column's cells are parsed."""
    with connect(settings) as connection:
        try:
            if not connection.extract_statements(sql):
                raise UsageError("There is no query. Try: SELECT * FROM fields LIMIT 5")
            with nullcontext() if is_trusted else _confined(connection, sql):
                # A statement such as SET has no result.
                if (result := connection.sql(sql)) is None:
                    yield [], iter(())
                    return
                is_json = [str(kind) == "JSON" for kind in result.types]
                yield result.columns, _rows(result.to_arrow_reader(_ROWS_AT_ONCE), is_json)
        except (duckdb.ProgrammingError, duckdb.DataError) as error:
            raise UsageError(f"{error}\nThe views are records, fields, splits, items, history and changes.") from error
        except (duckdb.Error, pa.ArrowException) as error:
            raise EmodelsError(str(error)) from error


@contextmanager
def _confined(connection: duckdb.DuckDBPyConnection, sql: str) -> Iterator[None]:
    """Keep a stranger's SQL to one SELECT from the views, and interrupt it if it runs too long."""

    def check(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("type") == "TABLE_FUNCTION" and node["function"]["function_name"] not in _HARMLESS_FUNCTIONS:
            raise UsageError(f"A query may read only the views, and not {node['function']['function_name']}().")
        # DuckDB takes a table's name with a dot in it for a file's.
        if node.get("type") == "BASE_TABLE" and (node.get("schema_name") or re.search(r"\W", node["table_name"])):
            raise UsageError("A query may read only the views, and no file.")
        return node

    statements = connection.extract_statements(sql)
    ((tree,),) = connection.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()
    if json.loads(tree, object_hook=check)["error"] or len(statements) != 1:
        raise UsageError("Give one SELECT statement. A query can change nothing.")
    connection.execute("SET allowed_directories = ?", [[str(repository())]])
    connection.execute("SET enable_external_access = false; SET lock_configuration = true")
    timer = threading.Timer(MAX_SECONDS, connection.interrupt)
    timer.start()
    try:
        yield
    except duckdb.InterruptException as error:
        raise UsageError(f"The query took more than {MAX_SECONDS} seconds.") from error
    finally:
        timer.cancel()


def _show_extractions(connection: duckdb.DuckDBPyConnection) -> None:
    readings = [_readings(folder.name) for folder in sorted(extracted.target_folder("").glob("*/"))]
    tables = {folders[-1] / extracted.ITEMS_FILE: folders for folders in readings if folders}
    create_view(connection, "current_tables", whole := list(filter(is_whole, tables)), extracted.ITEM_SCHEMA)
    rebuilt = [row for path in sorted(tables.keys() - whole) for row in extracted.rebuilt_items(tables[path])]
    connection.register("rebuilt_tables", pa.Table.from_pylist(rebuilt, extracted.ITEM_SCHEMA))
    for view, file, schema in (
        ("new_states", extracted.HISTORY_FILE, extracted.ITEM_SCHEMA),
        ("site_changes", extracted.CHANGES_FILE, extracted.CHANGE_SCHEMA),
    ):
        paths = whole_files(folder / file for folders in readings for folder in folders)
        create_view(connection, view, list(paths), schema)


def _readings(target: str) -> list[Path]:
    """DuckDB knows nothing of the files' format, so their manifests are read to refuse a newer one."""
    try:
        return [reading.folder for reading in extracted.extractions(target)]
    except DamagedStore as error:
        say(f"Warning: the target {target} is left out. {error}")
        return []


def _rows(batches: pa.RecordBatchReader, is_json: list[bool]) -> Iterator[list[Any]]:
    for batch in batches:
        for row in zip(*(column.to_pylist(maps_as_pydicts="lossy") for column in batch.columns), strict=True):
            yield [json.loads(cell) if parse and cell else cell for cell, parse in zip(row, is_json, strict=True)]
