"""The classes that plug-ins are made of. Their arguments, attributes and hooks are CmonCrawl's."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup
from w3lib.encoding import html_body_declared_encoding, http_content_type_encoding, read_bom

from emodels_pipeline.document.page import Page
from emodels_pipeline.errors import PageError
from emodels_pipeline.plugins.metadata import PipeMetadata
from emodels_pipeline.plugins.routes import ExtractorConfig
from emodels_pipeline.plugins.soup import make_soup
from emodels_pipeline.plugins.transforms import (
    Check,
    Transforms,
    combine_dicts,
    extract_transform,
    must_exist_filter,
    must_not_exist_filter,
)
from emodels_pipeline.sources.messages import header
from emodels_pipeline.sources.warc_record import is_html

_NONE: Mapping[str, Any] = {}


class IExtractor(ABC):
    @abstractmethod
    def extract(self, response: str, metadata: PipeMetadata) -> dict[str, Any] | None:
        """Return the page's fields, or None to discard it."""


class BaseExtractor(IExtractor):
    """Filters, decodes and parses a page for `extract_soup`. A filter rejects only by returning exactly False."""

    def __init__(self, encoding: str | None = None, raise_on_encoding: bool = False, parser: str = "html.parser"):
        self.encoding = encoding
        self.raise_on_encoding = raise_on_encoding
        self.parser = parser

    def extract(self, response: str, metadata: PipeMetadata) -> dict[str, Any] | None:
        if self.filter_raw(response, metadata) is False:
            return None
        soup = make_soup(self.preprocess(response, metadata), self.parser)
        return None if self.filter_soup(soup, metadata) is False else self.extract_soup(soup, metadata)

    def filter_raw(self, response: str, metadata: PipeMetadata) -> bool | None:
        return True

    def preprocess(self, response: str, metadata: PipeMetadata) -> str:
        return self.encode(response.replace("\r\n", "\n"), metadata)

    def encode(self, response: str, metadata: PipeMetadata) -> str:
        """Decode the page's bytes with the first codec that fits them, and note it in `metadata.encoding`."""
        body = response.encode(metadata.encoding)
        for codec in filter(None, self._codecs(body, metadata)):
            with suppress(LookupError, ValueError):
                text, metadata.encoding = body.decode(codec), codec
                return text.removeprefix("\ufeff")
        if self.raise_on_encoding:
            raise ValueError("the page is in none of the encodings that it declares, nor in UTF-8")
        return response

    def _codecs(self, body: bytes, metadata: PipeMetadata) -> Iterator[str | None]:
        # An HTML file comes decoded, so its bytes are UTF-8 whatever its site once used.
        if metadata.encoding == "utf-8":
            yield "utf-8"
        yield self.encoding
        yield read_bom(body)[0]
        yield metadata.domain_record.encoding
        yield http_content_type_encoding(header(metadata.http_header, "Content-Type"))
        # Bytes beyond ASCII are hardly ever valid UTF-8 by chance, whereas a `<meta>` often outlives a conversion.
        declared = html_body_declared_encoding(body)
        yield from (declared, "utf-8") if body.isascii() and b"\x1b" in body else ("utf-8", declared)

    def filter_soup(self, soup: BeautifulSoup, metadata: PipeMetadata) -> bool | None:
        return True

    @abstractmethod
    def extract_soup(self, soup: BeautifulSoup, metadata: PipeMetadata) -> dict[str, Any] | None:
        """Return the page's fields, or None to discard it."""


