"""What a page type is: a shipped model, and the shape that its values have in AutoExtract's protocol."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeAlias

from emodels_pipeline.document import Document, Page, Result
from emodels_pipeline.errors import PageError
from emodels_pipeline.fields.layout import Layout, layout_of
from emodels_pipeline.models.model import Model
from emodels_pipeline.models.page_types.item import Parts, Read, answers, assembled
from emodels_pipeline.models.storage import pretrained_folder

Row: TypeAlias = dict[str, Any]
Steps: TypeAlias = tuple[str | int, ...]

_SMALL_PAGE = "<h1>A title</h1><p>A text."
_load_once = cache(Model.load)


def shipped_model(name: str) -> Callable[[], Model]:
    return lambda: _load_once(pretrained_folder(name))


@dataclass(frozen=True)
class PageType:
    """`load` gives the model, whose flat fields wrappers can learn. `parts` gives every key of the item from those.

    `paths` leads to each column of a flat table: from the item or, in a list, from each of the records under the key
    `rows`. `adjust` may then change a row, given the item or record that it came from.
    """

    name: str
    load: Callable[[], Model]
    parts: Callable[[Layout, Read], dict[str, Parts]]
    paths: Mapping[str, Steps]
    rows: str | None = None
    adjust: Callable[[Row, Row], Row] = lambda row, item: row

    @property
    def model(self) -> Model:
        return self.load()

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return "url", *self.parts(layout_of(Document(Page.from_html(_SMALL_PAGE))), {})

    def read(self, document: Document) -> Result:
        """Read one page. A page of another kind has a low `probability`."""
        (result,) = self.model.read([document])
        if result.error:
            raise PageError(result.error)
        return self.shape(document, result)

    def shape(self, document: Document, result: Result) -> Result:
        """Make the protocol's item of the values that the model or a wrapper read."""
        layout, read = layout_of(document), answers(document, result.item, result.evidence)
        item, evidence = assembled({"url": document.url, **self.parts(layout, read)}, layout) or ({}, {})
        return Result(document.url, item, evidence)

    def warm(self) -> None:
        """Load now what the first page would, so that its time is not the page's and forked workers share it."""
        self.read(Document(Page.from_html(_SMALL_PAGE)))

    def flat(self, item: Row) -> list[Row]:
        """Return an item as the rows of a table."""
        records = item.get(self.rows, []) if self.rows else [item]
        return [
            self.adjust({column: value_at(record, steps) for column, steps in self.paths.items()}, record)
            for record in records
        ]


def value_at(value: Any, steps: Steps) -> Any:
    for step in steps:
        try:
            value = value[step]
        except (KeyError, IndexError, TypeError):
            return None
    return value


def same_names(*columns: str, under: Steps = ()) -> dict[str, Steps]:
    """Return the paths of columns that are keys of the item, or of a part of it, as they are."""
    return {column: (*under, column) for column in columns}
