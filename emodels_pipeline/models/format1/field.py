"""What a field holds, and how it spells what a page shows."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self
from urllib.parse import urljoin

from emodels_pipeline.metrics import answer_key
from emodels_pipeline.models.format1.dates import parse_date
from emodels_pipeline.models.format1.values import parse_price

Kind = Literal["text", "number", "date", "url", "category"]


@dataclass(frozen=True)
class Field:
    """What a field holds. It is `normalised` if its labels were plain numbers, ISO dates or absolute URLs."""

    kind: Kind = "text"
    is_list: bool = False
    normalised: bool = False
    categories: tuple[str, ...] = ()

    def spell(self, text: str, url: str = "", language: str = "") -> str | None:
        """Return a page's text as this field's labels spell it, or None if it is not of the field's type."""
        text = " ".join(text.split())
        if self.kind == "category":
            key = answer_key(text.rpartition("schema.org/")[2])
            return next((name for name in self.categories if answer_key(name) == key), text or None)
        # Digits alone may be a code, whose leading zeros matter.
        if not (self.normalised and text) or (self.kind == "number" and text.isascii() and text.isdigit()):
            return text or None
        if self.kind == "number":
            amount = parse_price(text)
            return None if amount is None else f"{amount:f}"
        if self.kind == "date":
            day = parse_date(text, language)
            return day.isoformat() if day else None
        return _absolute(text, url)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return replace(cls(**data), categories=tuple(data.get("categories", ())))


def _absolute(reference: str, url: str) -> str | None:
    try:
        absolute = urljoin(url, reference.replace(" ", "%20"))
    except ValueError:
        return None
    return absolute if " " not in reference or "/" in reference else None
