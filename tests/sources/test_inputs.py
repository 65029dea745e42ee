import gzip
import json
import os
import threading
from datetime import date

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.errors import UsageError
from emodels_pipeline.sources import Failure, downloads, files, read_labelled, read_pages
from emodels_pipeline.sources.inputs import check_apart

MUG = {"url": "https://shop.example/mug", "html": "<h1>Café mug</h1>", "labels": {"name": "Café mug"}}
PAN = {"url": "https://shop.example/pan", "html": "<h1>Pan</h1>", "labels": {"name": None}}


def pages(*paths):
    return list(read_pages(map(str, paths), FetchSettings()))


def labelled(path):
    return list(read_labelled([str(path)], FetchSettings()))


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = content.encode() if isinstance(content, str) else content
    path.write_bytes(gzip.compress(content) if path.suffix.lower() == ".gz" else content)
    return path


def json_lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize("name", ["pages.jsonl", "PAGES.JL", "pages.jsonl.gz", "pages.json", "pages"])
@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: text.replace('"url"', '"URL"').replace('"labels"', '"Labels "').rstrip(),
        lambda text: text.replace('"Caf', '" Caf').replace("null", '""'),
    ],
)
def test_json_lines_as_people_save_them(tmp_path, name, respell):
    mug, pan = labelled(saved(tmp_path / name, respell(json_lines(MUG, PAN))))
    assert (mug.page.url, mug.page.decode(), mug.labels) == tuple(MUG.values())
    assert pan.labels == {"name": None}


def test_a_bad_line_costs_only_itself(tmp_path):
    content = json_lines(MUG) + '{oops\n[1]\n{"html": "x"}\n{"url": "u"}\n'
    mug, *failures, pan = pages(saved(tmp_path / "a.jsonl", content.encode() + b"caf\xe9\n" + json_lines(PAN).encode()))
    assert (mug.url, pan.url) == (MUG["url"], PAN["url"])
    causes = [
        "2: not JSON",
        "3: not a JSON object",
        "4: there is no `url`",
        "5: there is no `html`",
        "6: the line is not",
    ]
    for failure, cause in zip(failures, causes, strict=True):
        assert f"a.jsonl, line {cause}" in failure.message


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_gets_one_message(tmp_path, indent):
    (failure,) = pages(saved(tmp_path / "a.json", json.dumps([MUG, PAN], indent=indent)))
    assert "is a JSON array" in failure.message


def test_labels_may_be_json_text_and_numbers_keep_their_spelling(tmp_path):
    row = MUG | {"labels": '{"price": 12.50, "sizes": [1, 2], "sold": true, "weight": NaN}'}
    (page,) = labelled(saved(tmp_path / "a.jsonl", json_lines(row)))
    assert page.labels == {"price": "12.50", "sizes": ["1", "2"], "sold": "true", "weight": None}


def test_bad_labels_matter_only_to_those_who_read_them(tmp_path):
    path = saved(tmp_path / "a.jsonl", json_lines(MUG | {"labels": "{oops"}))
    assert "line 1: `labels` is not JSON" in labelled(path)[0].message
    assert pages(path)[0].url == MUG["url"]


def test_parquet_keeps_bytes_sites_and_typed_labels(tmp_path):
    body = '<meta charset="windows-1251"><h1>Москва</h1>'.encode("cp1251")
    row = {"URL": MUG["url"], "body": body, "site": "mine", "labels": {"day": date(2025, 9, 4)}, "other": 1}
    pq.write_table(pa.Table.from_pylist([row] * 40), tmp_path / "a.parquet", row_group_size=25)
    found = labelled(tmp_path / "a.parquet")
    assert len(found) == 40
    assert (found[-1].page.site, found[-1].labels) == ("mine", {"day": "2025-09-04"})
    assert "Москва" in found[-1].page.decode()


def test_parquet_that_cannot_be_used_says_why(tmp_path):
    pq.write_table(pa.table({"link": ["a"], "html": ["b"]}), tmp_path / "a.parquet")
    assert "It has: link, html" in pages(tmp_path / "a.parquet")[0].message
    assert "cannot be read as Parquet" in pages(saved(tmp_path / "b.parquet", "text"))[0].message


