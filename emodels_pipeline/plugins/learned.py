"""A trained model, a wrapper or a page type in a plug-in's place."""

from collections.abc import Callable
from typing import Any

from emodels_pipeline.document.page import Page
from emodels_pipeline.errors import PageError
from emodels_pipeline.plugins.extractors import IExtractor, with_origin
from emodels_pipeline.plugins.metadata import PipeMetadata
from emodels_pipeline.sources.messages import header
from emodels_pipeline.sources.warc_record import is_html


class LearnedExtractor(IExtractor):
    """Returns what a `PageExtractor` does, and the values' `evidence`."""

    def __init__(self, kind: str, target: str) -> None:
        from emodels_pipeline.extraction import Extractor

        load: dict[str, Callable[[str], Extractor]]
        load = {"model": Extractor.load, "wrapper": Extractor.from_wrapper, "page_type": Extractor.for_page_type}
        self._extractor = load[kind](target)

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
