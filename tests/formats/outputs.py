"""What a release's stored work gives, asked for through the commands and the public classes alone.

Each function expects the working folder to be a copy of the release's own.
"""

import gzip
import io
import json
import os
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

from emodels_pipeline import Extractor
from emodels_pipeline.apps.cli import build_app
from emodels_pipeline.document import Page
from emodels_pipeline.sources import read_pages

VIEWS = {
    "records": "source, url, site, item_class, position, labelled_by, labels, md5(markdown) AS markdown, renderer, "
    "epoch(fetched_at) AS fetched_at, status, body_hash",
    "fields": 'source, url, site, item_class, position, labelled_by, field, value, start, "end", text',
    "splits": "dataset, url, site, split",
    "items": "target, url, site, epoch(extracted_at) AS extracted_at, item, evidence, read_by, model, model_version",
}


def emodels(*arguments):
    """Run a command in this process, and return what it prints."""
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)) as output:
        assert not build_app()(list(map(str, arguments)), standalone_mode=False)
    return output.buffer.getvalue().decode()


def using(repository):
    return patch.dict(os.environ, EMODELS_REPOSITORY=str(Path(repository).absolute()))


def _lines(*arguments):
    return [json.loads(line) for line in emodels(*arguments).splitlines()]


def _extract(repository, *options):
    with using(repository):
        return _lines("extract", "shops.jsonl.gz", "--workers", 1, *options)


def view(name):
    with using("repository"):
        return _lines("query", f"SELECT {VIEWS[name]} FROM {name} ORDER BY ALL", "--format", "jsonl")


def ranker():
    """The shipped trees with a dataset's profiles, and the default encoder."""
    return _extract("repository", "--model", "shop", "--no-wrappers")


def trees_and_reader():
    return _extract("tuned", "--model", "tuned", "--no-wrappers")


def at_a_precision():
    return _extract("tuned", "--model", "tuned", "--no-wrappers", "--precision", 0.99)


def one_page_at_a_time():
    """Without its site's other pages to vote."""
    with using("tuned"):
        extractor = Extractor.load("tuned", wrappers=False)
        return [extractor.extract(page).as_json() for page in read_pages(["shops.jsonl.gz"])]


def taught_wrappers():
    with using("tuned"):
        return [Extractor.load("tuned").extract(page).as_json() for page in read_pages(["taught.jsonl.gz"])]


def wrapper(kind):
    extractor = Extractor.from_wrapper(Path("wrappers", f"{kind}.json"))
    rows = map(json.loads, gzip.decompress(Path("offers.jsonl.gz").read_bytes()).splitlines())
    return [extractor.extract(Page.from_html(row["html"], row["url"])).as_json() for row in rows]


BY_MODEL = {
    read.__name__: read for read in (ranker, trees_and_reader, at_a_precision, one_page_at_a_time, taught_wrappers)
}
