"""STALKER (Muslea, Minton and Knoblock, 1999): chains of landmarks that cut each node of a catalog from its parent."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from emodels_pipeline.wrappers.classic import splitters
from emodels_pipeline.wrappers.classic.catalog import CatalogRules, learn_catalog
from emodels_pipeline.wrappers.classic.splitters import MAX_DISJUNCTS, Leg, SplitCase, Splitter, Stretch
from emodels_pipeline.wrappers.classic.tokens import PageTokens, Pattern, is_class, show
from emodels_pipeline.wrappers.contract import FieldExample, FitError, spread
from emodels_pipeline.wrappers.shapes import Shape, WrapperPart

_MAX_REFINEMENTS = 15
_MAX_LANDMARK = 10
_MAX_LANDMARKS = 12
_MAX_NEW_LANDMARKS = 24
_SAMPLE_LEGS = 60

_Rank: TypeAlias = tuple[float, ...]


class Skip(WrapperPart):
    """Skip to just past each landmark in turn; with `until`, stop just before the last."""

    landmarks: Annotated[tuple[Pattern, ...], Field(min_length=1)]
    until: bool = False

    def land(self, tokens: PageTokens, start: int, end: int) -> int | None:
        position = start
        for index, landmark in enumerate(self.landmarks):
            if self.until and index == len(self.landmarks) - 1:
                return tokens.find(landmark, position, end)
            # The first landmark may reach back, so that a value at its parent's very start has one too.
            found = tokens.find(landmark, position - (0 if index else len(landmark)), end - len(landmark))
            if found is None:
                return None
            position = found + len(landmark)
        return position

    def __str__(self) -> str:
        verbs = ["SkipTo"] * (len(self.landmarks) - 1) + ["SkipUntil" if self.until else "SkipTo"]
        return " ".join(f"{verb}({show(landmark)})" for verb, landmark in zip(verbs, self.landmarks, strict=True))


def _land(rule: Sequence[Skip], tokens: PageTokens, start: int, end: int) -> int | None:
    """Apply an ordered disjunction: the first that matches decides."""
    return next((position for skip in rule if (position := skip.land(tokens, start, end)) is not None), None)


class Landmarks(Splitter):
    """A start rule, and an end rule that runs on from there. For a list the pair is applied again and again."""

    start: tuple[Skip, ...]
    end: tuple[Skip, ...]

    def split_body(self, tokens: PageTokens, start: int, end: int) -> Iterator[Stretch]:
        while (opening := _land(self.start, tokens, start, end - 1)) is not None:
            if (closing := _land(self.end, tokens, opening + 1, end)) is None:
                return
            yield Stretch(opening, closing)
            start = closing

    def rules(self, names: Sequence[str]) -> Iterator[tuple[str, Sequence[object]]]:
        yield from (("start", self.start), ("end", self.end))


class StalkerRules(CatalogRules):
    blanks = False
    kind: Literal["stalker"]
    splitters: tuple[Landmarks, ...] = Field(alias="nodes")


def learn_stalker(name: str, shape: Shape, examples: Sequence[FieldExample]) -> StalkerRules:
    opened, pages = splitters.page_cases(shape, examples, blanks=False)
    nodes = tuple(learn_catalog(_learn_landmarks, name, shape, pages))
    return StalkerRules(kind="stalker", opened=opened, nodes=nodes)


def _learn_landmarks(cases: Sequence[SplitCase], begin: int) -> Landmarks:
    starts, (ends,) = splitters.legs_of(cases, begin)
    return Landmarks(start=_cover(*starts.values(), opening=True), end=_cover(ends, opening=False))


def _landing(skip: Skip, leg: Leg) -> int | None:
    return skip.land(leg.case.tokens, leg.start, leg.end)


def _cover(legs: list[Leg], *, opening: bool) -> tuple[Skip, ...]:
    """Learn by sequential covering: find a disjunct, set aside the legs that it gets right, and go on."""
    rule: list[Skip] = []
    # Candidates are compared on a sample, to which each leg that proves the winner imperfect is added.
    spoilers: list[Leg] = []
    while uncovered := [leg for leg in legs if leg.goal]:
        seed = min(uncovered, key=lambda leg: (leg.goal or 0) - leg.start)
        skip = _perfect_skip(seed, [seed, *spread(legs, _SAMPLE_LEGS), *spoilers], opening)
        if skip is None or len(rule) == MAX_DISJUNCTS:
            raise FitError(seed.case.example, f"no landmarks lead to the {'start' if opening else 'end'}")
        if wrong := [leg for leg in legs if _landing(skip, leg) not in (None, leg.goal)]:
            spoilers += spread(wrong, 3)
        else:
            rule.append(skip)
            legs, spoilers = [leg for leg in legs if _landing(skip, leg) is None], []
    return tuple(rule)


def _ranks(skip: Skip, legs: Sequence[Leg], opening: bool) -> tuple[_Rank | None, _Rank]:
    """Rank a candidate as a solution, unless it lands beside a goal, and as one to refine."""
    landings = [(landing, leg.goal or 0) for leg in legs if (landing := _landing(skip, leg)) is not None]
    right = sum(landing == goal for landing, goal in landings)
    unconsumed = [goal - landing for landing, goal in landings if landing <= goal]
    # A tag's name is half a wildcard, and a start rule that reads the value itself has two.
    symbols = [symbol for landmark in skip.landmarks for symbol in landmark]
    wildcards = sum(0.5 if "<" in symbol else 1 for symbol in filter(is_class, symbols)) + 2 * (skip.until and opening)
    merit = right, -wildcards - 0.5 * len(skip.landmarks) - 0.3 * len(symbols)
    promise = len(unconsumed), right, -len(landings), -wildcards, -sum(unconsumed)
    return merit if right == len(landings) else None, promise


def _perfect_skip(seed: Leg, legs: Sequence[Leg], opening: bool) -> Skip | None:
    """Search for the disjunct that is right on the seed and most other legs, and does not match on the rest."""
    perfect: dict[Skip, _Rank] = {}
    promises: dict[Skip, _Rank] = {}
    candidates, goal = _first_candidates(seed.case.tokens, seed.goal or 0, opening), seed.goal or 0
    goals = sum(bool(leg.goal) for leg in legs)
    for _ in range(_MAX_REFINEMENTS):
        for skip in candidates:
            if skip not in promises and (_landing(skip, seed) or goal + 1) <= goal:
                merit, promises[skip] = _ranks(skip, legs, opening)
                perfect |= {skip: merit} if merit else {}
        if not any(promises.values()) or any(right == goals for right, _ in perfect.values()):
            break
        skip = max(promises, key=promises.__getitem__)
        candidates, promises[skip] = _refinements(skip, seed, goal), ()
    return max(perfect, key=perfect.__getitem__, default=None)


def _symbols(tokens: PageTokens, position: int) -> Pattern:
    """Return a token and its wildcards, but for the one that matches anything."""
    return tokens.lineages[position][:3] if 0 <= position < len(tokens.words) else ()


def _first_candidates(tokens: PageTokens, goal: int, opening: bool) -> Iterator[Skip]:
    yield from (Skip(landmarks=((symbol,),), until=True) for symbol in _symbols(tokens, goal))
    if opening:
        yield from (Skip(landmarks=((symbol,),)) for symbol in _symbols(tokens, goal - 1))
    for size in range(2, _MAX_LANDMARK + 1):
        beside = tokens.words[max(goal - size, 0) : goal] if opening else tokens.words[goal : goal + size]
        yield Skip(landmarks=(tuple(beside),), until=not opening)


def _refinements(skip: Skip, seed: Leg, goal: int) -> Iterator[Skip]:
    """Yield the rule with its last landmark longer, and with a new landmark before that."""
    tokens, (*earlier, last) = seed.case.tokens, skip.landmarks
    if len(last) < _MAX_LANDMARK:
        for symbol in _symbols(tokens, goal + len(last) if skip.until else goal - len(last) - 1):
            yield Skip(landmarks=(*earlier, (*last, symbol) if skip.until else (symbol, *last)), until=skip.until)
    if len(earlier) + 1 < _MAX_LANDMARKS:
        reached = _landing(Skip(landmarks=tuple(earlier)), seed) if earlier else seed.start
        between = tokens.lineages[reached : max(goal - (0 if skip.until else len(last)), 0)][:-201:-1]
        # A number is data, and so may be a tag's attributes.
        new = (symbol for line in between if not line[0].isdigit() for symbol in line[: 1 + (" " in line[0])])
        for symbol in islice(dict.fromkeys(new), _MAX_NEW_LANDMARKS):
            yield Skip(landmarks=(*earlier, (symbol,), last), until=skip.until)
