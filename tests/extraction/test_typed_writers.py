"""Workbooks and databases."""

import sqlite3
from contextlib import closing
from datetime import date, datetime
from pathlib import Path

import duckdb
import openpyxl
import pytest

from emodels_pipeline.config.settings import load_settings
from emodels_pipeline.crawling.targets import write_items
from emodels_pipeline.document import Result
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.extraction import write_results
from emodels_pipeline.extraction.tables import flat_table
from emodels_pipeline.fields.schema import Schema
from tests.formats.releases import emodels, restore, view

CONNECT = {"items.sqlite": lambda name: sqlite3.connect(name, isolation_level=None), "items.duckdb": duckdb.connect}
each_database = pytest.mark.parametrize("name", CONNECT)
MUG = {
    "name": "=1+1",
    "price": "12.50",
    "reviews": 7,
    "day": "2024-01-31",
    "seen": "2024-01-31T23:30:00-02:00",
    "sold": "false",
    "gtin": "96385074",
    "tags": ["a"],
}


def write(name, *items, fields=None):
    write_results([Result("u", item) for item in items], Path(name), fields or list(items[0]))


def query(name, sql):
    with closing(CONNECT[name](name)) as database:
        return database.execute(sql).fetchall()


def test_a_workbook_has_typed_cells_and_no_formula():
    write("items.xlsx", MUG, {"name": "<r>a & b</r>", "day": "1850-01-01"})
    header, mug, other = openpyxl.load_workbook("items.xlsx")["items"].rows
    assert [cell.value for cell in header] == ["url", *MUG, "error"]
    day, seen = datetime.fromisoformat("2024-01-31"), datetime.fromisoformat("2024-01-31T23:30")
    assert [cell.value for cell in mug] == ["u", "=1+1", 12.5, 7, day, seen, False, "96385074", '["a"]', None]
    assert (mug[1].data_type, mug[7].number_format) == ("s", "@")
    assert (other[1].value.strip(), other[4].value) == ("<r>a & b</r>", "1850-01-01")


def test_databases_have_typed_columns():
    for name in CONNECT:
        write(name, MUG)
    day, seen = date(2024, 1, 31), datetime.fromisoformat("2024-02-01T01:30")
    assert query("items.duckdb", "FROM items") == [("u", "=1+1", 12.5, 7, day, seen, False, "96385074", '["a"]', None)]
    assert query("items.sqlite", "SELECT price, reviews, date(day), datetime(seen), sold, gtin FROM items") == [
        (12.5, 7, "2024-01-31", "2024-02-01 01:30:00", 0, "96385074")
    ]


@pytest.mark.parametrize(
    ("field", "values", "kind"),
    [
        ("price", ["12", "1500000000"], "DOUBLE"),
        ("price", ["12", "on request"], "VARCHAR"),
        ("weight", ["12", "0.5"], "DOUBLE"),
        ("weight", ["0.12345678901234567"], "VARCHAR"),
        ("pages", ["12", "-3"], "BIGINT"),
        ("zip", ["10115", "01067"], "VARCHAR"),
        ("code", ["4006381333931"], "VARCHAR"),
        ("code:gtin", ["96385074"], "VARCHAR"),
        ("code:text", ["12"], "VARCHAR"),
        ("ean", ["96385074"], "VARCHAR"),
        ("sku", ["12345"], "VARCHAR"),
        ("phone", ["5551234"], "VARCHAR"),
        ("day:date", [None], "DATE"),
        ("day", [None], "VARCHAR"),
        ("day", ["2024-01-31", "2024-02-31"], "VARCHAR"),
        ("day", ["2024-01-31", "2024-01-31 10:00"], "TIMESTAMP"),
    ],
)
def test_a_column_has_a_type_only_if_no_value_loses_by_it(field, values, kind):
    (column,) = schema = Schema.parse(field)
    write("items.duckdb", *({column: value} for value in values), fields=flat_table(schema))
    assert query("items.duckdb", f"SELECT DISTINCT typeof({column}) FROM items") == [(kind,)]


@each_database
def test_only_the_table_items_is_replaced_and_only_by_a_whole_one(name):
    def failing():
        yield Result("u", MUG)
        raise OSError("It broke")

    query(name, "CREATE TABLE mine AS SELECT 1 AS one")
    write(name, MUG)
    write(name, {"Size": "L", "size": "l", 'a"; DROP TABLE mine; --': "x"})
    with pytest.raises(OSError, match="It broke"):
        write_results(failing(), Path(name), list(MUG))
    assert query(name, "SELECT * FROM items, mine") == [("u", "L", "l", "x", None, 1)]


@each_database
def test_a_view_named_items_is_not_replaced(name):
    query(name, "CREATE VIEW items AS SELECT 1 AS one")
    with pytest.raises(EmodelsError, match="cannot be written, and is unchanged"):
        write(name, MUG)
    assert query(name, "SELECT * FROM items") == [(1,)]


@each_database
def test_a_database_and_another_file_never_replace_each_other(name):
    write(name, MUG)
    Path(name).rename("shop.db")
    with pytest.raises(UsageError, match=r"shop\.db is a database, and would be lost"):
        write("shop.db", MUG)
    Path(name).write_text('{"name": "DUCK"}')
    with pytest.raises(UsageError, match="exists, and is no such database"):
        write(name, MUG)


def test_a_targets_workbook_is_taken_back_with_its_corrections():
    restore("0.2.0")
    write_items("new", load_settings(), Path("items.xlsx"))
    workbook, before = openpyxl.load_workbook("items.xlsx"), view("items")
    header, first, *_ = workbook.active.rows
    cells = {name.value: cell for name, cell in zip(header, first, strict=True)}
    assert isinstance(cells["price"].value, int | float)
    emodels("correct", "new", "items.xlsx")
    assert view("items") == before

    cells["features"].value = None
    workbook.save("items.xlsx")
    emodels("correct", "new", "items.xlsx")
    (item,) = (row["item"] for row in view("items") if row["target"] == "new" and row["url"] == cells["url"].value)
    assert not item["features"]
