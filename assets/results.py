"""What the functions in `commands` return. A command prints it, and exits with status 3 if it `is_faulty`."""

from collections.abc import Mapping
from dataclasses import dataclass

from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.models.registry import Assessment, ModelVersion
from emodels_pipeline.store.extracted import Extraction
from emodels_pipeline.terminal import counted, printable


@dataclass(frozen=True)
class Ingestion:
    """What a crawl or an import read. Of its `records`, only the `new` ones were not stored before."""

    source: str
    records: int
    new: int
    forgotten: int
    unaligned: int
    unlabelled: int
    failed: int
    failed_checks: int

    @property
    def is_faulty(self) -> bool:
        return bool(self.failed or self.failed_checks)

    def __str__(self) -> str:
        remarks = {
            f"Not in the visible text: {counted(self.unaligned, 'value')}.": self.unaligned,
            f"Without labels: {counted(self.unlabelled, 'page')}.": self.unlabelled,
            f"Failed: {counted(self.failed, 'page')}.": self.failed,
            f"Left out until `emodels forget {self.source} --undo`: {self.forgotten:,}.": self.forgotten,
        }
        summary = f"Source {self.source}: {counted(self.records, 'record')}, {self.new:,} new."
        return " ".join([summary, *(remark for remark, count in remarks.items() if count)])


@dataclass(frozen=True)
class TargetRun:
    extraction: Extraction
    failed_checks: int

    @property
    def is_faulty(self) -> bool:
        return bool(self.extraction.failed or self.failed_checks)

    def __str__(self) -> str:
        return str(self.extraction)


@dataclass(frozen=True)
class Crawls:
    """What each "Source" or "Target" of a project gave, or the error that it ended with."""

    kind: str
    results: Mapping[str, Ingestion | TargetRun | EmodelsError]

    @property
    def is_faulty(self) -> bool:
        return any(isinstance(result, EmodelsError) or result.is_faulty for result in self.results.values())

    def __str__(self) -> str:
        return "\n".join(
            printable(f"{self.kind} {name}: failed. {result}" if isinstance(result, EmodelsError) else str(result))
            for name, result in self.results.items()
        )


@dataclass(frozen=True)
class Training:
    """The version that was trained, how it did, and the version that is champion now."""

    model: ModelVersion
    assessment: Assessment
    champion: int