@pytest.mark.parametrize(
    "table",
    [
        'url,html,name,price\nu,<p>x</p>,"Pan, large",\n',
        "\ufeffURL;HTML;Name ;PRICE\r\n;;;\r\nu;<p>x</p>; Pan, large ;\r\n\r\n",
        "My labels\n\nurl\thtml\tname\tprice\nu\t<p>x</p>\tPan, large\n",
        'sep=;\nurl;html;name;price;\nurl;html;name;price;\nu;<p>x</p>;"Pan, large";;\n',
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, table):
    (page,) = labelled(saved(tmp_path / "a.csv", table))
    assert page.labels == {"name": "Pan, large", "price": None}


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("link,name\nu,Pan\n", "has no column `url`"),
        ('// Mugs\n{"link": "u", "name": "Pan"}\n"Best" mugs\n', "has no column `url`"),
        ("url,name,Name\nu,a,b\n", "more than one column `name`"),
        ("url,name\nu,Pan, large\n", "line 2: there are more cells than columns"),
        ('url,name\nu,"Pan\n', "line 2: a cell's quotes do not match"),
        ("url,name\nTotal,3\n", "line 2: 'Total' is not a URL"),
        ("url,name\nu,Café\n".encode("cp1252"), "line 2: the line is not in UTF-8"),
        ("url,name\nu,Café\n".encode("utf-16"), "is not text in UTF-8"),
    ],
)
def test_a_faulty_table_names_the_cause(tmp_path, table, cause):
    (failure,) = labelled(saved(tmp_path / "a.csv", table))
    assert cause in failure.message


def test_a_table_may_be_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "a.csv")
    threading.Thread(target=pipe.write_text, args=["url;html\nu;<p>Pan\n"], daemon=True).start()
    assert [page.decode() for page in pages(pipe)] == ["<p>Pan"]


def test_a_folder_is_read_in_order_without_a_browsers_leftovers(tmp_path):
    for name in ("b.HTM", "a.html", "a_files/frame.html", "sub/c.html.gz", ".hidden.html", "notes.txt"):
        saved(tmp_path / "site" / name, name)
    assert [page.decode() for page in pages(tmp_path / "site")] == ["a.html", "b.HTM", "sub/c.html.gz"]


def test_a_folder_gives_all_its_pages_and_names_its_other_data(tmp_path, capsys):
    saved(tmp_path / "site/index.html", "<p>Home")
    saved(tmp_path / "site/pages.jsonl", json_lines({"url": "u"}, MUG))
    saved(tmp_path / "site/more.csv", "url,html\nu,<p>Pan")
    saved(tmp_path / "site/out.jsonl", json_lines({"url": "u", "item": {}}))
    saved(tmp_path / "site/out.csv", "url,name\nu,Pan")
    saved(tmp_path / "site/shard.parquet", "cut short")
    home, pan, no_html, mug, cut = pages("site")
    assert [page.decode() for page in (home, pan, mug)] == ["<p>Home", "<p>Pan", MUG["html"]]
    assert ("no `html`" in no_html.message, "shard.parquet cannot be read" in cut.message) == (True, True)
    assert capsys.readouterr().err.count("which holds no pages") == 2

    for output in ("index.html", "pages.jsonl", "more.csv", "shard.parquet"):
        with pytest.raises(UsageError, match="is also an input"):
            check_apart(tmp_path / "site" / output, ["."])
    check_apart(tmp_path / "site/out.jsonl", ["site"])
    check_apart(tmp_path / "site/out.csv", ["site"])


@pytest.mark.parametrize(
    ("cell", "label"),
    [
        ("1.5399E+02", "153.99"),
        ("1,5399e+02", "153.99"),
        ("-1.5E+03", "-1500"),
        ("2.5E-02", "0.025"),
        ("4.006381333931E+12", "4006381333931"),
        ("4.00638E+12", "4.00638E+12"),
        ("6.02E+03", "6.02E+03"),
        ("2E10", "2E10"),
    ],
)
def test_a_number_that_a_spreadsheet_has_respelled_is_plain_again(tmp_path, cell, label):
    (page,) = labelled(saved(tmp_path / "a.csv", f"url;html;price\nu;<p>6.02E+03 atoms;{cell}"))
    assert page.labels == {"price": label}


