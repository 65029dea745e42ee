import gzip
import random
import zipfile
from datetime import UTC, datetime

import pytest

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.document.document import MAX_PAGE_BYTES
from emodels_pipeline.sources import Failure, read_pages
from emodels_pipeline.sources.warc import read_archive, read_records
from tests.archives import packed, record

URLS = [f"http://shop.test/{name}" for name in "abc"]
THREE = [record(url, f"<h1>{url}</h1>" + "<p>More text</p>" * 9) for url in URLS]
FORMS = {"plain": b"".join, "members": packed, "one stream": lambda records: gzip.compress(b"".join(records))}
each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "a.warc").write_bytes(data)
        return list(read_archive(tmp_path / "a.warc"))

    return read


def outline(entries):
    return ["failure" if isinstance(entry, Failure) else entry.url for entry in entries]


@each_form
def test_pages_have_their_type_and_time(read, form):
    pages = read(form(THREE))
    assert outline(pages) == URLS
    assert (pages[0].content_type, pages[0].fetched_at) == ("text/html", datetime(2024, 3, 1, 10, tzinfo=UTC))


@each_form
def test_arc(read, form):
    about = b"1 0 Test\nURL IP-address Archive-date Content-type Archive-length\n"
    block = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<h1>Old</h1>"
    head = b"filedesc://a.arc 0.0.0.0 20090101000000 text/plain %d\n%b\n" % (len(about), about)
    captures = [b"%b 10.0.0.1 20090702152548 text/html %d\n%b\n" % (url.encode(), len(block), block) for url in URLS]
    pages = read(form([head, *captures]))
    assert [(page.url, page.body, page.fetched_at.year) for page in pages] == [(u, b"<h1>Old</h1>", 2009) for u in URLS]


@pytest.mark.parametrize("name", ["a.warc.gz", "A.WARC.GZ", "a.gz"])
def test_every_command_takes_archives(tmp_path, name):
    (tmp_path / name).write_bytes(packed(THREE))
    assert outline(read_pages([name], FetchSettings())) == URLS


def test_an_unknown_charset_costs_nothing(read):
    odd = record(URLS[1], "<h1>Café</h1>", headers="Content-Type: text/html; charset=utf-88")
    pages = read(packed([THREE[0], odd, THREE[2]]))
    assert outline(pages) == URLS
    assert pages[1].decode() == "<h1>Café</h1>"


@each_form
def test_a_cut_keeps_the_whole_records_and_is_reported(read, form):
    entries = read(form(THREE)[:-20])
    assert outline(entries) == [*URLS[:2], "failure"]
    assert "a.warc, record 3: the file is cut short" in entries[2].message


@each_form
def test_a_cut_anywhere_gives_no_partial_page(read, form):
    data, bodies = form(THREE), [page.body for page in read(form(THREE))]
    for length in range(1, len(data), 7):
        pages = [entry.body for entry in read(data[:length]) if not isinstance(entry, Failure)]
        assert pages == bodies[: len(pages)]


def test_other_statuses_and_types_are_skipped_and_counted(read, capsys):
    others = [record(URLS[1], status=404), record(URLS[1], "%PDF", headers="content-type: application/pdf")]
    assert outline(read(packed([THREE[0], *others]))) == URLS[:1]
    assert "2 skipped (not HTML: 1, status 404: 1)" in capsys.readouterr().err


@each_form
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data.replace(b"More", b"Mare", 1),
        lambda data: data.replace(b"Content-Length: ", b"Content-Length: -"),
        lambda data: data.replace(b"Content-Length: 2", b"Content-Length: 1"),
        lambda data: data.replace(b"Content-Length", b"Content-Lost"),
        lambda data: data.replace(b"WARC/1.0", b"WARP"),
        lambda data: data.replace(b"WARC-Target-URI", b"Lost"),
        lambda data: data.replace(b"Digest: sha1", b"Digest: sh\0a1"),
        lambda data: data.replace(b"WARC-Type", b"X: y\r\n" * 200_000 + b"WARC-Type"),
    ],
)
def test_a_damaged_record_costs_only_itself(read, form, damage):
    assert outline(read(form([THREE[0], damage(THREE[1]), THREE[2]]))) == [URLS[0], "failure", URLS[2]]


