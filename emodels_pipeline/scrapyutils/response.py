"""A Scrapy response that can also be searched as markdown."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice
from typing import Any, Self

from scrapy.http import HtmlResponse, Response

from emodels_pipeline.document import Document
from emodels_pipeline.document.selectors import DEFAULT_SKIP_PREFIX, TextSelector
from emodels_pipeline.scrapyutils.private import without_secrets
from emodels_pipeline.sources.responses import page_of

__all__ = ["DEFAULT_SKIP_PREFIX", "ExtractTextResponse"]


class ExtractTextResponse(HtmlResponse):
    """Make one with `response.replace(cls=ExtractTextResponse)`."""

    # scrapy-zyte-api's responses hand this on in `replace`.
    attributes = (*HtmlResponse.attributes, "raw_api_response")

    def __init__(self, *args: Any, raw_api_response: dict[str, Any] | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.raw_api_response = raw_api_response
        self.split_from: Response | None = None

    @cached_property
    def document(self) -> Document:
        return Document(replace(page_of(self, without_secrets(self.url)), fetched_at=datetime.now(UTC)))

    @property
    def markdown(self) -> str:
        return self.document.markdown

    @cached_property
    def markdown_ids(self) -> str:
        """The markdown, with `<!--#name-->` after each text whose parent has an `itemprop` or an `id`."""
        return self._text_selector.marked_markdown("#")

    @cached_property
    def markdown_classes(self) -> str:
        """The markdown, with `<!--.names-->` after each text whose parent has a `class`."""
        return self._text_selector.marked_markdown(".")

    def text_re(
        self,
        reg: str | None = None,
        tid: str | None = None,
        flags: int = 0,
        skip_prefix: str = DEFAULT_SKIP_PREFIX,
        idx: int = 0,
        optimize: bool = False,
    ) -> list[tuple[str, int, int]]:
        """Return `(text, start, end)` for each match in the markdown or, with `optimize`, for match `idx` alone."""
        matches = self._text_selector.search(reg, tid, flags, skip_prefix)
        if optimize:
            return list(islice(matches, idx, idx + 1)) if idx >= 0 else []
        return list(matches)

    def css_split(self, selector: str) -> list[Self]:
        """Return a response for each element that matches, which holds that element alone."""
        return [self._part(html) for html in self.css(selector).getall()]

    def xpath_split(self, selector: str) -> list[Self]:
        """Like `css_split`, with an XPath."""
        return [self._part(html) for html in self.xpath(selector).getall()]

    def _part(self, html: str) -> Self:
        part = self.replace(body=html, encoding="utf-8")
        part.split_from = self.split_from or self
        return part

    @cached_property
    def _text_selector(self) -> TextSelector:
        return TextSelector(self.document)
