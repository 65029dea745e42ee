"""What each release stored opens whole, and what a later one stored is refused by name."""

import gzip
import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from emodels_pipeline import Extractor
from emodels_pipeline.config.settings import Settings, load_settings
from emodels_pipeline.crawling.monitoring.status import status
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.extraction import stored_sites
from emodels_pipeline.metrics import Counts, compare
from emodels_pipeline.models import registry
from emodels_pipeline.sources import read_labelled, read_pages
from emodels_pipeline.spiders.demo import NEW_SHOP
from emodels_pipeline.store.corrections import Log
from emodels_pipeline.store.datasets import DatasetVersion
from emodels_pipeline.store.formats import open_parquet
from emodels_pipeline.store.ingest import ingest
from emodels_pipeline.store.landing import waiting_files
from emodels_pipeline.store.target_pages import stored_readings
from emodels_pipeline.store.targets import all_targets
from tests.formats.releases import emodels, lines, restore, view
from tests.store.stores import land, row

each_release = pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
# One file of each kind, and the key that holds its format's version.
MANIFESTS = {
    "records/spider/*/batch.json": "format",
    "records/labelled/source.json": "format",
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
    "extracted/*/target.json": "format",
    "corrections/targets/new/*.json": "format",
    "health/targets/new.json": "format",
    "migrations.json": "format",
}


def f1(items):
    labels = [page.labels for page in read_labelled(["unseen.jsonl.gz"])]
    pairs = zip(labels, items, strict=True)
    return sum((compare(page[name], item.get(name)) for page, item in pairs for name in page), Counts()).f1


@each_release
def test_the_views_have_the_same_rows(release):
    for name, rows in restore(release)["views"].items():
        assert view(name) == rows != [], name


@each_release
def test_nothing_is_taken_for_new(release):
    restore(release)
    assert waiting_files(Settings()) == {}
    assert not status().is_failing


@each_release
def test_a_dataset_version_has_its_pages(release):
    restore(release)
    data = DatasetVersion.load("shop", registry.find_champion("shop").dataset_version)
    assert sum(b"<h1" in labelled.page.body for labelled in data.pages("test")) == data.counts["test"] > 0


@each_release
def test_a_targets_items_have_their_pages(release):
    urls = {item["url"] for item in restore(release)["views"]["items"] if item["target"] == "new"}
    readings = list(stored_readings("new"))
    assert {reading.result.url for reading in readings} == urls
    assert all(reading.result.item["sku"] in reading.page.decode() for reading in readings)


@each_release
def test_a_wrapper_of_each_kind_gives_the_same_items(release):
    for kind, recorded in restore(release)["wrappers"].items():
        extractor = Extractor.from_wrapper(f"wrappers/{kind}.json")
        items = [extractor.extract(page).item for page in read_pages(["offers.jsonl.gz"])]
        assert items == [line["item"] for line in recorded], kind


@pytest.mark.parametrize("model", ["shop", "./exported"])
def test_a_model_reads_as_well_as_it_did_and_keeps_its_wrappers(model):
    before = f1(line["item"] for line in restore("0.2.0")["model"])
    found = lines("extract", "unseen.jsonl.gz", "--workers", 1, "--model", model, "--no-wrappers")
    assert f1(line["item"] for line in found) >= before - 0.01 > 0.8
    labelled = NEW_SHOP.pages(20)[-1]
    reading = Extractor.load(model).read(labelled.page)
    assert reading.result.item["sku"] == labelled.labels["sku"]
    assert reading.result.as_json()["evidence"]["sku"]["by"] == "wrapper"


def test_a_correction_is_in_force_and_can_be_undone():
    restore("0.2.0")

    def brands():
        return {item["item"]["brand"] for item in view("items") if item["target"] == "new"}

    assert brands() == {NEW_SHOP.title}
    emodels("correct", "new", "--undo")
    assert len(brands()) > 1
    assert NEW_SHOP.title not in brands()


def open_everything():
    status()
    all_targets(load_settings())
    Log.read("targets", "new")
    champion = registry.champion("shop")
    DatasetVersion.load("shop", champion.dataset_version)
    Extractor.load("shop")
    for site in stored_sites():
        Extractor.from_wrapper(site.templates[0].path)


@pytest.mark.parametrize(("pattern", "key"), MANIFESTS.items())
def test_a_newer_manifest_is_refused_by_name(repository, pattern, key):
    restore("0.2.0")
    Path(repository, "migrations.json").write_text('{"format": 1, "steps": []}')
    path = max(repository.glob(pattern))
    path.write_text(json.dumps(json.loads(path.read_text()) | {key: 99}))
    with pytest.raises(EmodelsError, match=r"format 99.*Upgrade emodels-pipeline") as refusal:
        open_everything()
    assert str(path.parent if path.name == "model.json" else path) in str(refusal.value)


def test_a_newer_parquet_file_is_refused_by_name(repository):
    restore("0.2.0")
    path = max(repository.rglob("*.parquet"))
    pq.write_table(pq.read_table(path).replace_schema_metadata({"emodels_format": "99"}), path)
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