@pytest.mark.parametrize("form", [b"".join, packed])
def test_a_record_that_claims_too_much_does_not_swallow_the_next(read, form):
    greedy = THREE[1].replace(b"Content-Length: ", b"Content-Length: 99")
    assert outline(read(form([THREE[0], greedy, THREE[2]]))) == [URLS[0], "failure", URLS[2]]


def test_a_first_member_that_is_overwritten_like_a_plain_record_costs_only_itself(tmp_path):
    start = b"WARC/1.0\r\n"
    (path := tmp_path / "a.warc.gz").write_bytes(start + packed(THREE)[len(start) :])
    assert outline(read_archive(path)) == ["failure", *URLS[1:]]


def test_a_changed_byte_in_a_member_costs_only_its_record(read):
    chance, (first, second, third) = random.Random(0), (packed([data]) for data in THREE)
    for _ in range(60):
        damaged = bytearray(second)
        damaged[chance.randrange(10, len(damaged))] ^= 0x55
        found = outline(read(first + damaged + third))
        assert (found[0], set(found[1:-1]), found[-1]) == (URLS[0], {"failure"}, URLS[2])


def test_chunking_and_compression_are_undone(read):
    body = gzip.compress(b"<h1>Packed</h1>")
    chunked = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
    sent = record(URLS[0], chunked, headers="transfer-encoding: Chunked\r\ncontent-encoding: gzip")
    stored_unpacked = record(URLS[1], "<h1>Packed</h1>", headers="Content-Encoding: gzip")
    assert [page.body for page in read(sent + stored_unpacked)] == [b"<h1>Packed</h1>"] * 2


@pytest.mark.parametrize("coding", ["identity", "gzip"])
def test_a_page_past_the_limit_is_refused(read, coding):
    body = b"a" * (MAX_PAGE_BYTES + 1)
    large = record(URLS[1], gzip.compress(body, 1) if coding == "gzip" else body, headers=f"Content-Encoding: {coding}")
    entries = read(THREE[0] + large + THREE[2])
    assert outline(entries) == [URLS[0], "failure", URLS[2]]
    assert "larger than the limit" in entries[1].message


@pytest.mark.parametrize("filling", [b"\n", b"a\n", b"a: "])
def test_a_member_that_unpacks_without_end_is_refused(read, monkeypatch, filling):
    monkeypatch.setattr("emodels_pipeline.sources.files.FREE_EXPANSION", 2**20)
    monkeypatch.setattr("emodels_pipeline.sources.files.MAX_EXPANSION", 20)
    entries = read(packed([THREE[0], filling * 2**21, THREE[2]]))
    assert outline(entries) == [URLS[0], "failure", URLS[2]]
    assert "unpacks to over 20 times its size" in entries[1].message


def test_a_file_that_is_no_archive_is_named(read):
    (failure,) = read(b"<html>\n<h1>Sign in</h1>")
    assert "a.warc, record 1: this is not the start of a WARC or ARC record" in failure.message


@pytest.mark.parametrize("form", [b"".join, packed])
def test_offsets_are_where_the_records_start(tmp_path, form):
    (tmp_path / "a.warc").write_bytes(form(THREE))
    assert [entry.offset for entry in read_records(tmp_path / "a.warc")] == [len(form(THREE[:n])) for n in range(3)]


def test_a_wacz_is_read_and_other_packages_are_refused_by_name(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.wacz", "w") as package:
        package.writestr("pages/pages.jsonl", "{}")
        package.writestr("archive/1.warc.gz", packed(THREE[:2]))
        package.writestr("archive/2.warc", THREE[2], zipfile.ZIP_DEFLATED)
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as package:
        package.writestr("a.html", "<h1>A</h1>")
    (tmp_path / "c.warc.zst").write_bytes(bytes.fromhex("28b52ffd0058290000") + b"WARC/")
    *found, other, zstandard = read_pages(["a.wacz", "b.zip", "c.warc.zst"], FetchSettings())
    assert outline(found) == URLS
    assert "zip file with no WARC" in other.message
    assert "Zstandard" in zstandard.message


def test_truncated_pages_are_named_and_revisits_are_counted(read, capsys):
    truncated = THREE[0].replace(b"WARC-Date", b"WARC-Truncated: length\r\nWARC-Date")
    assert outline(read(truncated + THREE[1].replace(b"response", b"revisit") + THREE[2])) == [URLS[0], URLS[2]]
    first, second = capsys.readouterr().err.splitlines()
    assert f"{URLS[0]}: the crawler truncated this page" in first
    assert second.endswith("1 skipped (revisit: 1)")
