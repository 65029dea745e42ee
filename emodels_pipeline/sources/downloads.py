"""Giving each row of the inputs its page: downloaded or rendered. A sitemap gives a row for each of its URLs."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from itertools import starmap
from typing import NamedTuple, TypeAlias

from emodels_pipeline.config.fetch import FetchSettings, RenderMode
from emodels_pipeline.document.document import MAX_PAGE_BYTES
from emodels_pipeline.document.page import Page
from emodels_pipeline.errors import PageError, split_userinfo
from emodels_pipeline.processes import ahead
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.fetch import BackgroundDownloader
from emodels_pipeline.sources.rendering import RenderChoice, url_template
from emodels_pipeline.sources.rows import InputRow, is_url, sitemap_rows
from emodels_pipeline.sources.sitemaps import may_be_sitemap

DOWNLOADS_AHEAD = 32
RENDERS_AHEAD = 4
MAX_SITEMAP_DEPTH = 4


class RowWithPage(NamedTuple):
    row: InputRow
    page: Page


Outcome: TypeAlias = RowWithPage | Failure


def status_fault(page: Page) -> str | None:
    """Say what is wrong with a page that came with an error status."""
    return None if page.status < 300 else f"{page.url or 'The page'} answered with HTTP status {page.status}."


class Downloads:
    """`shows_item` judges pages for the mode `auto`. It is called in the caller's own thread."""

    def __init__(self, fetch: FetchSettings, render: RenderMode, shows_item: Callable[[Page], bool]) -> None:
        self._background, self._choice, self._shows_item = BackgroundDownloader(fetch), RenderChoice(render), shows_item
        self._sitemaps: set[str] = set()

    def complete(self, rows: Iterable[InputRow | Failure]) -> Iterator[Outcome]:
        """Yield the rows in order, working some way ahead of the one whose turn it is."""
        with self._background:
            yield from starmap(self._choose, ahead(self._first_looks(rows), RENDERS_AHEAD))

    def _first_looks(
        self, rows: Iterable[InputRow | Failure], depth: int = 0
    ) -> Iterator[tuple[Outcome, Future[Page] | None]]:
        """Yield each row's page, with its rendering if that may show more."""
        for (row, is_rendered), download in ahead(map(self._start, rows), DOWNLOADS_AHEAD):
            outcome = row if isinstance(row, Failure) else _settle(row, download)
            if isinstance(outcome, Failure) or download is None:
                yield outcome, None
                continue
            row, page = outcome
            if (listed := sitemap_rows(page.body, row.url, row.site, row.named_url or row.url)) is None:
                may_gain = self._choice.mode == "auto" and not is_rendered
                is_due = may_gain and self._choice.worth_rendering(url_template(row.url), page, self._shows_item(page))
                yield outcome, self._download(row, render=True) if is_due else None
            elif depth >= MAX_SITEMAP_DEPTH:
                yield row.fail(f"{row.url} is a sitemap under more than {depth - 1} others."), None
            elif page.url not in self._sitemaps:
                self._sitemaps.add(page.url)
                yield from self._first_looks(listed, depth + 1)

    def _start(self, row: InputRow | Failure) -> tuple[tuple[InputRow | Failure, bool], Future[Page] | None]:
        if isinstance(row, Failure) or row.page is not None or not is_url(row.url):
            return (row, False), None
        render = self._choice.renders_first(url_template(row.url)) and not may_be_sitemap(row.url)
        return (row, render), self._download(row, render)

    def _download(self, row: InputRow, render: bool) -> Future[Page]:
        return self._background.start(self._background.downloader.download(row.url, render, row.named_url))

    def _choose(self, plain: Outcome, rendering: Future[Page] | None) -> Outcome:
        if isinstance(plain, Failure) or rendering is None:
            return plain
        if isinstance(rendered := _settle(plain.row, rendering), Failure):
            return rendered
        shows_item = self._shows_item(rendered.page)
        self._choice.record(url_template(plain.row.url), shows_item)
        return rendered if shows_item else plain


def _settle(row: InputRow, download: Future[Page] | None) -> Outcome:
    try:
        page = download.result() if download else row.page
    except PageError as error:
        return row.fail(error)
    if page is None:
        return row.fail(f"{row.url[:200]!r} is not a URL. It must start with http:// or https://.")
    if len(page.body) > MAX_PAGE_BYTES:
        return row.fail(f"the page is larger than the limit of {MAX_PAGE_BYTES:,} bytes.")
    if fault := status_fault(page):
        return row.fail(fault)
    site = row.site if download and row.site else page.site
    return RowWithPage(row, replace(page, url=split_userinfo(page.url)[0], site=site))
