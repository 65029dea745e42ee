import gzip
import json
from datetime import UTC, datetime

import pytest

from emodels_pipeline.document import LabelledPage, Page, Span
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.store.item_files import ItemFileWriter, ItemLine, is_item_file, landed_files, read_item_file
from emodels_pipeline.store.scrape_files import ScrapeFileWriter, read_scrape_file

GOOD = {"indexes": {"name": [2, 10], "fax": None}, "markdown": "# Café pot\n"}


def write_lines(path, *lines):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"".join(gzip.compress(f"{json.dumps(line)}\n".encode()) for line in lines))
    return path


def item(name, position=0):
    html = Page.from_html(f"<p>{name}")
    page = Page("https://s.test/", html.body, html.content_type, 200, datetime(2026, 1, 2, tzinfo=UTC), "acme")
    labelled = LabelledPage(page, {"names": [name, "far"], "sku": None}, {"names": [Span(0, len(name)), None]})
    return ItemLine(labelled, "Pot", "spider", position, f"{name}\n", 1)


def test_items_come_back_as_they_were_and_a_page_is_written_once(tmp_path):
    items = [item(name, position) for position, name in enumerate("aabacdefghijka")]
    writer = ItemFileWriter(tmp_path / "Pot", "s")
    for each in items:
        writer.append(each)
    assert landed_files(tmp_path) == []
    writer.land()
    assert landed_files(tmp_path) == [writer.path]
    assert list(read_item_file(writer.path)) == items
    assert gzip.decompress(writer.path.read_bytes()).count(b"<p>a") == 2


def test_two_writers_take_two_names_and_an_empty_one_leaves_nothing(tmp_path):
    writers = [ItemFileWriter(tmp_path / "Pot", "s") for _ in range(3)]
    for writer in writers[:2]:
        writer.append(item("a"))
    for writer in writers:
        writer.land()
    assert sorted(path.name for path in (tmp_path / "Pot").iterdir()) == ["s-1.jl.gz", "s.jl.gz"]


def test_a_file_of_e_models_opens(tmp_path):
    first, second = read_item_file(write_lines(tmp_path / "Pot/shop-2.jl.gz", GOOD, GOOD | {"source": "Job"}))
    assert first.labelled == LabelledPage(Page.from_markdown("# Café pot\n"), {"name": "Café pot"}, {"name": [(2, 10)]})
    assert (first.item_class, first.source, first.position, first.renderer) == ("Pot", "shop", 0, 0)
    assert (second.item_class, second.position) == ("Job", 1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ({"markdown": "A"}, "line 2: not an item (`indexes`: Field required)"),
        (GOOD | {"indexes": {"name": "ab"}}, "line 2: not an item (`indexes.name`"),
        ([1], "line 2: not a JSON object"),
    ],
)
def test_a_bad_line_costs_only_itself(tmp_path, line, message):
    first, failure, last = read_item_file(write_lines(tmp_path / "a.jl.gz", GOOD, line, GOOD))
    assert message in failure.message
    assert first.labelled == last.labelled


def test_a_span_past_the_end_costs_only_its_field(tmp_path):
    line = GOOD | {"indexes": {"name": [2, 6], "tel": [50, 53]}}
    failure, kept = read_item_file(write_lines(tmp_path / "a.jl.gz", line))
    assert "line 1: the span of `tel` is outside the markdown" in failure.message
    assert kept.labelled.labels == {"name": "Café"}


def test_half_a_surrogate_pair_does_not_move_the_spans(tmp_path):
    [kept] = read_item_file(write_lines(tmp_path / "a.jl.gz", {"indexes": {"a": [2, 5]}, "markdown": "\ud83d pot"}))
    assert (kept.markdown, kept.labelled.labels) == ("? pot", {"a": "pot"})


def test_a_cut_file_gives_its_whole_items(tmp_path):
    path = write_lines(tmp_path / "a.jl.gz", GOOD, GOOD)
    path.write_bytes(path.read_bytes()[:-30])
    kept, failure = read_item_file(path)
    assert kept.labelled.labels == {"name": "Café pot"}
    assert "a.jl.gz is cut short after line 1" in failure.message


def test_a_newer_format_is_refused_by_name(tmp_path):
    [failure] = read_item_file(write_lines(tmp_path / "a.jl.gz", GOOD | {"version": 2}, GOOD))
    assert isinstance(failure, Failure)
    assert "item file version 2" in failure.message


def test_an_item_file_is_told_from_a_file_of_pages(tmp_path):
    assert is_item_file(write_lines(tmp_path / "a.jl.gz", GOOD))
    assert not is_item_file(write_lines(tmp_path / "b.jl.gz", {"url": "https://s.test/", "html": "A"}))


def test_the_whole_frames_of_a_killed_add_on_land_with_the_next(repository):
    writer = ScrapeFileWriter("killed")
    for number in range(2):
        writer.append({"response": number}, b"<h1>Mug</h1>")
    writer.land()
    writer.path.with_name(f".{writer.path.name}.part").write_bytes(writer.path.read_bytes()[:-3])
    writer.path.unlink()
    ScrapeFileWriter("next").land()
    faults = []
    assert ([line["response"] for line, _ in read_scrape_file(writer.path, faults)], faults) == ([0], [])
