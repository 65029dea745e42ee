"""Plug-ins as teachers: what they extract from a page becomes its labels."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Any

from bs4 import Tag

from emodels_pipeline.document.page import LabelledPage, Page, Value
from emodels_pipeline.plugins.extractors import LearnedExtractor
from emodels_pipeline.plugins.metadata import PipeMetadata
from emodels_pipeline.plugins.responses import dispatch, from_page
from emodels_pipeline.plugins.router import create_router
from emodels_pipeline.plugins.routes import load_config
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.rows import parse_labels
from emodels_pipeline.sources.warc_record import describe_skipped
from emodels_pipeline.terminal import say

_NOT_FIELDS = ("url", "domain_record", "additional_info", "evidence")


def label_pages(pages: Iterable[Page | Failure], routes: Path) -> Iterator[tuple[LabelledPage, str] | Failure]:
    """Give each page the labels of its route, and say who made them. The routes file is loaded at once."""
    router, skipped = create_router(load_config(routes)), Counter[str]()

    def labelled() -> Iterator[tuple[LabelledPage, str] | Failure]:
        for page in pages:
            labels = page if isinstance(page, Failure) else dispatch(router, from_page(page), _as_labels, skipped)
            if isinstance(labels, Failure):
                yield labels
            elif labels is not None and isinstance(page, Page):
                by_model = isinstance(router.route(page.url, page.fetched_at), LearnedExtractor)
                yield LabelledPage(page, labels), "model" if by_model else "plug-in"
        if skipped:
            say(f"{routes}: {describe_skipped(skipped)}")

    return labelled()


def _as_labels(metadata: PipeMetadata, output: Mapping[str, Any]) -> dict[str, Value]:
    fields = {name: value for name, value in output.items() if name not in _NOT_FIELDS}
    labels = parse_labels(json.dumps(fields, default=_as_text))
    return {name: _tidy(label) for name, label in labels.items()}


def _as_text(value: object) -> str:
    if isinstance(value, Tag):
        return value.get_text()
    return value.isoformat() if isinstance(value, date) else str(value)


def _tidy(label: Value) -> Value:
    """Drop the markup's own line breaks and indentation, which `get_text_transform` keeps."""
    if isinstance(label, dict):
        return {name: _tidy(part) for name, part in label.items()}
    if isinstance(label, list):
        return [part for part in map(_tidy, label) if part is not None] or None
    return " ".join((label or "").split()) or None
