"""Filling a store and looking into it, without Dagster."""

import json
from pathlib import Path

from emodels_pipeline.config.settings import Settings, SourceSettings
from emodels_pipeline.document import Document, LabelledPage, Page
from emodels_pipeline.document.align import align
from emodels_pipeline.document.markdown import RENDERER_VERSION
from emodels_pipeline.store.ingest import ingest
from emodels_pipeline.store.item_files import ItemFileWriter, ItemLine
from emodels_pipeline.store.query import query


def row(url, name="Mug", price="4.50", **more):
    html = f"<h1>{name}</h1><p>Price: <b>{price or 'on request'}</b></p>"
    return {"url": url, "html": html, "labels": {"name": name, "price": price}, **more}


def write_rows(path, rows):
    Path(path).write_text("".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in rows))
    return str(Path(path).absolute())


def add(source, rows, file=None, **options):
    """Ingest labelled pages as a source of files."""
    path = write_rows(file or f"{source}.jsonl", rows)
    return ingest(source, SourceSettings(files=[path], **{"item_class": "shop", **options}), Settings(), None)


def land(repository, spider, rows, item_class="shop"):
    """Leave an item file, as a plain crawl does."""
    writer = ItemFileWriter(repository / "items" / item_class, spider)
    for position, line in enumerate(rows):
        document = Document(Page.from_html(line["html"], line["url"]))
        spans = {name: align(document, value) for name, value in line["labels"].items()}
        labelled = LabelledPage(document.page, line["labels"], spans)
        writer.append(ItemLine(labelled, item_class, spider, position, document.markdown, RENDERER_VERSION))
    writer.land()
    return writer.path


def crawl(repository, spider, rows, item_class="shop"):
    land(repository, spider, rows, item_class)
    return ingest(spider, None, Settings(), None)


def sql(text, settings=None):
    with query(text, settings or Settings()) as (_, rows):
        return [tuple(line) for line in rows]


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
