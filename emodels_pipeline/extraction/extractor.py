"""The way to extract from Python."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeAlias

from emodels_pipeline.document import Document, Page, Result
from emodels_pipeline.errors import UsageError, unknown
from emodels_pipeline.extraction.batch import Batch, Reader
from emodels_pipeline.extraction.loop import LoopReader
from emodels_pipeline.extraction.readers import ModelReader, PageTypeReader, WrapperReader
from emodels_pipeline.extraction.run import Run
from emodels_pipeline.extraction.stored import Shelf
from emodels_pipeline.sources import Failure
from emodels_pipeline.wrappers import load

if TYPE_CHECKING:
    from scrapy.http import Response

    from emodels_pipeline.models.model import Model

PageLike: TypeAlias = "str | bytes | Page | Document | Response"


class Extractor:
    """Reads items from pages. Make one with `load`, `from_wrapper`, `for_page_type` or `for_fields`."""

    def __init__(self, reader: Reader, shelf: Shelf | None = None) -> None:
        self._reader = reader
        self._shelf = shelf

    @classmethod
    def load(cls, dataset: str, *, wrappers: bool = True, precision: float | None = None) -> Self:
        """Use a dataset's champion and, unless `wrappers` is false, the wrappers that it teaches."""
        from emodels_pipeline.models.registry import champion_folder

        _check_precision(precision)
        folder = champion_folder(dataset)
        from emodels_pipeline.models.model import Model

        return cls._for_model(Model.load(folder), wrappers, precision, dataset)

    @classmethod
    def from_wrapper(cls, path: str | PathLike[str]) -> Self:
        """Use one wrapper file, and no model."""
        return cls(WrapperReader(load(Path(path)), str(path)))

    @classmethod
    def for_page_type(cls, name: str) -> Self:
        """Use a built-in page type, or else the champion of the dataset with that name."""
        from emodels_pipeline.models.registry import champions
        from emodels_pipeline.page_types import PAGE_TYPES

        if built_in := next((known for known in PAGE_TYPES if known.lower() == name.lower()), None):
            return cls(PageTypeReader(built_in))
        if name not in champions():
            raise unknown("page type", name, [*PAGE_TYPES, *champions()])
        return cls.load(name)

    @classmethod
    def for_fields(cls, names: str | Iterable[str], *, wrappers: bool = True, precision: float | None = None) -> Self:
        """Find fields by their names alone, with no training. A string is split at its commas."""
        _check_precision(precision)
        given = names.split(",") if isinstance(names, str) else names
        fields = list(dict.fromkeys(name.strip() for name in given if name.strip()))
        if not fields:
            raise UsageError("Name at least one field, as in `phone,address`.")
        from emodels_pipeline.models.model import Model

        return cls._for_model(Model.for_fields(fields), wrappers, precision)

    @classmethod
    def _for_model(cls, model: "Model", wrappers: bool, precision: float | None, dataset: str | None = None) -> Self:
        reader = ModelReader(model, precision)
        if not wrappers:
            return cls(reader)
        return cls(LoopReader(reader), Shelf(dataset, model.fields) if dataset else None)

    @property
    def fields(self) -> tuple[str, ...]:
        return self._reader.fields

    def extract(self, page: PageLike, url: str = "") -> Result:
        """Read one page, given as HTML with its `url`, or as a `Page` or a Scrapy response. It teaches nothing."""
        document = page if isinstance(page, Document) else Document(_as_page(page, url))
        templates = self._shelf.load(document.page.site) if self._shelf else ()
        return self._reader.read(Batch([document], templates)).readings[0].result

    def extract_many(self, pages: "Iterable[PageLike | Failure]", *, workers: int = 1) -> Iterator[Result]:
        """Yield a result for each page, lazily and in order. The pages of a site vote, and teach it wrappers."""
        return (reading.result for reading in self.run(pages, workers=workers))

    def run(self, pages: "Iterable[PageLike | Failure]", *, workers: int = 1) -> Run:
        """Like `extract_many`, but also tell what read each page and what has drifted, and offer to save wrappers."""
        if isinstance(pages, str | bytes):
            raise TypeError("Give several pages here, or one page to `extract`.")
        entries = (page if isinstance(page, Failure) else _as_page(page) for page in pages)
        return Run(self._reader, self._shelf, entries, workers)


def _check_precision(precision: float | None) -> None:
    if precision is not None and not 0 <= precision <= 1:
        raise UsageError(f"The precision must be from 0 to 1, such as 0.95, not {precision:g}.")


def _as_page(page: PageLike, url: str = "") -> Page:
    if isinstance(page, Page):
        return page
    if isinstance(page, Document):
        return page.page
    if isinstance(page, str):
        return Page.from_html(page, url)
    if isinstance(page, bytes):
        return Page(url, page)
    from scrapy.http import Response

    from emodels_pipeline.sources.responses import page_of

    if not isinstance(page, Response):
        raise TypeError(f"A page is HTML, a Page or a Scrapy response, not {type(page).__name__}.")
    return page_of(page, url)
