"""Keeping a stranger's SQL to reading the views."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb

from emodels_pipeline.config.environment import repository
from emodels_pipeline.errors import UsageError

MAX_SECONDS = 60

# Other table functions read files or change settings.
_HARMLESS_FUNCTIONS = ("unnest", "range", "generate_series", "json_each", "json_tree")


@contextmanager
def confined(connection: duckdb.DuckDBPyConnection, sql: str) -> Iterator[None]:
    """Refuse all but one SELECT from the views, and interrupt it if it runs too long."""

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
