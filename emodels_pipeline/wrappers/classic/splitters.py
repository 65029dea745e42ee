"""What SoftMealy and STALKER share: rules that pick stretches out of a stretch of tokens, within a head and a tail."""

import math
from abc import abstractmethod
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from typing import NamedTuple, TypeVar

from emodels_pipeline.wrappers.classic.assembly import NO_LIST
from emodels_pipeline.wrappers.classic.locate import Marks, locate
from emodels_pipeline.wrappers.classic.source import TAG_NAME
from emodels_pipeline.wrappers.classic.tokens import PageTokens, Pattern, phrases, show
from emodels_pipeline.wrappers.contract import FieldExample, FitError
from emodels_pipeline.wrappers.shapes import Column, Shape, WrapperPart

BEGIN = -1
MAX_DISJUNCTS = 8
_MAX_TAILS = 40


class Stretch(NamedTuple):
    """Some tokens. In a single pass over several columns, it has the index of one, and the list that it `opens`."""

    start: int
    end: int
    attribute: int = 0
    opens: int = NO_LIST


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

    @abstractmethod
    def rules(self, names: Sequence[str]) -> Iterator[tuple[str, Sequence[object]]]:
        """Yield what each rule finds, and its disjuncts. Any `names` stand for the attributes."""

    @property
    def disjuncts(self) -> int:
        return max(len(disjuncts) for _, disjuncts in self.rules(()))

    def describe(self, names: Sequence[str] = ()) -> Iterator[str]:
        yield from (f"  {role} {show(own)}" for role, own in (("head", self.head), ("tail", self.tail)) if own)
        yield from (f"  {role} " + "  or  ".join(map(str, disjuncts)) for role, disjuncts in self.rules(names))


S = TypeVar("S", bound=Splitter)


class SplitCase(NamedTuple):
    """A stretch of an example's tokens, the tokens of each value in it, and the stretches to be picked out of it."""

    example: FieldExample
    tokens: PageTokens
    start: int
    end: int
    marks: Marks
    wanted: Sequence[Stretch] = ()

    def is_given_by(self, splitter: Splitter, limit: int | None = None) -> bool:
        """Tell whether a splitter gives the wanted stretches, or the first `limit` of them."""
        found = splitter.split(self.tokens, self.start, self.end)
        return [*islice(found, limit or len(self.wanted) + 1)] == [*self.wanted[:limit]]


def page_cases(shape: Shape, examples: Sequence[FieldExample], *, blanks: bool) -> tuple[Pattern, list[SplitCase]]:
    """Return the names of the tags that are opened, since labelled values stand in them, and a case for each page."""
    located = locate(shape, examples)
    tags = {_tag_around(example.source, start) for example, marks in located.items() for start, _ in marks.values()}
    opened, cases = tuple(sorted(filter(None, tags))), []
    for example, marks in located.items():
        tokens = example.document.derived(PageTokens, opened, blanks)
        cases.append(SplitCase(example, tokens, *tokens.page, _in_tokens(marks, tokens)))
    return opened, cases


def _tag_around(source: str, position: int) -> str | None:
    opening = source.rfind("<", 0, position)
    tag = TAG_NAME.match(source, opening) if opening > source.rfind(">", 0, position) else None
    return tag[1].lower() if tag else None


def _in_tokens(marks: Marks, tokens: PageTokens) -> Marks:
    """Find the tokens of each value, with the blanks around it, unless those are all that part it from the next."""
    spans = [(bisect_left(tokens.ends, start + 1), bisect_left(tokens.starts, end, 1)) for start, end in marks.values()]
    edges, widened = {edge for span in spans for edge in span}, {}
    for address, (start, end) in zip(marks, spans, strict=True):
        start -= tokens.words[start - 1].isspace() and start - 1 not in edges
        end += tokens.words[end].isspace() and end + 1 not in edges
        widened[address] = start, end
    return widened


class Leg(NamedTuple):
    """From `start`, a rule must first match at `goal`, or nowhere up to `end` if that is None."""

    case: SplitCase
    start: int
    end: int
    goal: int | None


def legs_of(cases: Sequence[SplitCase], begin: int) -> tuple[Mapping[tuple[int, int, int], list[Leg]], list[list[Leg]]]:
    """Return the legs to a start, by the attribute before, the one after and the list it opens, and to each one's end.

    Where another attribute follows, a rule must not match as far as that one's start.
    """
    departures: dict[int, list[tuple[Stretch | None, Leg]]] = defaultdict(list)
    ends = defaultdict(list)
    for case in cases:
        state, position = begin, case.start
        for one in case.wanted:
            departures[state].append((one, Leg(case, position, case.end - 1, one.start)))
            ends[one.attribute].append(Leg(case, one.start + 1, case.end, one.end))
            state, position = one.attribute, one.end
        departures[state].append((None, Leg(case, position, case.end - 1, None)))
    starts = {}
    for state, own in departures.items():
        for target in dict.fromkeys(one[2:] for one, _ in own if one):
            starts[state, *target] = [
                leg._replace(end=one.start, goal=None) if one and one[2:] != target else leg for one, leg in own
            ]
    return starts, [ends[attribute] for attribute in range(len(ends))]


def learn_splitter(
    learn: Callable[[Sequence[SplitCase], int], S], cases: Sequence[SplitCase], name: str, *, many: bool
) -> S:
    """Learn rules for the whole of each stretch, or if that is simpler for its body, with a head and a tail."""
    filled = [case for case in cases if case.wanted]
    # A list's first element is entered as its others are, so that a page with one element teaches both.
    begin = filled[0].wanted[-1].attribute if many else BEGIN

    def bounded(to_beat: float) -> S | None:
        with suppress(FitError):
            inner = learn([*map(_body, filled)], begin)
            return _bounded(inner, cases, filled, many) if inner.disjuncts < to_beat else None
        return None

    try:
        whole = learn(cases, begin)
    except FitError as error:
        if (splitter := bounded(math.inf)) is None:
            raise FitError(error.example, f"{error} of every {name}") from error
        return splitter
    return (whole.disjuncts > 1 and bounded(whole.disjuncts)) or whole


def _body(case: SplitCase) -> SplitCase:
    """Cut a case down to what is wanted, and before that as many tokens as there are between two of those."""
    lead = min((after.start - before.end for before, after in pairwise(case.wanted)), default=0)
    return case._replace(start=max(case.wanted[0].start - lead, case.start), end=case.wanted[-1].end)


def _bounded(splitter: S, cases: Sequence[SplitCase], filled: Sequence[SplitCase], many: bool) -> S | None:
    """Return the splitter with the head, and for a list the tail, that keep it to the wanted stretches."""
    model = min(filled, key=lambda case: case.wanted[0].start - case.start)
    heads = [(), *phrases(model.tokens.words[model.start : model.wanted[0].start], from_end=True)]
    options = (splitter.model_copy(update={"head": head}) for head in heads)
    tried = filled if many else cases
    headed = next((own for own in options if all(case.is_given_by(own, 1) for case in tried)), None)
    if headed is None or not many:
        return headed
    tails = phrases(model.tokens.words[model.wanted[-1].end : model.end], from_end=False)
    bodies = [(case.tokens, case.wanted[0].start, case.wanted[-1].end - 1) for case in filled]
    late = (tail for tail in tails if not any(tokens.find(tail, first, last) for tokens, first, last in bodies))
    options = (headed.model_copy(update={"tail": tail}) for tail in [(), *islice(late, _MAX_TAILS)])
    return next((own for own in options if all(case.is_given_by(own) for case in cases)), None)
