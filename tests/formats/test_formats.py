import gzip
import json
import shutil

import pyarrow.parquet as pq
import pytest

from emodels_pipeline.config.settings import Settings
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.store.formats import open_parquet
from emodels_pipeline.store.ingest import ingest
from emodels_pipeline.store.landing import waiting_files
from tests.formats.stores import STORES, contents
from tests.store.stores import land, row

RELEASES = sorted(STORES.iterdir())
# One file of each kind, and the key that holds its format's version.
NOTES = {
    "records/spider/*/batch.json": "format",
    "records/shop/source.json": "format",
    "records/first/forgotten.json": "format",
    "datasets/shop/dataset.json": "format",
    "datasets/shop/*/version.json": "format",
    "models/shop/1.json": "format",
    "models/shop/champion.json": "format",
    "models/shop/settled.json": "format",
    "models/shop/1/model.json": "format",
    "reports/shop/version-1.json": "format",
    "wrappers/shop/*/state-*.json": "format",
    "wrappers/shop/*/t1-*.json": "version",
    "extracted/new/*/extraction.json": "format",
    "ui.json": "format",
}


@pytest.fixture
def store(repository):
    return shutil.copytree(RELEASES[-1] / "repository", repository)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_released_store_reads_as_it_did(release, repository):
    shutil.copytree(release / "repository", repository)
    assert contents() == json.loads((release / "contents.json").read_text())


def test_every_kind_of_note_is_tried_below(store):
    assert [path for path in store.rglob("*.json") if not any(map(path.match, map(_any_source, NOTES)))] == []


def _any_source(pattern):
    return "/".join(["records", "*", *pattern.split("/")[2:]]) if pattern.startswith("records/") else pattern


@pytest.mark.parametrize(("pattern", "key"), NOTES.items())
def test_a_newer_note_is_refused_by_name(store, pattern, key):
    path = max(store.glob(pattern))
    path.write_text(json.dumps(json.loads(path.read_text()) | {key: 99}))
    with pytest.raises(EmodelsError, match=r"format 99.*Upgrade emodels-pipeline") as refusal:
        contents()
    assert str(path.parent if path.name == "model.json" else path) in str(refusal.value)


def test_every_parquet_file_has_a_version_and_a_newer_one_is_refused_by_name(store):
    paths = list(store.rglob("*.parquet"))
    assert {path.relative_to(store).parts[0] for path in paths} == {"records", "bodies", "datasets", "extracted"}
    for path in paths:
        table = pq.read_table(path)
        assert table.schema.metadata[b"emodels_format"] == b"1"
        pq.write_table(table.replace_schema_metadata({"emodels_format": "99"}), path)
        with pytest.raises(EmodelsError, match=f"{path.name} is in store format 99"):
            open_parquet(path)


def test_a_newer_item_file_waits_for_the_release_that_reads_it(repository):
    path = land(repository, "acme", [row("http://a.test/")])
    path.write_bytes(
        gzip.compress(json.dumps(json.loads(gzip.decompress(path.read_bytes())) | {"version": 99}).encode())
    )
    with pytest.raises(EmodelsError, match=r"acme\.jl\.gz, line 1: item file version 99.*Upgrade"):
        ingest("acme", None, Settings(), None)
    assert waiting_files(Settings()) == {"acme": [path]}
