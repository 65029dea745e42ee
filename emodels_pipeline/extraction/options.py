"""The choice of an extractor, as every command and setting that reads pages spells it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.extractor import Extractor, model_folder
from emodels_pipeline.extraction.stored import digest


@dataclass(frozen=True)
class ExtractorOptions:
    """One of `model` (a dataset or an exported folder), `page_type`, `wrapper`, `fields` and `schema`.

    `records` asks for a page's list. It may also stand alone, for every column that the rows show.
    """

    model: str | Path | None = None
    page_type: str | None = None
    wrapper: Path | None = None
    fields: str | Sequence[str] | None = None
    schema: Path | None = None
    records: bool = False
    wrappers: bool = True
    precision: float | None = None

    def __post_init__(self) -> None:
        given = sum(one is not None for one in (self.model, self.page_type, self.wrapper, self.fields, self.schema))
        if given > 1 or not (given or self.records):
            raise UsageError(
                "Give exactly one of --model, --wrapper, --page-type, --fields and --schema, or --records."
            )
        if self.wrapper is not None and not self.wrappers:
            raise UsageError("--no-wrappers cannot go with --wrapper.")
        if self.precision is not None and (self.wrapper is not None or self.page_type is not None):
            raise UsageError("--precision needs --model, --fields or --schema.")

    @property
    def name(self) -> str:
        """A short name for people: the dataset's, the page type's, a file's, or the fields'."""
        if path := self.model or self.wrapper or self.schema:
            return Path(path).resolve().name if self.model else Path(path).stem
        return self.page_type or ",".join(self._names) or "records"

    @property
    def version(self) -> str:
        """A text that changes whenever these options would come to read a page differently."""
        if self.model is not None:
            folder = model_folder(self.model)
            return digest([folder.name, (folder / "model.json").read_bytes().hex()])
        file = self.wrapper or self.schema
        return digest([self.page_type, self._names, self.records, file and Path(file).read_bytes().hex()])

    def build(self) -> Extractor:
        records, wrappers, precision = self.records, self.wrappers, self.precision
        if self.model is not None:
            extractor = Extractor.load(self.model, wrappers=wrappers, precision=precision)
        elif self.wrapper is not None:
            extractor = Extractor.from_wrapper(self.wrapper)
        elif self.page_type is not None:
            extractor = Extractor.for_page_type(self.page_type, wrappers=wrappers)
        elif self.schema is not None:
            extractor = Extractor.for_schema(self.schema, records=records, wrappers=wrappers, precision=precision)
        elif self.fields is not None:
            extractor = Extractor.for_fields(self._names, records=records, wrappers=wrappers, precision=precision)
        else:
            extractor = Extractor.for_records(wrappers=wrappers, precision=precision)
        if records and not extractor.is_list:
            raise UsageError(f"{self.name} reads one item a page, and --records needs a list. Leave one of them out.")
        return extractor

    @property
    def _names(self) -> list[str]:
        """A target's `fields` may be a list of one text with commas, as `crawl --fields` gives it."""
        text = self.fields if isinstance(self.fields, str) else ",".join(self.fields or ())
        return [name.strip() for name in text.split(",") if name.strip()]
