"""What a correction did or would do, and how that is told."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple

from emodels_pipeline.extraction.corrections.items import ItemRow
from emodels_pipeline.terminal import counted
from emodels_pipeline.wrappers.examples import quote


class Difference(NamedTuple):
    """One cell of the table that changes. It `follows` if it is not in an item that the person edited."""

    url: str
    field: str
    before: Any
    after: Any
    follows: bool

    def __str__(self) -> str:
        return f"{self.url}  {self.field}: {quote(self.before)} -> {quote(self.after)}"


@dataclass(frozen=True)
class CorrectionReport:
    """`corrected` counts the values that a person changed, in the entry with `number` or the one made at `undoes`.

    `use` says what becomes of their records.
    """

    corrected: int = 0
    changes: Sequence[Difference] = ()
    refused: Sequence[str] = ()
    is_applied: bool = True
    number: int | None = None
    undoes: datetime | None = None
    use: str = ""

    @property
    def others(self) -> int:
        """How many items change that nobody edited."""
        return len({change.url for change in self.changes if change.follows})

    def as_json(self, most_changes: int) -> dict[str, Any]:
        changes = [change._asdict() for change in sorted(self.changes, key=lambda one: one.follows)[:most_changes]]
        counts = {"number": self.number, "others": self.others, "total": len(self.changes)}
        message = str(replace(self, use=""))
        return {"message": message, "use": self.use, **counts, "refused": self.refused, "changes": changes}

    def __str__(self) -> str:
        refused = f"Refused: {len(self.refused):,}." if self.refused else ""
        return " ".join(filter(None, [self._outcome(), self.use, refused]))

    def _outcome(self) -> str:
        values, others = counted(self.corrected, "value"), counted(self.others, "other item")
        if self.undoes:
            what = f"the correction of {values}" if self.corrected else "the acceptance"
            undid = f"Undid {what} made at {self.undoes.astimezone():%Y-%m-%d %H:%M}."
            if self.changes:
                return f"{undid} {others} changed back."
            return undid + " No value changed, as later corrections or crawls give the same." * bool(self.corrected)
        if not self.is_applied:
            return f"Would correct {values}, and {others} would change. Nothing was stored."
        if self.corrected:
            return f"Corrected {values}, and {others} changed."
        return "Accepted." if self.number else "Nothing was corrected."


def differences(before: Sequence[ItemRow], after: Iterable[ItemRow], edited: set[str]) -> list[Difference]:
    """Compare a table with its next state."""
    old, new = {row.key: row for row in before}, {row.key: row for row in after}
    pairs = [(row, new[key]) for key, row in old.items() if key in new]
    # An item whose `key` field is corrected gets a new one, but keeps its turn.
    gone, come = ([row for key, row in one.items() if key not in other] for one, other in ((old, new), (new, old)))
    pairs += zip(gone, come, strict=False)
    return [
        Difference(first.url, name, first.values.get(name), second.values.get(name), first.key not in edited)
        for first, second in pairs
        for name in {**first.values, **second.values}
        if (first.values.get(name) or None) != (second.values.get(name) or None)
    ]
