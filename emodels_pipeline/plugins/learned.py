"""A model, a wrapper, a page type or a schema in a plug-in's place."""

from pathlib import Path
from typing import Any

from emodels_pipeline.document.page import Page
from emodels_pipeline.errors import PageError
from emodels_pipeline.plugins.extractors import IExtractor, with_origin
from emodels_pipeline.plugins.metadata import PipeMetadata
from emodels_pipeline.plugins.routes import ExtractorConfig
from emodels_pipeline.sources.messages import header
from emodels_pipeline.sources.warc_record import is_html


class LearnedExtractor(IExtractor):
    """Returns what a `PageExtractor` does, and the values' `evidence`."""

    def __init__(self, entry: ExtractorConfig) -> None:
        from emodels_pipeline.extraction.options import ExtractorOptions

        wrapper, schema = (None if name is None else Path(name) for name in (entry.wrapper, entry.schema_file))
        options = ExtractorOptions(entry.model, entry.page_type, wrapper, entry.fields, schema, entry.records)
        self._extractor = options.build()

    def extract(self, response: str, metadata: PipeMetadata) -> dict[str, Any] | None:
        content_type, url = header(metadata.http_header, "Content-Type"), metadata.domain_record.url or ""
        if not is_html(content_type):
            return None
        is_raw = metadata.encoding == "latin-1"
        page = Page(url, response.encode("latin-1"), content_type) if is_raw else Page.from_html(response, url)
        result = self._extractor.extract(page)
        if result.error is not None:
            raise PageError(result.error)
        return with_origin(result.item | {"evidence": result.as_json()["evidence"]}, metadata)
