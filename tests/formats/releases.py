"""What earlier releases stored, which every later one must open, and ways to look at it."""

import gzip
import io
import json
import shutil
from contextlib import redirect_stdout
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from emodels_pipeline.apps.cli import build_app

RELEASES = Path(__file__).with_name("released")

_ITEMS = "target, url, site, epoch(extracted_at) AS extracted_at, item, evidence, read_by, model, model_version"
VIEWS = {
    "records": "source, url, site, item_class, position, labelled_by, labels, md5(markdown) AS markdown, renderer, "
    "epoch(fetched_at) AS fetched_at, status, body_hash",
    "fields": 'source, url, site, item_class, position, labelled_by, field, value, start, "end", text',
    "splits": "dataset, url, site, split",
    "items": _ITEMS,
    "history": _ITEMS,
    "changes": "target, url, change, field, before, after, epoch(noticed_at) AS noticed_at",
}


def view_sql(name):
    return f"SELECT {VIEWS[name]} FROM {name} ORDER BY ALL"


def restore(release):
    """Copy a release's project, with its `repository`, to the working folder. Return what the release made of it."""
    shutil.copytree(RELEASES / release, Path(), dirs_exist_ok=True)
    return json.loads(gzip.decompress(Path("outputs.json.gz").read_bytes()))


def emodels(*arguments):
    """Run a command in this process, and return what it prints."""
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)) as output:
        assert not build_app()(list(map(str, arguments)), standalone_mode=False)
    return output.buffer.getvalue().decode()


def lines(*arguments):
    return [json.loads(line) for line in emodels(*arguments).splitlines()]


def view(name):
    return lines("query", view_sql(name), "--format", "jsonl")


def roughly(value):
    """Allow for the last digit of a confidence, which may differ between processors."""
    if isinstance(value, dict):
        return {key: pytest.approx(v, abs=0.002) if key == "confidence" else roughly(v) for key, v in value.items()}
    return [roughly(entry) for entry in value] if isinstance(value, list) else value


def unpacked(path):
    """Return what a file holds, with no compression to hide it."""
    if path.suffix == ".parquet":
        return repr(pq.read_table(path).to_pylist()).encode()
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
