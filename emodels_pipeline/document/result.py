"""What is extracted from a page: the item, and where each value stands."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from emodels_pipeline.document.nested import addressed, mapped

NAME_FIELDS = ("name", "title", "headline")


@dataclass(frozen=True)
class Evidence:
    """Where one value was read, by what, and how surely.

    A visible value has `start` and `end`, and `text` is that slice of the page's markdown. A value from an
    attribute or from structured data has a `path` instead.
    """

    text: str
    confidence: float
    by: str
    start: int | None = None
    end: int | None = None
    path: str | None = None


Proof: TypeAlias = "Evidence | list[Proof] | dict[str, Proof] | None"


def evidence_in(proof: Proof) -> Iterator[Evidence]:
    """Yield the evidence of each string in a value, depth first."""
    return (evidence for _, evidence in addressed(proof))


def name_in(item: Mapping[str, Any]) -> str | None:
    return next((str(item[field]) for field in NAME_FIELDS if item.get(field)), None)


def _as_json(evidence: Evidence) -> dict[str, Any]:
    return {name: value for name, value in vars(evidence).items() if value is not None}


class Result:
    """One page's item and evidence, or the error that the page gave."""

    def __init__(
        self,
        url: str,
        item: dict[str, Any] | None = None,
        evidence: dict[str, Proof] | Callable[[], dict[str, Proof]] | None = None,
        error: str | None = None,
    ) -> None:
        self.url = url
        self.item = item or {}
        self.error = error
        self._evidence = evidence or {}

    @cached_property
    def evidence(self) -> dict[str, Proof]:
        """For each field that has a value, its evidence in the value's own shape."""
        return self._evidence() if callable(self._evidence) else self._evidence

    def as_json(self) -> dict[str, Any]:
        """Return the line that `emodels extract` writes."""
        if self.error is not None:
            return {"url": self.url, "error": self.error}
        return {"url": self.url, "item": self.item, "evidence": mapped(self.evidence, _as_json)}

    def __reduce__(self) -> tuple[Any, ...]:
        # Deferred evidence holds a parsed tree, which cannot cross to another process.
        return Result, (self.url, self.item, self.evidence, self.error)

    def __repr__(self) -> str:
        return f"Result({self.url!r}, {self.item if self.error is None else self.error!r})"
