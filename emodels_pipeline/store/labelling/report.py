"""What a crawl's items taught, field by field."""

from collections import Counter
from collections.abc import Iterator

from pydantic import BaseModel

from emodels_pipeline.terminal import counted

_EXAMPLES = 3
_EXAMPLE_LENGTH = 40


class FieldReport(BaseModel):
    """Of a field's `values`, some were `found` on their pages and some kept as `choices`. `missing` has examples."""

    values: int = 0
    found: int = 0
    choices: int = 0
    taught: bool = False
    missing: list[str] = []

    def add(self, text: str, *, is_found: bool, is_choice: bool) -> None:
        self.values += 1
        self.found += is_found
        self.choices += is_choice
        example = " ".join(text.split())
        example = example if len(example) <= _EXAMPLE_LENGTH else f"{example[: _EXAMPLE_LENGTH - 1]}…"
        if not (is_found or is_choice) and len(self.missing) < _EXAMPLES and example not in self.missing:
            self.missing.append(example)

    def __str__(self) -> str:
        if not self.values:
            return "always empty"
        clauses = [f"{self.found:,} of {self.values:,} found"]
        if self.choices:
            clauses.append(f"{self.choices:,} kept as choices")
        if not self.taught:
            clauses.append("so it is left out")
        examples = ", ".join(f'"{text}"' for text in self.missing)
        return ", ".join(clauses) + (f". Not found: {examples}" if examples else "")


class ClassReport(BaseModel):
    pages: int = 0
    fields: dict[str, FieldReport] = {}


class Report(BaseModel):
    """`notes` say how dicts got their classes, and `skipped` counts the items that label no page, by cause.

    A crawl `is_judged` if it was compared with its spider's history, and `is_broken` if that left fields out.
    """

    classes: dict[str, ClassReport] = {}
    notes: list[str] = []
    skipped: Counter[str] = Counter()
    is_judged: bool = False
    is_broken: bool = False

    def lines(self) -> Iterator[str]:
        for name, report in self.classes.items():
            yield f"{name}, from {counted(report.pages, 'page')}:"
            width = min(max(map(len, report.fields), default=0), _EXAMPLE_LENGTH)
            yield from (f"  {field:{width}}  {outcome}" for field, outcome in report.fields.items())
        yield from self.notes
        if self.skipped:
            causes = "; ".join(f"{cause}: {count:,}" for cause, count in self.skipped.most_common())
            yield f"Skipped {counted(self.skipped.total(), 'item')} ({causes})."
