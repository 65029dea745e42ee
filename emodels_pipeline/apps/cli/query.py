from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Annotated, Any

import typer


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSONL = "jsonl"


def show(columns: Sequence[str], rows: Iterable[Sequence[Any]], output: Format) -> None:
    from emodels_pipeline.apps.cli._tables import print_csv, print_json_lines, print_table

    {Format.TABLE: print_table, Format.CSV: print_csv, Format.JSONL: print_json_lines}[output](columns, rows)


def command(sql: str, output: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.TABLE) -> None:
    """Run DuckDB's SQL over the views records, fields, splits, items, history and changes."""
    from emodels_pipeline.config.settings import load_settings
    from emodels_pipeline.store.query import query

    with query(sql, load_settings()) as (columns, rows):
        show(columns, rows, output)
