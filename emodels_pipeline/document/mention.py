"""A value together with the place where a page states it."""

from dataclasses import dataclass, replace
from typing import Any

from emodels_pipeline.document.document import Document
from emodels_pipeline.document.result import Evidence


@dataclass(frozen=True, slots=True)
class Mention:
    """A value, read at a `place` in the document's text, or as `text` at a `path` in its markup or scripts."""

    value: Any
    place: tuple[int, int] | None = None
    path: str | None = None
    text: str = ""

    def meaning(self, value: object) -> "Mention":
        """Return another value that rests on the same evidence."""
        return replace(self, value=value)

    def evidence(self, document: Document, confidence: float, by: str) -> Evidence:
        if self.place is None:
            return Evidence(self.text, confidence, by, path=self.path)
        start, end = document.span(*self.place)
        return Evidence(document.markdown[start:end], confidence, by, start, end)
