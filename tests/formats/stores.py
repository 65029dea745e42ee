"""Stores that earlier releases wrote, which every later one must open. Never change one.

A release that changes a format adds its own: `python -m tests.formats.stores`.
"""

import gzip
import json
import shutil
import tempfile
from importlib import metadata
from pathlib import Path

from emodels_pipeline import Extractor
from emodels_pipeline.assets.links import Links
from emodels_pipeline.config.environment import repository
from emodels_pipeline.config.settings import Settings
from emodels_pipeline.extraction import stored_sites
from emodels_pipeline.models import registry
from emodels_pipeline.store import catalog
from emodels_pipeline.store.datasets import DatasetVersion, describe_dataset
from emodels_pipeline.store.extracted import last_extraction, target_folder
from emodels_pipeline.store.formats import open_parquet
from emodels_pipeline.store.item_files import Item, landed_files, read_item_file
from emodels_pipeline.store.page_files import page_files, read_page_file
from tests.store.stores import sql

STORES = Path(__file__).with_name("released")

# Dagster's and MLflow's formats are theirs to keep, and nothing reads a report again.
_LEFT_OUT = shutil.ignore_patterns("dagster", "mlflow", "locks", "cache", ".lock", "*.log", "*.html")


def contents():
    """Read every kind of file in the repository, as the commands do, and return what they hold as JSON."""
    champion, settings = registry.champion("shop"), Settings()
    data = DatasetVersion.load("shop", champion.dataset_version)
    crawled = [page for path in page_files(target_folder("new") / "pages") for page in read_page_file(path)]
    pages = sorted((page for page in crawled if page.url.count("/") > 3), key=lambda page: page.url)[:3]
    found = {
        "landed": [_labels(entry) for path in landed_files() for entry in read_item_file(path)],
        "sources": {name: bool(catalog.find_source(name, settings)) for name in catalog.source_names(settings)},
        "records": sql("SELECT source, url, labels->>'name' FROM records ORDER BY ALL"),
        "spans": sql("""SELECT count(*), sum(start), sum("end") FROM fields WHERE text IS NOT NULL"""),
        "dataset": [data.version, describe_dataset("shop", catalog.dataset_settings("shop", settings)).version],
        "test pages": [[labelled.page.url, len(labelled.page.body)] for labelled in data.pages("test")],
        "champion": [champion.version, registry.last_settled("shop").version, champion.assessment().promote],
        "by model": [result.item for result in Extractor.load("shop", wrappers=False).extract_many(pages)],
        "by wrapper": [
            Extractor.from_wrapper(wrapper.path).extract(pages[0]).item
            for site in stored_sites()
            for wrapper in site.templates
        ],
        "read by": [reading.by for reading in Extractor.load("shop").run(pages)],
        "items": [last_extraction("new").items, *sql("SELECT url, item->>'price' FROM items ORDER BY ALL")],
        "ui": Links.current().dagster,
    }
    return json.loads(json.dumps(found, default=int))


def _labels(entry):
    return entry.labelled.labels if isinstance(entry, Item) else entry.message


def unpacked(path):
    """Return what a file holds, with no compression to hide it."""
    if path.suffix == ".parquet":
        return repr(open_parquet(path).read().to_pylist()).encode()
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def write_store(folder):
    from emodels_pipeline.spiders.demo import NEW_SHOP
    from emodels_pipeline.spiders.demo.server import serve_shops
    from tests.faults.trials import COMMANDS, CRAWLED_SHOP, PRODUCTS, inside, write_project
    from tests.faults.victims import succeed

    with tempfile.TemporaryDirectory() as scratch, serve_shops() as server, inside(home := Path(scratch, "project")):
        write_project(home, server.proxy)
        server.publish(CRAWLED_SHOP, 4)
        server.publish(NEW_SHOP, PRODUCTS)
        for arguments in (("import", "first.jsonl", "--dataset", "shop"), ("forget", "first")):
            succeed(home, *arguments)
        for command in ("import", "crawl", "train", "repair"):
            succeed(home, *COMMANDS[command])
        Links(dagster="http://127.0.0.1:3001").save()
        expected = contents()
        shutil.copytree(repository(), folder / "repository", ignore=_LEFT_OUT)
    (folder / "contents.json").write_text(json.dumps(expected, indent=1) + "\n")
    # Notes name the files that were read.
    for note in folder.rglob("*.json"):
        note.write_text(note.read_text().replace(f"{scratch}/", ""))
    assert [path for path in folder.rglob("*") if path.is_file() and scratch.encode() in unpacked(path)] == []


if __name__ == "__main__":
    write_store(STORES / metadata.version("emodels-pipeline"))
