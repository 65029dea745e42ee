"""What a field holds, and how it spells what a page shows."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, Self

from emodels_pipeline.document.values import stated_number
from emodels_pipeline.metrics import answer_key

_WORD_BREAK = re.compile(r"[_.-]|(?<=[a-z])(?=[A-Z\d])")
# Labels that are written as their pages write them give a field one of these kinds, which refuse no text.
_LOOSE_KINDS = ("text", "number", "date", "url", "image", "category", "choice", "records")
_DIGITS = re.compile(r"\d+")


@lru_cache(maxsize=4096)
def name_as_words(name: str) -> str:
    """Return a field's name as words: `date posted` for `datePosted`."""
    return " ".join(_WORD_BREAK.sub(" ", name).lower().split())


def phrase_key(text: str) -> str:
    """Return what the wordings of one phrase share, so that "Only 3 left" is "only 12 left!"."""
    return str(answer_key(_DIGITS.sub("0", text.rpartition("schema.org/")[2])))


@dataclass(frozen=True)
class Field:
    """`kind` names one of the `registry.TYPES`, or is `choice`, `category` or `records`.

    A field is `normalised` if a schema gave it its type, or if its labels were plain numbers, ISO dates or absolute
    URLs. Otherwise its values stay as the page spells them. A choice is one of the `categories`, and a category may
    also be any other text. `meanings` pairs a `phrase_key` with the label that it stands for.
    """

    kind: str = "text"
    is_list: bool = False
    normalised: bool = False
    categories: tuple[str, ...] = ()
    description: str = ""
    pattern: str = ""
    examples: tuple[str, ...] = ()
    meanings: tuple[tuple[str, str], ...] = ()
    fields: tuple[tuple[str, "Field"], ...] = ()

    def normalise(self, text: str, url: str = "", language: str = "") -> str | None:
        """Return a page's text as this field spells it, or None if it is no valid value."""
        text = " ".join(text.split())
        if self.meanings and (meaning := dict(self.meanings).get(phrase_key(text))):
            return meaning
        value = self._parsed(text, url, language) if text else None
        return value if value and (not self.pattern or re.fullmatch(self.pattern, value)) else None

    def normalise_stated(self, text: str, url: str = "", language: str = "") -> str | None:
        """Spell a value from markup or a script, where `4.667` is never in the thousands."""
        is_number = self.normalised and self.kind in ("number", "price") and "." in text
        if is_number and (number := stated_number(text)) is not None and f"{number:f}" == text:
            return text
        return self.normalise(text, url, language)

    def _parsed(self, text: str, url: str, language: str) -> str | None:
        if self.kind in ("category", "choice"):
            key = answer_key(text.rpartition("schema.org/")[2])
            other = text if self.kind == "category" else None
            return next((name for name in self.categories if answer_key(name) == key), other)
        if not self.is_checked:
            return text
        # Spiders and wrappers of plain text do without the types' rules, which take a while to load.
        from emodels_pipeline.fields.registry import TYPES

        value = TYPES[self.kind].parse(text, url, language)
        return value if self.normalised else value and text

    @property
    def is_checked(self) -> bool:
        """Whether a value must be valid in the field's type. One that a name suggested keeps the page's spelling."""
        return self.normalised or self.kind not in _LOOSE_KINDS

    def finder(self) -> re.Pattern[str] | None:
        """Return the pattern that finds values of this type inside a longer text, if there is one."""
        from emodels_pipeline.fields.registry import TYPES

        return TYPES[self.kind].pattern if self.is_checked and self.kind in TYPES else None

    def as_json(self) -> dict[str, Any]:
        data = asdict(self) | {"fields": [(name, field.as_json()) for name, field in self.fields]}
        return {key: value for key, value in data.items() if value}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        tuples: dict[str, Any] = {
            "categories": tuple(data.get("categories", ())),
            "examples": tuple(data.get("examples", ())),
            "meanings": tuple((phrase, label) for phrase, label in data.get("meanings", ())),
            "fields": tuple((name, cls.from_json(field)) for name, field in data.get("fields", ())),
        }
        return cls(**{**data, **tuples})
