"""The way to extract from Python."""

from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeAlias

from emodels_pipeline.config.section import as_name
from emodels_pipeline.document import Document, Page, Result
from emodels_pipeline.errors import UsageError, unknown
from emodels_pipeline.extraction.batch import Batch, Reader, Reading
from emodels_pipeline.extraction.loop import LoopReader
from emodels_pipeline.extraction.readers import ModelReader, PageTypeReader, WrapperReader
from emodels_pipeline.extraction.run import Run, Workers
from emodels_pipeline.extraction.stored import WrapperStore, digest
from emodels_pipeline.extraction.tables import Table, flat_table, list_field
from emodels_pipeline.models.model import Model
from emodels_pipeline.sources import Failure
from emodels_pipeline.store.migrations.models import upgraded_model
from emodels_pipeline.wrappers import load

if TYPE_CHECKING:
    from scrapy.http import Response

    from emodels_pipeline.fields.schema import Schema
    from emodels_pipeline.models.page_types.page_type import PageType

PageLike: TypeAlias = "str | bytes | Page | Document | Response"


class Extractor:
    """Reads items from pages. Make one with `load`, `from_wrapper`, or one of the methods that start with `for_`.

    `types` has the type of each field that a wrapper could read. `model` is None for a wrapper on its own.
    """

    def __init__(self, reader: Reader, store: WrapperStore | None = None, page_type: "PageType | None" = None) -> None:
        """A model with a `store` teaches wrappers."""
        self.model = reader.model if isinstance(reader, ModelReader) else None
        self.reader = LoopReader(reader) if store and isinstance(reader, ModelReader) else reader
        self.store, self.page_type = store, page_type
        self.fields, self.types = reader.fields, reader.types
        # The key of the item's list of rows, if it has one.
        self.rows_key = page_type.rows if page_type else list_field(self.types)
        self.is_list = self.rows_key is not None

    @classmethod
    def load(cls, dataset: str | PathLike[str], *, wrappers: bool = True, precision: float | None = None) -> Self:
        """Use a dataset's champion or an exported folder and, unless `wrappers` is false, the wrappers it teaches."""
        folder = model_folder(dataset)
        model = Model.load(upgraded_model(folder))
        if folder != Path(dataset):
            store = WrapperStore(str(dataset), model.fields)
        else:
            name = f"@{as_name(folder.resolve().name)}-{digest((folder / 'model.json').read_bytes().hex())}"
            store = WrapperStore(name, model.fields, shipped=folder / "wrappers")
        return cls(ModelReader(model, precision), store if wrappers else None)

    @classmethod
    def from_wrapper(cls, path: str | PathLike[str]) -> Self:
        """Use one wrapper file, and no model."""
        return cls(WrapperReader(load(Path(path)), str(path)))

    @classmethod
    def for_page_type(cls, name: str, *, wrappers: bool = True) -> Self:
        """Use a built-in page type, or else the champion of the dataset with that name."""
        from emodels_pipeline.models.page_types import PAGE_TYPES

        if page_type := next((known for known in PAGE_TYPES.values() if known.name.lower() == name.lower()), None):
            store = WrapperStore(f"@{page_type.name}", page_type.model.fields)
            return cls(PageTypeReader(page_type), store if wrappers else None, page_type)
        from emodels_pipeline.models.registry import champions

        if name not in champions():
            raise unknown("page type", name, [*PAGE_TYPES, *champions()])
        return cls.load(name, wrappers=wrappers)

    @classmethod
    def for_schema(
        cls,
        schema: "str | PathLike[str] | type | Schema",
        *,
        records: bool = False,
        wrappers: bool = True,
        precision: float | None = None,
    ) -> Self:
        """Find the fields of a pydantic model, a dataclass or a schema file; with `records`, in each row of a list."""
        from emodels_pipeline.fields.schema import Schema

        fields = Schema.of(schema)
        if records:
            from emodels_pipeline.models.lists.model import ListModel

            model: Model = ListModel.pretrained(fields)
        else:
            model = Model.for_schema(fields)
        name = "@fields-" + digest({name: field.as_json() for name, field in model.fields.items()})
        store = WrapperStore(name, model.fields) if wrappers else None
        return cls(ModelReader(model, precision, is_untrained=True), store)

    @classmethod
    def for_fields(
        cls, names: str | Iterable[str], *, records: bool = False, wrappers: bool = True, precision: float | None = None
    ) -> Self:
        """Find fields by their names, as in `name,price:price`, with no training. A string is split at its commas."""
        from emodels_pipeline.fields.schema import Schema

        return cls.for_schema(Schema.parse(names), records=records, wrappers=wrappers, precision=precision)

    @classmethod
    def for_records(cls, *, wrappers: bool = True, precision: float | None = None) -> Self:
        """Find a page's main list, with every column that its rows show, and the next page."""
        from emodels_pipeline.fields.schema import Schema

        return cls.for_schema(Schema(), records=True, wrappers=wrappers, precision=precision)

    def table(self, *, flat: bool = False, columns: Sequence[str] = ()) -> Table:
        """Return the layout of results in a table. To pick `columns` makes it flat."""
        if not (flat or columns):
            return Table(self.fields)
        if self.page_type:
            return Table(tuple(self.page_type.paths), self.page_type.flat, self.is_list, picked=tuple(columns))
        return flat_table(self.types, tuple(columns))

    def extract(self, page: PageLike, url: str = "") -> Result:
        """Read one page, given as HTML with its `url`, or as a `Page` or a Scrapy response. It teaches nothing."""
        return self.read(page, url).result

    def read(self, page: PageLike, url: str = "") -> Reading:
        """Like `extract`, but also tell what read the page, and whether it shows an item."""
        document = page if isinstance(page, Document) else Document(_as_page(page, url))
        templates = self.store.load(document.page.site) if self.store else ()
        return self.reader.read(Batch([document], templates)).readings[0]

    def extract_many(self, pages: "Iterable[PageLike | Failure]", *, workers: int = 1) -> Iterator[Result]:
        """Yield a result for each page, lazily and in order. The pages of a site vote, and teach it wrappers."""
        return (reading.result for reading in self.run(pages, workers=workers, saving=False))

    def run(self, pages: "Iterable[PageLike | Failure]", *, workers: Workers = 1, saving: bool = True) -> Run:
        """Like `extract_many`, but also tell what read each page and what has drifted, and offer to save wrappers.

        If none are to be saved, `saving=False` spares the teaching of those that one run would not pay for.
        """
        if isinstance(pages, str | bytes):
            raise TypeError("Give several pages here, or one page to `extract`.")
        entries = (page if isinstance(page, Failure) else _as_page(page) for page in pages)
        return Run(self.reader, self.store, entries, workers, saving)


def model_folder(model: str | PathLike[str]) -> Path:
    """Return an exported folder, or the folder of a dataset's champion. A bare name is first of all a dataset's."""
    path = Path(model)
    is_exported = (path / "model.json").is_file()
    if isinstance(model, str) and model == as_name(model):
        from emodels_pipeline.models.registry import champion_folder, champions

        return path if is_exported and model not in champions() else champion_folder(model)
    if not is_exported:
        raise UsageError(f"{model} is neither a dataset's name nor a folder that `emodels export` wrote.")
    return path


def _as_page(page: PageLike, url: str = "") -> Page:
    if isinstance(page, Page | Document):
        return page if isinstance(page, Page) else page.page
    if isinstance(page, str):
        return Page.from_html(page, url)
    if isinstance(page, bytes):
        return Page(url, page)
    from scrapy.http import Response

    from emodels_pipeline.sources.responses import page_of

    if not isinstance(page, Response):
        raise TypeError(f"A page is HTML, a Page or a Scrapy response, not {type(page).__name__}.")
    return page_of(page, url)
