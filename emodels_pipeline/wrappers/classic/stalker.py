"""STALKER (Muslea, Minton and Knoblock, 1999): chains of landmarks that cut each node of a catalog from its parent."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from emodels_pipeline.wrappers.classic.catalog import CatalogRules, learn_catalog, marked_pages
from emodels_pipeline.wrappers.classic.splitters import MAX_DISJUNCTS, Case, Splitter, Stretch
from emodels_pipeline.wrappers.classic.tokens import PageTokens, Pattern, is_class, show
from emodels_pipeline.wrappers.contract import FieldExample, FitError, spread
from emodels_pipeline.wrappers.shapes import Shape, WrapperPart

_MAX_REFINEMENTS = 14
_MAX_LANDMARK = 10
_MAX_LANDMARKS = 12
_MAX_NEW_LANDMARKS = 24
_MAX_TASKS = 40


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

    @property
    def disjuncts(self) -> int:
        return max(len(self.start), len(self.end))

    def describe_body(self, names: Sequence[str]) -> Iterator[str]:
        for role, rule in (("start", self.start), ("end", self.end)):
            yield f"{role} " + "  or  ".join(map(str, rule))


class StalkerRules(CatalogRules):
    blanks = False
    kind: Literal["stalker"]
    nodes: tuple[Landmarks, ...]

    @property
    def splitters(self) -> Sequence[Splitter]:
        return self.nodes


def learn_stalker(name: str, shape: Shape, examples: Sequence[FieldExample]) -> StalkerRules:
    opened, pages = marked_pages(shape, examples, blanks=False)
    return StalkerRules(kind="stalker", opened=opened, nodes=learn_catalog(_learn_landmarks, name, shape, pages))


class _SkipTask(NamedTuple):
    """From `start`, a rule must land on `goal`, or nowhere up to `end` if that is None."""

    case: Case
    start: int
    end: int
    goal: int | None

    def outcome(self, skip: Skip) -> int | None:
        return skip.land(self.case.tokens, self.start, self.end)


def _learn_landmarks(cases: Sequence[Case], many: bool) -> Landmarks:
    starts, ends = [], []
    for case in cases:
        position = case.start
        for one in case.wanted:
            starts.append(_SkipTask(case, position, case.end - 1, one.start))
            ends.append(_SkipTask(case, one.start + 1, case.end, one.end))
            position = one.end
        if many or not case.wanted:
            starts.append(_SkipTask(case, position, case.end - 1, None))
    return Landmarks(start=_cover(starts, opening=True), end=_cover(ends, opening=False))


def _cover(tasks: list[_SkipTask], *, opening: bool) -> tuple[Skip, ...]:
    """Learn by sequential covering: find a disjunct, set aside the tasks that it gets right, and go on."""
    rule: list[Skip] = []
    while open_tasks := [task for task in tasks if task.goal is not None]:
        seed = min(open_tasks, key=lambda task: (task.goal or 0) - task.start)
        skip = _SkipSearch(seed, tasks, opening).run() if len(rule) < MAX_DISJUNCTS else None
        if skip is None:
            raise FitError(seed.case.example, f"no landmarks lead to the {'start' if opening else 'end'}")
        rule.append(skip)
        tasks = [task for task in tasks if task.goal is None or task.outcome(skip) is None]
    return tuple(rule)


class _Landings(NamedTuple):
    """How a candidate does: it lands on the goal, too early, wrongly in any way, or cleanly nowhere."""

    right: int
    early: int
    wrong: int
    clean: int
    unconsumed: int


class _SkipSearch:
    """The search for one perfect disjunct: right on the seed, and on each other task right or not matching at all."""

    def __init__(self, seed: _SkipTask, tasks: list[_SkipTask], opening: bool) -> None:
        self.seed, self.tasks, self.opening = seed, tasks, opening
        self.tokens, self.goal = seed.case.tokens, seed.goal or 0
        # Candidates are compared on a sample, to which each task that proves one of them imperfect is added.
        others = [task for task in tasks if task.goal is not None and task is not seed]
        self.sample = [seed, *spread(others, _MAX_TASKS)]
        self.sample += spread([task for task in tasks if task.goal is None], _MAX_TASKS // 2)
        self.tallies: dict[Skip, _Landings] = {}

    def run(self) -> Skip | None:
        refined: set[Skip] = set()
        self._add(self._first_candidates())
        for turn in range(_MAX_REFINEMENTS):
            best = self._best_perfect()
            if best and self.tallies[best].right == sum(task.goal is not None for task in self.sample):
                return best
            waiting = [skip for skip in self.tallies if skip not in refined]
            if not waiting:
                break
            # Every other turn goes to the nearest to perfect, in case no one disjunct can cover all the tasks.
            skip = max(waiting, key=self._nearness if turn % 2 else self._promise)
            refined.add(skip)
            self._add(self._refinements(skip))
        return self._best_perfect()

    def _add(self, candidates: Iterator[Skip]) -> None:
        for skip in candidates:
            if skip not in self.tallies and (landing := self.seed.outcome(skip)) is not None and landing <= self.goal:
                self.tallies[skip] = _tally(skip, self.sample)

    def _best_perfect(self) -> Skip | None:
        while perfect := [skip for skip, tally in self.tallies.items() if not tally.wrong]:
            best = max(perfect, key=lambda skip: (self.tallies[skip].right, -self._looseness(skip)))
            spoiler = next((task for task in self.tasks if task.outcome(best) not in (None, task.goal)), None)
            if spoiler is None:
                return best
            self.sample.append(spoiler)
            for skip, tally in self.tallies.items():
                self.tallies[skip] = _Landings(*map(sum, zip(tally, _tally(skip, [spoiler]), strict=True)))
        return None

    def _promise(self, skip: Skip) -> tuple[float, ...]:
        tally = self.tallies[skip]
        return tally.right + tally.early, tally.right, tally.clean, -self._wildcards(skip), -tally.unconsumed

    def _nearness(self, skip: Skip) -> tuple[float, ...]:
        tally = self.tallies[skip]
        return tally.right - tally.wrong, -self._looseness(skip)

    def _wildcards(self, skip: Skip) -> float:
        """Count the wildcards. A tag's name is half of one, and a start rule that reads the value itself has two."""
        classes = [symbol for landmark in skip.landmarks for symbol in landmark if is_class(symbol)]
        return sum(0.5 if "<" in symbol else 1 for symbol in classes) + 2 * (skip.until and self.opening)

    def _looseness(self, skip: Skip) -> float:
        return self._wildcards(skip) + 0.5 * len(skip.landmarks) + 0.3 * sum(map(len, skip.landmarks))

    def _symbols(self, position: int) -> Pattern:
        """Return a token and its wildcards, but for the one that matches anything."""
        return self.tokens.lineages[position][:3] if 0 <= position < len(self.tokens.words) else ()

    def _first_candidates(self) -> Iterator[Skip]:
        words, goal = self.tokens.words, self.goal
        yield from (Skip(landmarks=((symbol,),), until=True) for symbol in self._symbols(goal))
        if self.opening:
            yield from (Skip(landmarks=((symbol,),)) for symbol in self._symbols(goal - 1))
        for size in range(2, _MAX_LANDMARK + 1):
            beside = words[max(goal - size, 0) : goal] if self.opening else words[goal : goal + size]
            yield Skip(landmarks=(tuple(beside),), until=not self.opening)

    def _refinements(self, skip: Skip) -> Iterator[Skip]:
        """Yield the rule with its last landmark longer, and with a new landmark before that."""
        *earlier, last = skip.landmarks
        if len(last) < _MAX_LANDMARK:
            for symbol in self._symbols(self.goal + len(last) if skip.until else self.goal - len(last) - 1):
                yield Skip(landmarks=(*earlier, (*last, symbol) if skip.until else (symbol, *last)), until=skip.until)
        if len(earlier) + 1 < _MAX_LANDMARKS:
            reached = self.seed.outcome(Skip(landmarks=tuple(earlier))) if earlier else self.seed.start
            between = range(self.goal - (0 if skip.until else len(last)) - 1, (reached or 0) - 1, -1)
            new = dict.fromkeys(landmark for at in between[:200] for landmark in self._landmarks_ending(at))
            for landmark in islice(new, _MAX_NEW_LANDMARKS):
                yield Skip(landmarks=(*earlier, landmark, last), until=skip.until)

    def _landmarks_ending(self, position: int) -> Iterator[Pattern]:
        word = self.tokens.words[position]
        if not word.isdigit():
            yield (word,)
        if word.startswith("<") and " " in word:
            yield self._symbols(position)[1:2]


def _tally(skip: Skip, tasks: Sequence[_SkipTask]) -> _Landings:
    right = early = wrong = clean = unconsumed = 0
    for task in tasks:
        if (landing := task.outcome(skip)) is None:
            clean += 1
        elif landing == task.goal:
            right += 1
        else:
            wrong += 1
            if task.goal is not None and landing < task.goal:
                early, unconsumed = early + 1, unconsumed + task.goal - landing
    return _Landings(right, early, wrong, clean, unconsumed)
