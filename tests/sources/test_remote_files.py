import gzip
import json
import random

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.extraction import write_results
from emodels_pipeline.sources import files, read_pages
from emodels_pipeline.sources.files import as_path, open_output
from tests.archives import packed, record
from tests.commands import emodels
from tests.s3 import s3_server

MUG = {"url": "https://shop.example/mug", "html": "<h1>Café</h1>"}


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s3") / "bucket"
    folder.mkdir()
    with s3_server(folder.parent):
        yield folder


@pytest.fixture(autouse=True)
def no_remembered_listings():
    fsspec.get_filesystem_class("s3").clear_instance_cache()


def pages(*names):
    return read_pages(names, FetchSettings())


def test_every_kind_of_input_is_read(bucket):
    (bucket / "a.jsonl.gz").write_bytes(gzip.compress(json.dumps(MUG).encode()))
    (bucket / "no ending").write_text(json.dumps(MUG))
    (bucket / "a.csv").write_text(f"\ufeffURL;html\r\n{MUG['url']};{MUG['html']}\r\n")
    (bucket / "a.warc.gz").write_bytes(packed([record(MUG["url"], MUG["html"])] * 2))
    pq.write_table(pa.Table.from_pylist([MUG]), bucket / "a.parquet")
    found = pages(*(f"s3://bucket/{name}" for name in ("a.jsonl.gz", "no ending", "a.csv", "a.warc.gz", "a.parquet")))
    assert [(page.url, page.decode()) for page in found] == [(MUG["url"], MUG["html"])] * 6


def test_a_prefix_is_a_folder(bucket):
    (bucket / "saved/deeper").mkdir(parents=True)
    for name in ("b.html", "deeper/a.html", "notes.md"):
        (bucket / "saved" / name).write_text(name)
    found = [(page.url, page.decode()) for page in pages("s3://bucket/saved/")]
    assert found == [("s3://bucket/saved/b.html", "b.html"), ("s3://bucket/saved/deeper/a.html", "deeper/a.html")]


def test_a_file_is_streamed_and_one_that_goes_missing_says_so(bucket, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK_BYTES", 1000)
    (bucket / "long.jsonl").write_text(f"{json.dumps(MUG)}\n" * 10_000)
    found = pages("s3://bucket/long.jsonl")
    assert next(found).url == MUG["url"]
    (bucket / "long.jsonl").unlink()
    *read, failure = found
    assert len(read) < 2000
    assert "s3://bucket/long.jsonl cannot be read past line" in failure.message


def test_a_wrong_address_or_key_is_an_error_at_once(bucket, monkeypatch):
    with pytest.raises(UsageError, match="no file or folder 's3://bucket/none"):
        pages("s3://bucket/none.csv")
    with pytest.raises(UsageError, match="s4://bucket/a cannot be used"):
        pages("s4://bucket/a")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", "none")
    fsspec.get_filesystem_class("s3").clear_instance_cache()
    with pytest.raises(UsageError, match="Unable to locate credentials"):
        pages("s3://bucket/a.csv")


@pytest.mark.parametrize("size", [0, 10, 11 * 2**20])
def test_an_output_appears_whole_or_not_at_all(bucket, monkeypatch, size):
    monkeypatch.setattr(files, "_BLOCK_BYTES", 5 * 2**20)
    data, path = random.Random(0).randbytes(size), as_path("s3://bucket/out/items")

    def write(content, error=None):
        with open_output(path) as file:
            file.write(content)
            if error:
                raise error

    write(data)
    with pytest.raises(KeyboardInterrupt):
        write(data + b"more", KeyboardInterrupt)
    assert {file.name: file.read_bytes() for file in (bucket / "out").iterdir()} == {"items": data}


@pytest.mark.parametrize("scheme", ["memory", "file"])
def test_an_output_may_be_on_any_file_system(tmp_path, scheme):
    with open_output(path := as_path(f"{scheme}://{tmp_path}/items")) as file:
        file.write(b"whole")
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"whole"]


@pytest.mark.parametrize(("name", "key"), [("other", "password"), ("bucket", "wrong")])
def test_an_output_that_cannot_be_written_is_named_before_any_work(bucket, monkeypatch, name, key):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", key)
    results = (pytest.fail("A page was read.") for _ in range(1))
    with pytest.raises(EmodelsError, match=f"s3://{name}/a.jsonl cannot be written"):
        write_results(results, as_path(f"s3://{name}/a.jsonl"))


def test_extract_reads_from_a_bucket_and_writes_to_it(bucket):
    (bucket / "mug.jsonl").write_text(json.dumps(MUG))
    emodels("extract", "s3://bucket/mug.jsonl", "--page-type", "product", "--flat", "-o", "s3://bucket/mug.parquet")
    assert pq.read_table(bucket / "mug.parquet", columns=["url", "name"]).to_pylist() == [
        {"url": MUG["url"], "name": "Café"}
    ]
