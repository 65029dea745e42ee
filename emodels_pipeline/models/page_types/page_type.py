"""What a page type is: a shipped model, and the shape that its values have in AutoExtract's protocol."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias

from emodels_pipeline.document import Document, Page, Result
from emodels_pipeline.errors import PageError
from emodels_pipeline.models.model import Model

Row: TypeAlias = dict[str, Any]
Steps: TypeAlias = tuple[str | int, ...]


def shipped_model(name: str) -> Callable[[], Model]:
    return partial(_shipped_model, name)


def _shipped_model(name: str) -> Model:
    from emodels_pipeline.models.storage import pretrained_folder

    return _loaded(pretrained_folder(name))


@cache
def _loaded(folder: Path) -> Model:
    return Model.load(folder)


@dataclass(frozen=True)
class PageType:
    """`load` gives the model, whose flat fields wrappers can learn, and `shape` makes the protocol's item of those.

    `keys` are the item's. `paths` leads to each column of a flat table: from the item or, in a list, from each of the
    records under the key `rows`. `adjust` may then change a row, given the item or record that it came from.
    """

    name: str
    keys: tuple[str, ...]
    load: Callable[[], Model]
    shape: Callable[[Document, Result], Result]
    paths: Mapping[str, Steps] = field(default_factory=dict)
    rows: str | None = None
    adjust: Callable[[Row, Row], Row] = lambda row, item: row

    @property
    def model(self) -> Model:
        return self.load()

    def read(self, document: Document) -> Result:
        """Read one page. A page of another kind has a low `probability`."""
        (result,) = self.model.read([document])
        if result.error:
            raise PageError(result.error)
        return self.shape(document, result)

    def warm(self) -> None:
        """Load now what the first page would, so that its time is not the page's and forked workers share it."""
        self.read(Document(Page.from_html("<h1>A title</h1><p>A text.")))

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


def same_names(*columns: str) -> dict[str, Steps]:
    """Return the paths of columns that are keys of the item as they are."""
    return {column: (column,) for column in columns}
