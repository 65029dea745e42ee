"""A page and the items that a spider made of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from emodels_pipeline.document.page import Page, Span, Value


@dataclass(frozen=True)
class ScrapedItem:
    """`item_class` is empty for a dict. A loader's labels are `selected`, and stay as they are, with their `spans`."""

    item_class: str
    values: Mapping[str, Value]
    selected: Mapping[str, Value] = field(default_factory=dict)
    spans: Mapping[str, Sequence[Span | None]] = field(default_factory=dict)
    is_dropped: bool = False


@dataclass(frozen=True)
class ScrapedPage:
    """`next` is the one link that the spider followed to read another page in the same way."""

    page: Page
    items: Sequence[ScrapedItem]
    spider: str = ""
    next: str | None = None


@dataclass(frozen=True)
class Skipped:
    """Items that have no page to label, and why."""

    cause: str
    count: int = 1
