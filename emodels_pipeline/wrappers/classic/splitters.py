"""What SoftMealy and STALKER share: rules that pick stretches out of a stretch of tokens, within a head and a tail."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from typing import NamedTuple, TypeVar

from emodels_pipeline.wrappers.classic.assembly import NO_LIST
from emodels_pipeline.wrappers.classic.phrases import phrases
from emodels_pipeline.wrappers.classic.tokens import PageTokens, Pattern, show
from emodels_pipeline.wrappers.contract import FieldExample, FitError
from emodels_pipeline.wrappers.shapes import Column, WrapperPart

MAX_DISJUNCTS = 8
_MAX_TAILS = 40


class Stretch(NamedTuple):
    """Some tokens. In a single pass over several columns, it has the index of one, and the list that it `opens`."""

    start: int
    end: int
    attribute: int = 0
    opens: int = NO_LIST


class Case(NamedTuple):
    """A stretch of an example's tokens, and the stretches to be picked out of it."""

    example: FieldExample
    tokens: PageTokens
    start: int
    end: int
    wanted: Sequence[Stretch]


class Splitter(WrapperPart):
    """Rules for the value or the list elements at a column. They apply after `head` and before `tail`."""

    column: Column = ()
    head: Pattern = ()
    tail: Pattern = ()

    def split(self, tokens: PageTokens, start: int, end: int) -> Iterator[Stretch]:
        if (head := tokens.find(self.head, start, end - len(self.head))) is None:
            return iter(())
        start = head + len(self.head)
        tail = tokens.find(self.tail, start, end) if self.tail else None
        return self.split_body(tokens, start, end if tail is None else tail)

    @abstractmethod
    def split_body(self, tokens: PageTokens, start: int, end: int) -> Iterator[Stretch]: ...

    @property
    @abstractmethod
    def disjuncts(self) -> int: ...

    @abstractmethod
    def describe_body(self, names: Sequence[str]) -> Iterator[str]: ...

    def describe(self, names: Sequence[str]) -> Iterator[str]:
        """Yield the rules, in which `names` stand for the attributes."""
        yield from (f"{role} {show(own)}" for role, own in (("head", self.head), ("tail", self.tail)) if own)
        yield from self.describe_body(names)


S = TypeVar("S", bound=Splitter)


def learn_splitter(learn: Callable[[Sequence[Case], bool], S], cases: Sequence[Case], name: str, *, many: bool) -> S:
    """Learn rules for the whole of each stretch, or if that is simpler for its body, with a head and a tail."""

    def bounded(to_beat: float) -> S | None:
        with suppress(FitError):
            inner = learn([_body(case) for case in cases if case.wanted], many)
            return _bounded(inner, cases, many) if inner.disjuncts < to_beat else None
        return None

    try:
        whole = learn(cases, many)
    except FitError as error:
        if (splitter := bounded(math.inf)) is None:
            raise FitError(error.example, f"{error} of every {name}") from error
        return splitter
    return (whole.disjuncts > 1 and bounded(whole.disjuncts)) or whole


def _body(case: Case) -> Case:
    """Cut a case down to what is wanted, and before that as many tokens as there are between two of those."""
    lead = min((after.start - before.end for before, after in pairwise(case.wanted)), default=0)
    return case._replace(start=max(case.wanted[0].start - lead, case.start), end=case.wanted[-1].end)


def _bounded(splitter: S, cases: Sequence[Case], many: bool) -> S | None:
    """Return the splitter with the head, and for a list the tail, that keep it to the wanted stretches."""
    filled = [case for case in cases if case.wanted]
    model = min(filled, key=lambda case: case.wanted[0].start - case.start)
    for head in [(), *phrases(model.tokens.words[model.start : model.wanted[0].start], from_end=True)]:
        headed = splitter.model_copy(update={"head": head})
        if all(_gives(headed, case, 1) for case in (filled if many else cases)):
            return _with_tail(headed, model, cases) if many else headed
    return None


def _with_tail(splitter: S, model: Case, cases: Sequence[Case]) -> S | None:
    tails = [(), *phrases(model.tokens.words[model.wanted[-1].end : model.end], from_end=False)]
    late = (tail for tail in tails if not tail or all(_is_past_body(tail, case) for case in cases if case.wanted))
    for tail in islice(late, _MAX_TAILS):
        tailed = splitter.model_copy(update={"tail": tail})
        if all(_gives(tailed, case, None) for case in cases):
            return tailed
    return None


def _gives(splitter: Splitter, case: Case, limit: int | None) -> bool:
    """Tell whether a splitter gives a case's wanted stretches, or the first `limit` of them."""
    found = splitter.split(case.tokens, case.start, case.end)
    return [*islice(found, limit or len(case.wanted) + 1)] == [*case.wanted[:limit]]


def _is_past_body(tail: Pattern, case: Case) -> bool:
    return case.tokens.find(tail, case.wanted[0].start, case.wanted[-1].end - 1) is None
