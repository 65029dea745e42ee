"""The unit of work: some pages of one site go in, and what was read and learned comes out.

Reading a batch is a pure function, which is why the output does not depend on the number of workers.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from emodels_pipeline.document import Document, Result
from emodels_pipeline.extraction.baselines import Doubt
from emodels_pipeline.extraction.template import Template
from emodels_pipeline.fields.field import Field


class Check(NamedTuple):
    """How a wrapper did on one page: for each of its fields, what was wrong, or None."""

    wrapper: str
    faults: Mapping[str, Doubt | None]

    def passed(self) -> "Check":
        """Return the check with only the fields that were right."""
        return Check(self.wrapper, {name: None for name, fault in self.faults.items() if fault is None})


@dataclass(frozen=True)
class Reading:
    """A page's result, what produced it, and whether the page shows an item of the kind that was asked for.

    `by` says for people what `wrapper` and `overruled` say for programs: the name of the wrapper that read the page,
    if one did, and the fields in which the model's answer replaced that wrapper's.
    """

    result: Result
    site: str = ""
    by: str = ""
    is_item: bool = False
    check: Check | None = field(default=None, repr=False)
    wrapper: str | None = None
    overruled: tuple[str, ...] = ()
    is_empty_shell: bool = field(default=False, repr=False)

    @property
    def by_wrapper_alone(self) -> bool:
        return self.wrapper is not None and not self.overruled


@dataclass(frozen=True)
class Batch:
    """`position` counts the site's pages that came before. It is None if the pages are to teach nothing.

    If the results may be `kept` long, their deferred evidence must not hold on to the parsed pages.
    """

    documents: Sequence[Document]
    templates: tuple[Template, ...] = ()
    position: int | None = None
    kept: bool = False


class Outcome(NamedTuple):
    """A reading for each page of a batch, and the site's templates after it.

    While `held` lives, the readings' evidence needs no second parse.
    """

    readings: list[Reading]
    templates: tuple[Template, ...] = ()
    held: Sequence[Result] = ()


class Reader(Protocol):
    """A way to read batches. If it `votes`, a batch holds one site's pages, and ten or more where it can."""

    fields: tuple[str, ...]
    types: Mapping[str, Field]
    batch_pages: int
    votes: bool
    learns: bool

    def read(self, batch: Batch) -> Outcome: ...
