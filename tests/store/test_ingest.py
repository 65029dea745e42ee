import gzip
import json
import os
import shutil
import tempfile
from pathlib import Path
from unittest.mock import Mock

import pyarrow.parquet as pq
import pytest

from emodels_pipeline.config.settings import Settings, SourceSettings
from emodels_pipeline.config.times import parse_time
from emodels_pipeline.errors import UsageError
from emodels_pipeline.sources import read_labelled
from emodels_pipeline.store import landing
from emodels_pipeline.store.batches import BatchWriter, source_folder
from emodels_pipeline.store.catalog import forget
from emodels_pipeline.store.ingest import ingest
from emodels_pipeline.store.landing import waiting_files
from emodels_pipeline.store.locks import write_lock
from tests.mockserver import MockServer
from tests.store.stores import add, crawl, files_in, land, row, sql, write_rows

A, B = "https://a.test/1", "https://b.test/1"


def prices(*values):
    return [row(f"https://a.test/{number}", price=price) for number, price in enumerate(values)]


def test_each_value_has_a_span_that_is_its_text():
    page = {"url": A, "html": "<h1>Café</h1><ul><li>tea</li><li>jam</li></ul>"}
    add("one", [page | {"labels": {"name": "Café", "foods": ["tea", "jam"], "sku": None, "brand": "Nowhere"}}])
    found = sql(
        'SELECT field, value, text, markdown[start + 1 : "end"] FROM fields JOIN records USING (url) ORDER BY ALL'
    )
    assert found == [
        ("brand", "Nowhere", None, None),
        ("foods", "jam", "jam", "jam"),
        ("foods", "tea", "tea", "tea"),
        ("name", "Café", "Café", "Café"),
        ("sku", None, None, None),
    ]


def test_a_value_that_is_not_on_the_page_is_kept_and_counted():
    (batch,) = add("one", [row(A) | {"labels": {"name": "Teapot"}}]).batches
    assert batch.unaligned == 1
    assert sql("SELECT labels FROM records") == [({"name": "Teapot"},)]


@pytest.mark.parametrize("bad_lines", [[], ["{oops"]])
def test_ingesting_twice_changes_nothing(repository, bad_lines):
    source = SourceSettings(files=[write_rows("a.jsonl", [row(A), *bad_lines, row(B)])])
    assert ingest("one", source, Settings(), None).new == 2
    before = files_in(repository)
    again = ingest("one", source, Settings(), None)
    assert (again.new, again.batches[0].records, again.batches[0].failed) == (0, 2, len(bad_lines))
    assert files_in(repository) == before


def test_a_bad_line_is_reported_with_its_place_and_the_rest_is_kept(capsys):
    add("one", [row(A), "{oops", {"url": "https://c.test/", "html": "%PDF-1.4", "labels": {"name": "x"}}, row(B)])
    messages = capsys.readouterr().err
    assert "one.jsonl, line 2: not JSON" in messages
    assert "https://c.test/ is not a web page" in messages
    assert sql("SELECT url FROM records ORDER BY url") == [(A,), (B,)]


def test_a_body_is_stored_once_across_records_and_sources(repository):
    add("one", [row(A), row(B)])
    add("two", [row("https://c.test/")], item_class="other")
    assert sum(pq.read_metadata(path).num_rows for path in (repository / "bodies").iterdir()) == 1


def test_the_latest_crawl_wins_even_when_it_returns_to_an_old_value(repository):
    for price in ("1.00", "2.00", "1.00"):
        crawl(repository, "acme", [row(A, price=price)])
        assert sql("SELECT value FROM fields WHERE field = 'price'") == [(price,)]


def test_a_list_page_keeps_every_item_and_loses_those_that_left_it(repository):
    def cards(*names):
        html = "".join(f"<p>{name}</p>" for name in names)
        return [{"url": A, "html": html, "labels": {"name": name}} for name in names]

    crawl(repository, "acme", cards("Mug", "Pan", "Pot"))
    assert sql("SELECT position, value FROM fields ORDER BY 1") == [(0, "Mug"), (1, "Pan"), (2, "Pot")]
    crawl(repository, "acme", cards("Pot"))
    assert sql("SELECT position, value FROM fields") == [(0, "Pot")]


def test_a_repeated_row_counts_once_and_a_later_fetch_in_one_file_wins():
    add("one", [row(A), row(A), row(B, price="1.00"), row(B, price="2.00")])
    assert sql("SELECT url, value FROM fields WHERE field = 'price' ORDER BY 1") == [(A, "4.50"), (B, "2.00")]


