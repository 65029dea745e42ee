import json
from pathlib import Path

import pytest

from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.corrections.files import is_same, read_edits
from emodels_pipeline.extraction.corrections.items import ItemRow

A, B, GONE = (f"https://shop.example/{name}" for name in ("a", "b", "gone"))
HISTORY = {
    A: [{"name": None, "unitPrice": "4.20"}, {"name": None, "unitPrice": "3.90"}],
    B: [{"name": "Kettle", "unitPrice": "30.00"}],
    GONE: [{"name": "Bowl", "unitPrice": "2.00"}],
}
ROWS = [ItemRow(url, url, url, "shop.example", HISTORY[url][-1]) for url in (A, B)]


def read(text, name="items.csv"):
    Path(name).write_text(text)
    return read_edits(Path(name), ROWS, HISTORY, dict)


def edits(text, name="items.csv"):
    found = read(text, name)
    assert not found.refused
    return [(edit.key, edit.field, edit.value) for edit in found.edits]


def test_only_cells_that_match_no_state_are_corrections():
    yesterdays = f"\ufeffURL;Name;UNITPRICE;error\r\n{A};Blue mug;4,2;\r\n;;;\r\n{B};Kettle;;\r\n{GONE};Bowl;2;\r\n"
    assert edits(yesterdays) == [(A, "name", "Blue mug"), (B, "unitPrice", None)]


def test_json_lines_may_be_flat_or_as_the_product_writes_them():
    lines = [{"url": A, "unitPrice": 5.5}, {"url": B, "item": {"name": None, "unitPrice": "30.00"}, "evidence": {}}]
    assert edits("\n".join(map(json.dumps, lines)), "items.jsonl") == [(A, "unitPrice", "5.5"), (B, "name", None)]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("4.2", "4.20"),
        ("4,20", "4.20"),
        ("1,299.00", "1299.00"),
        ("1.299,5", "1299.50"),
        ("1,25", "1.250"),
        ("123", "00123"),
        ("4.00638E+12", "4006381333931"),
        ("1234567890123450000", "1234567890123456789"),
        ("4915112345", "+4915112345"),
        ("$4.2", "$4.20"),
        ("31/01/2024", "2024-01-31"),
        ("1/31/24", "2024-01-31"),
        ("31-Jan-24", "31 January 2024"),
        ("31.01.2024 10:30", "2024-01-31T10:30:00"),
        ("45322", "2024-01-31"),
        ("$1,299.00", "1299"),
        ("１２．５", "12.50"),
        ("1.54E+02", "153.99"),
        ("Cafe\u0301", "Café"),
        ("TRUE", "true"),
        ("4,5", 4.5),
        ("two\r\nlines", "two\nlines"),
        (["a", "b"], ["a", "b"]),
        (None, []),
    ],
)
def test_a_spreadsheets_spelling_is_no_correction(cell, value):
    assert is_same(cell, value)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("42", "4.20"),
        ("4.20", "$4.20"),
        ("4006381333932", "4006381333931"),
        ("Mug", "Mug,"),
        ("01/02/2024", "2024-01-03"),
        (["a"], ["a", "b"]),
        (None, "0"),
    ],
)
def test_a_small_difference_is_a_correction(cell, value):
    assert not is_same(cell, value)


def test_rows_and_columns_of_no_use_are_named():
    found = read(f"url,name,notes\n{GONE},Cup,\nhttps://shop.example/c,Cup,\n,Cup,\n{A},Mug,checked\n")
    assert found.refused == [
        f"items.csv, line 2: {GONE} is no longer among the items.",
        "items.csv, line 3: https://shop.example/c is not the URL of an item.",
        "items.csv, line 4: there is no `url`.",
    ]
    assert (found.ignored, len(found.edits)) == (["notes"], 1)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("items.csv", f"url,title\n{A},Mug\n", "a row with some of these: name, unitPrice"),
        ("items.csv", "name\nMug\n", "has no column `url`"),
        ("items.csv", f"url,name\n{A},Mug\n{A},Cup\n", "line 3 gives another name for .* than items.csv, line 2"),
        ("items.xlsx", "PK", "cannot be read as a workbook"),
        ("items.ods", "PK", "Save the table as .xlsx"),
    ],
)
def test_a_file_that_cannot_be_meant_is_refused_whole(name, text, message):
    with pytest.raises(UsageError, match=message):
        read(text, name)