class PageExtractor(BaseExtractor):
    """Takes each field from a CSS selector's first match, in the head or in the first content element."""

    def __init__(
        self,
        header_css_dict: Mapping[str, str] = _NONE,
        header_extract_dict: Transforms = _NONE,
        content_css_selector: str = "body",
        content_css_dict: Mapping[str, str] = _NONE,
        content_extract_dict: Transforms = _NONE,
        css_selectors_must_exist: Sequence[str] = (),
        css_selectors_must_not_exist: Sequence[str] = (),
        allowed_domain_prefixes: Sequence[str] | None = None,
        is_valid_extraction: Check | None = None,
        encoding: str | None = None,
    ):
        super().__init__(encoding)
        self.header_css_dict = dict(header_css_dict)
        self.header_extract_dict = dict(header_extract_dict)
        self.article_css_selector = content_css_selector
        self.article_css_dict = dict(content_css_dict)
        self.article_extract_dict = dict(content_extract_dict)
        self.filter_must_exist = list(css_selectors_must_exist)
        self.filter_must_not_exist = list(css_selectors_must_not_exist)
        self.filter_allowed_domain_prefixes = allowed_domain_prefixes
        self.is_valid_extraction = is_valid_extraction

    def custom_filter_raw(self, response: str, metadata: PipeMetadata) -> bool | None:
        return True

    def custom_filter_soup(self, soup: BeautifulSoup, metadata: PipeMetadata) -> bool | None:
        return True

    def custom_extract(self, soup: BeautifulSoup, metadata: PipeMetadata) -> dict[str, Any]:
        return {}

    def filter_raw(self, response: str, metadata: PipeMetadata) -> bool:
        return metadata.status == 200 and self.custom_filter_raw(response, metadata) is not False

    def filter_soup(self, soup: BeautifulSoup, metadata: PipeMetadata) -> bool:
        prefixes = self.filter_allowed_domain_prefixes
        return (
            (prefixes is None or metadata.url_parsed.netloc.partition(".")[0] in prefixes)
            and must_exist_filter(soup, self.filter_must_exist)
            and must_not_exist_filter(soup, self.filter_must_not_exist)
            and self.custom_filter_soup(soup, metadata) is not False
        )

    def article_extract(self, soup: BeautifulSoup, metadata: PipeMetadata) -> dict[str, Any]:
        head, content = soup.select_one("head"), soup.select_one(self.article_css_selector)
        from_head = extract_transform(head, self.header_css_dict, self.header_extract_dict)
        from_content = extract_transform(content, self.article_css_dict, self.article_extract_dict)
        return combine_dicts([from_head, from_content, self.custom_extract(soup, metadata)])

    def extract_soup(self, soup: BeautifulSoup, metadata: PipeMetadata) -> dict[str, Any] | None:
        fields = self.article_extract(soup, metadata)
        if self.is_valid_extraction and not self.is_valid_extraction(fields, metadata):
            return None
        return _with_origin(fields, metadata)


class HTMLExtractor(BaseExtractor):
    """Returns the page as `html`, decoded and written anew."""

    def __init__(self, filter_non_ok: bool = True, encoding: str | None = None):
        super().__init__(encoding, raise_on_encoding=encoding is not None)
        self.filter_non_ok = filter_non_ok

    def filter_raw(self, response: str, metadata: PipeMetadata) -> bool:
        return not self.filter_non_ok or metadata.status == 200

    def extract_soup(self, soup: BeautifulSoup, metadata: PipeMetadata) -> dict[str, Any]:
        _name_after_url(metadata, 100)
        return {"html": str(soup)}


class DomainRecordExtractor(HTMLExtractor):
    """Returns only the page's `domain_record`."""

    def extract_soup(self, soup: BeautifulSoup, metadata: PipeMetadata) -> dict[str, Any]:
        _name_after_url(metadata, 100)
        return {"domain_record": metadata.domain_record.model_dump(mode="json")}


class LearnedExtractor(IExtractor):
    """A model, a wrapper, a page type or a schema in a plug-in's place. It also returns the values' `evidence`."""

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
        return _with_origin(result.item | {"evidence": result.as_json()["evidence"]}, metadata)


def _with_origin(fields: Mapping[str, Any], metadata: PipeMetadata) -> dict[str, Any]:
    """Add the page's URL and record to its fields, and name the page."""
    _name_after_url(metadata, 80)
    record = metadata.domain_record
    return {**fields, "url": record.url, "domain_record": record.model_dump(mode="json")}


def _name_after_url(metadata: PipeMetadata, length: int) -> None:
    url = metadata.domain_record.url
    metadata.name = "unknown" if url is None else url.replace("/", "_")[:length]