def test_e_models_files_have_their_file_for_a_site(repository):
    (folder := repository / "items" / "Pot").mkdir(parents=True)
    for stem in ("east", "east-1", "west"):
        lines = (json.dumps({"indexes": {"name": [2, 5]}, "markdown": f"# Pot {stem} {n}\n"}) for n in range(2))
        (folder / f"{stem}.jl.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    assert sorted(waiting_files(Settings())) == ["east", "west"]
    for source in ("east", "west"):
        ingest(source, None, Settings(), None)
    assert waiting_files(Settings()) == {}
    assert sql("SELECT site, item_class, value, count(*) FROM fields GROUP BY ALL ORDER BY 1") == [
        (f"{stem}.jl.gz", "Pot", "Pot", 2) for stem in ("east-1", "east", "west")
    ]


def test_a_cut_item_file_keeps_its_whole_records(repository, capsys):
    path = land(repository, "acme", prices("1", "2", "3"))
    path.write_bytes(path.read_bytes()[:-40])
    (batch,) = ingest("acme", None, Settings(), None).batches
    assert (batch.records, batch.failed) == (2, 1)
    assert "acme.jl.gz is cut short after line 2" in capsys.readouterr().err


def test_a_plain_crawls_file_belongs_to_the_source_that_runs_its_spider(repository):
    path = land(repository, "acme", [row(A)])
    assert waiting_files(Settings(sources={"shop": SourceSettings(spider="acme")})) == {"shop": [path]}


@pytest.mark.skipif(not Path("/dev/shm").is_dir(), reason="needs a second file system")
def test_a_crawl_lands_in_an_items_folder_on_another_disk(tmp_path, monkeypatch):
    land(tmp_path / "staging", "acme", [row(A)])
    with tempfile.TemporaryDirectory(dir="/dev/shm") as elsewhere:
        monkeypatch.setenv("EMODELS_ITEMS_DIR", elsewhere)
        landed = landing.land(tmp_path / "staging" / "items", "acme")
        assert list(Path(elsewhere, "shop").iterdir()) == landed
        assert ingest("acme", None, Settings(), None).new == 1


def test_a_miss_is_null_unless_the_fields_coverage_collapsed(repository):
    (sound,) = crawl(repository, "acme", prices("1", "2", "3", "4", "5", None)).batches
    assert not sound.collapses
    assert sql("SELECT count(*) FROM fields WHERE value IS NULL") == [(1,)]
    for _ in range(3):
        (broken,) = crawl(repository, "acme", prices("1", None, None, None, None, None)).batches
        assert [str(collapse) for collapse in broken.collapses] == [
            "shop.price is filled in 17% of the records, down from 83%"
        ]
    assert sql("SELECT url, value FROM fields WHERE field = 'price'") == [("https://a.test/0", "1")]
    assert sql("SELECT labels FROM records WHERE url = 'https://a.test/1'") == [({"name": "Mug"},)]


def test_labels_come_from_the_pages_own_markup():
    markup = '<script type="application/ld+json">{"@type": "Product", "name": "Mug"}</script><h1>Mug</h1>'
    ingested = add("one", [{"url": A, "html": markup}, {"url": B, "html": "<p>About us</p>"}], schema_org="Product")
    assert ingested.unlabelled == 1
    assert sql("SELECT labelled_by, field, text FROM fields WHERE value NOT NULL") == [("schema.org", "name", "Mug")]


def test_single_pages_share_a_batch_and_a_folder_is_read_again_when_it_changes(tmp_path):
    def save(file, name):
        markup = json.dumps({"@type": "Product", "name": name})
        (folder / file).write_text(f'<script type="application/ld+json">{markup}</script><h1>{name}</h1>')

    def read(pattern):
        return ingest("one", SourceSettings(files=[str(pattern)], schema_org="Product"), Settings(), None)

    (folder := tmp_path / "saved").mkdir()
    save("a.html", "Mug")
    save("b.HTM", "Pan")
    assert [batch.records for batch in read(folder / "*").batches] == [2]
    for name in ("Pot", "Teapot", "Pot"):
        save("b.HTM", name)
        assert [read(folder).new for _ in range(2)] == [2, 0]
        assert sql("SELECT value FROM fields WHERE field = 'name' ORDER BY 1") == [("Mug",), (name,)]


def test_a_sheet_of_urls_is_downloaded_again_each_time(tmp_path):
    with MockServer({"/a": "<h1>Mug</h1>"}) as server:
        (tmp_path / "labels.csv").write_text(f"url,name\n{server.url('/a')},Mug\n")
        source = SourceSettings(files=[str(tmp_path / "labels.csv")])
        ingest("sheet", source, Settings(), None)
        server.routes["/a"] = "<h1>New</h1><p>Mug</p>"
        ingest("sheet", source, Settings(), None)
    assert sql("SELECT markdown FROM records") == [("# New\n\nMug\n",)]


def test_of_many_files_only_the_new_one_is_read(tmp_path, monkeypatch):
    source = SourceSettings(files=[str(tmp_path / "*.jsonl")])
    os.utime(write_rows("a.jsonl", [row(A)]), (0, 0))
    ingest("one", source, Settings(), None)
    write_rows("a.jsonl", [row(A)])
    new = write_rows("b.jsonl", [row(B)])
    reading = Mock(wraps=read_labelled)
    monkeypatch.setattr("emodels_pipeline.store.ingest.read_labelled", reading)
    assert ingest("one", source, Settings(), None).new == 1
    assert [call.args[0] for call in reading.call_args_list] == [[new]]


def test_a_change_that_keeps_a_files_size_and_time_is_noticed():
    for price in ("1.00", "2.00"):
        os.utime(path := write_rows("a.jsonl", [row(A, price=price)]), (0, 0))
        assert ingest("one", SourceSettings(files=[path]), Settings(), None).new == 1


@pytest.mark.parametrize("ending", [[], [""], ["{oops"]])
def test_forgotten_records_do_not_return_when_their_file_is_saved_again(ending):
    bad_lines = [line for line in ending if line]
    add("one", [row(A), *bad_lines])
    forget("one", Settings())
    assert add("one", [row(A), *ending]).new == 0
    assert sql("SELECT count(*) FROM records") == [(0,)]


@pytest.mark.parametrize("is_released", [False, True])
def test_a_copy_without_file_times_has_nothing_to_ingest(repository, tmp_path, monkeypatch, is_released):
    if is_released:
        shutil.copytree(Path(__file__).parents[1] / "formats/released/0.1.0/repository", repository)
    else:
        crawl(repository, "acme", [row(A)])
    for path in shutil.copytree(repository, tmp_path / "copy").rglob("*"):
        os.utime(path, (0, 0))
    monkeypatch.setenv("EMODELS_REPOSITORY", str(tmp_path / "copy"))
    assert (len(landing.all_landed()), waiting_files(Settings())) == (1, {})


def test_excluded_fields_stay_out_of_the_records():
    add("one", [row(A)], exclude_fields=["price"])
    assert sql("SELECT labels FROM records") == [({"name": "Mug"},)]


def test_a_write_that_fails_shows_nothing_and_a_killed_ones_leftovers_are_cleared():
    def entries():
        raise OSError("No space left on device")
        yield

    with write_lock(source_folder("one")), pytest.raises(OSError, match="No space"):
        BatchWriter("one").write("a.jsonl", "0", entries())
    (leftover := source_folder("one") / ".killed.tmp" / "batch").mkdir(parents=True)
    (leftover / "records.parquet").write_text("half")
    assert sql("SELECT count(*) FROM records") == [(0,)]
    add("one", [row(A)])
    assert not leftover.parent.exists()


def test_forgetting_is_reversible_and_brings_back_the_crawl_before(repository):
    def price():
        return sql("SELECT value FROM fields WHERE field = 'price'")

    os.utime(land(repository, "acme", [row(A, price="1.00")]), (0, parse_time("2020-01-01").timestamp()))
    crawl(repository, "acme", [row(A, price="Log in")])
    assert forget("acme", Settings(), parse_time("2021/1/5")) == 1
    assert price() == [("1.00",)]
    assert forget("acme", Settings()) == 1
    assert (price(), waiting_files(Settings())) == ([], {})
    assert forget("acme", Settings(), undo=True) == 2
    assert price() == [("Log in",)]
    forget("acme", Settings())
    crawl(repository, "acme", [row(A, price="3.00")])
    assert price() == [("3.00",)]


def test_forgetting_an_unknown_source_lists_the_known_ones():
    add("one", [row(A)])
    with pytest.raises(UsageError, match=r"Unknown source '\*'. Known: one\."):
        forget("*", Settings())


@pytest.mark.parametrize("text", ["2026-03-01T14:30Z", " 2026/3/1 14:30 utc", "2026.03.01t15:30:00+01:00"])
def test_a_time_may_be_normalised_in_several_ways(text):
    assert parse_time(text).timestamp() == 1772375400


def test_a_time_may_be_an_age():
    assert round((parse_time("1 D") - parse_time("2w")).total_seconds() / 3600) == 13 * 24


def test_an_ambiguous_time_is_refused():
    with pytest.raises(UsageError, match="year first"):
        parse_time("03/01/2026")