def test_a_workbook_is_read_as_its_cells_show(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for cells in (["My labels"], [], ["URL", "html", "Price", "day", "sold", "off", "gtin", "note"], []):
        sheet.append(cells)
    sheet.append(["u", "<p>x", 0.1 + 0.2, date(2025, 9, 4), True, 0.15, 4006381333931])
    sheet["F5"].number_format = "0%"
    book.save("a.xlsx")
    (page,) = labelled("a.xlsx")
    assert list(page.labels.values()) == ["0.3", "2025-09-04", "true", "15%", "4006381333931", None]
    assert "cannot be read as a workbook" in labelled(saved(tmp_path / "b.xlsx", "url,name"))[0].message


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("shop.example/mug", "no file or folder"),
        ("", "no file or folder"),
        ("x" * 5000, "no file or folder"),
        ("labels.xls", "CSV UTF-8"),
        ("empty", "has no HTML"),
    ],
    ids=["url", "blank", "long", "workbook", "folder"],
)
def test_a_wrong_input_is_refused_before_any_is_read(tmp_path, name, cause):
    (tmp_path / "empty").mkdir()
    saved(tmp_path / "labels.xls", "PK")
    with pytest.raises(UsageError, match=cause):
        read_pages([str(saved(tmp_path / "a.html", "<p>a</p>")), name], FetchSettings())


def test_a_cut_file_keeps_its_whole_lines(tmp_path):
    path = saved(tmp_path / "a.jsonl.gz", json_lines(*(MUG | {"html": str(n**n)} for n in range(300))))
    path.write_bytes(path.read_bytes()[:-2000])
    *whole, cut = pages(path)
    assert len(whole) > 200
    assert f"cut short after line {len(whole)}" in cut.message


def test_an_overlong_line_is_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE_LENGTH", 200)
    failure, pan = pages(saved(tmp_path / "a.jsonl", json_lines(MUG | {"html": "x" * 1000}, PAN)))
    assert "line 1: the line is longer than the limit of 200" in failure.message
    assert pan.url == PAN["url"]


def test_a_file_that_unpacks_without_end_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "FREE_EXPANSION", 1000)
    (failure,) = pages(saved(tmp_path / "a.jsonl.gz", "\n" * 10**6))
    assert "unpacks to over 500 times its size" in failure.message


def test_an_oversized_page_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_PAGE_BYTES", 100)
    (failure,) = pages(saved(tmp_path / "a.html.gz", "x" * 10**6))
    assert isinstance(failure, Failure)
    assert "larger than the limit of 100 bytes" in failure.message


def test_a_tables_content_type_and_status_are_used(tmp_path):
    rows = [("Café".encode(), "text/html; charset=utf-8", "200"), (b"Gone", None, "404"), (b"Mug", None, "sold")]
    columns = dict(zip(("body", "Content_Type", "status"), map(list, zip(*rows, strict=True)), strict=True))
    pq.write_table(pa.table({"url": [MUG["url"]] * 3} | columns), tmp_path / "a.parquet")
    cafe, gone, mug = pages("a.parquet")
    assert (cafe.decode(), mug.status) == ("Café", 200)
    assert "HTTP status 404" in gone.message


@pytest.mark.parametrize("cell", ['"Best" TV', '"""Best"" TV"'])
def test_a_tsv_may_quote_its_cells_or_not(tmp_path, cell):
    names = ['"Unclosed', "Plain", cell, '32" TV']
    saved(tmp_path / "a.tsv", "url\thtml\tname\r\n" + "".join(f"{MUG['url']}\t<p>A\t{name}\r\n" for name in names))
    assert [page.labels["name"] for page in labelled("a.tsv")] == ['"Unclosed', "Plain", '"Best" TV', '32" TV']
