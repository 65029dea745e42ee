"""A record, which is one labelled item of a page, and the row that stores it."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import pyarrow as pa

from emodels_pipeline.document.align import align, leaves
from emodels_pipeline.document.document import Document
from emodels_pipeline.document.markdown import RENDERER_VERSION
from emodels_pipeline.document.page import LabelledPage, Page, Span, Value, stable_hash
from emodels_pipeline.store.bodies import content_hash
from emodels_pipeline.store.formats import TIME, schema_of
from emodels_pipeline.store.item_files import ItemLine

SELECTOR, IMPORT, SCHEMA_ORG, MODEL, PERSON = "selector", "import", "schema.org", "model", "person"
CORRECTORS = (PERSON, "agent")

_PART = schema_of(
    {"field": pa.string(), "value": pa.string(), "start": pa.int32(), "end": pa.int32(), "text": pa.string()}
)
SCHEMA = schema_of(
    {
        "source": pa.string(),
        "url": pa.string(),
        "site": pa.string(),
        "item_class": pa.string(),
        "position": pa.int32(),
        "labelled_by": pa.string(),
        "labels": pa.string(),
        "parts": pa.list_(pa.struct(list(_PART))),
        "markdown": pa.large_string(),
        "renderer": pa.int32(),
        "body_hash": pa.string(),
        "content_type": pa.string(),
        "status": pa.int32(),
        "fetched_at": TIME,
        "stored_at": TIME,
        "row": pa.int64(),
        "page_id": pa.string(),
        "visit_id": pa.string(),
        "digest": pa.string(),
        "site_bucket": pa.int8(),
        "page_bucket": pa.int8(),
    }
)


def digest_of(*parts: object) -> str:
    """Return a hash of JSON values that is the same in every process."""
    return content_hash(json.dumps(parts, sort_keys=True, default=str).encode())


def bucket_of(name: str) -> int:
    """Return the number below 100 that gives a site its split. The lowest 20 are hashes that are a multiple of 5."""
    number = stable_hash(name)
    return number % 5 * 20 + number // 5 % 20


@dataclass(frozen=True)
class Record:
    """The spans of `labelled` point into `markdown`, which version `renderer` made."""

    labelled: LabelledPage
    item_class: str
    labelled_by: str
    markdown: str
    renderer: int

    @classmethod
    def from_item(cls, item: ItemLine, item_class: str | None = None) -> Self:
        return cls(item.labelled, item_class or item.item_class, SELECTOR, item.markdown, item.renderer)

    @classmethod
    def aligned(cls, document: Document, labels: Mapping[str, Value], item_class: str, labelled_by: str) -> Self:
        """Find each label on its page. Raises `PageError` if the page cannot be read."""
        spans = {name: align(document, value) for name, value in labels.items()}
        labelled = LabelledPage(document.page, labels, spans)
        return cls(labelled, item_class, labelled_by, document.markdown, RENDERER_VERSION)

    def without(self, fields: Collection[str]) -> Self:
        labels = {name: label for name, label in self.labelled.labels.items() if name not in fields}
        return replace(self, labelled=replace(self.labelled, labels=labels))

    def as_row(self, file_name: str) -> dict[str, Any]:
        """Return the columns that depend on the record alone. Its file stands in for a site that is not known."""
        page, labels = self.labelled.page, self.labelled.labels
        site = page.site or file_name
        markdown_hash = content_hash(self.markdown.encode())
        address = page.url or markdown_hash
        parts = list(self._parts())
        # A model's guess never displaces a label from anyone else.
        page_id = digest_of(address, self.item_class, self.labelled_by == MODEL)
        return {
            "url": page.url,
            "site": site,
            "item_class": self.item_class,
            "labelled_by": self.labelled_by,
            "labels": json.dumps(labels, ensure_ascii=False).encode(errors="replace").decode(),
            "parts": parts,
            "markdown": self.markdown,
            "renderer": self.renderer,
            "body_hash": content_hash(page.body),
            "content_type": page.content_type,
            "status": page.status,
            "page_id": page_id,
            # The markdown stands for the body, so that a new token or timestamp in a script is no change.
            "digest": digest_of(page_id, site, self.labelled_by, markdown_hash, labels, parts),
            "site_bucket": bucket_of(site),
            "page_bucket": bucket_of(address),
        }

    def _parts(self) -> Iterator[dict[str, Any]]:
        """Yield each string of each label with its span, and one null for a label that has no string."""
        for name, label in sorted(self.labelled.labels.items()):
            values, spans = leaves(label), self.labelled.spans.get(name, ())
            if not values:
                yield {"field": name}
            for value, span in zip(values, spans if len(spans) == len(values) else [None] * len(values), strict=True):
                place = {"start": span.start, "end": span.end, "text": self.markdown[slice(*span)]} if span else {}
                yield {"field": name, "value": value.encode(errors="replace").decode(), **place}


def labelled_page(row: Mapping[str, Any], body: bytes) -> LabelledPage:
    """Rebuild a stored record's page. Its spans are left out if today's markdown may differ from theirs."""
    page = Page(row["url"], body, row["content_type"], row["status"], site=row["site"])
    spans: dict[str, list[Span | None]] = {}
    if page.is_markdown or row["renderer"] == RENDERER_VERSION:
        for part in row["parts"]:
            if part["value"] is not None:
                span = None if part["start"] is None else Span(part["start"], part["end"])
                spans.setdefault(part["field"], []).append(span)
    return LabelledPage(page, json.loads(row["labels"]), spans, by_person=row["labelled_by"] in CORRECTORS)
