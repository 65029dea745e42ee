"""Finding the selectors behind a callback's broken columns, and for each the cheapest that gives the right values.

Each is tried through the callback itself, so it has to suit the spider's own clean-up code.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from math import inf
from typing import NamedTuple, TypeAlias

from emodels_pipeline.crawling.repair.comparison import PagePair
from emodels_pipeline.crawling.repair.replay import Change, Query, Replayed, Replayer
from emodels_pipeline.crawling.repair.selectors import Option, SelectorWriter, cheapest
from emodels_pipeline.document.align import fold
from emodels_pipeline.document.vocabulary import name_words
from emodels_pipeline.scrapyutils.opinion import without_caption
from emodels_pipeline.scrapyutils.tracing import STRING_OF, twin_of

_TRACED_PAGES = 6
_SOURCE_PAGES = 4
_TRIED = 200

Patch: TypeAlias = dict[Query, str]
Feeds: TypeAlias = Mapping[Query, set[str]]
"""The columns that each query bears on, in the order of the queries' calls."""


class Lesson(NamedTuple):
    """One new page. Its `old` replay is of the same page while the spider worked, or else of another such page."""

    pair: PagePair
    replayer: Replayer
    old: Replayed

    def replay(self, changes: Mapping[Query, Change] = {}) -> Replayed:
        return self.replayer.run(self.pair.comparison.now, self.pair.new.document.page, changes)

    def values(self, columns: Collection[str], most: int | None = None) -> list[str]:
        return [value.text for name in sorted(columns) for value in (self.pair.expected(name) or [])[:most]]

    def mistakes(self, columns: Collection[str], replayed: Replayed) -> int:
        counts = [self.pair.counts(name, replayed.columns.get(name, [])) for name in columns]
        return sum(count.given + count.expected - 2 * count.right for count in counts)


def proven_feeds(lessons: Sequence[Lesson], columns: Collection[str]) -> Feeds:
    """A query bears on the columns that change when it finds nothing."""
    feeds: dict[Query, set[str]] = {}
    unlike = {frozenset((call.query, bool(call.results)) for call in lesson.old.calls): lesson for lesson in lessons}
    for lesson in list(unlike.values())[:_TRACED_PAGES]:
        for whole in (lesson.old, lesson.replay()):
            for query in dict.fromkeys(call.query for call in whole.calls if call.results):
                without = whole.again({query: []})
                changed = {name for name, texts in whole.columns.items() if texts != without.columns.get(name, [])}
                # If the callback then gives nothing at all, the query's own texts tell which columns are its.
                if without.error or not (without.columns or whole.inside(query)):
                    found = fold(" ".join(whole.texts(query)))
                    changed = {name for name in changed if fold("".join(whole.columns[name][:1])) in found} or changed
                feeds.setdefault(query, set()).update(changed.intersection(columns))
    return feeds


def feeds_of(lessons: Sequence[Lesson], columns: Collection[str]) -> Feeds:
    """A selector that finds nothing on any page may be meant for any column that has no other."""
    proven = proven_feeds(lessons, columns)
    idle = (call.query for lesson in lessons for call in lesson.old.calls if call.query not in proven)
    feeds = {**proven, **dict.fromkeys(idle, set(columns).difference(*proven.values()))}
    return {query: own for query, own in feeds.items() if own}


def find_patch(lessons: Sequence[Lesson], feeds: Feeds) -> Patch:
    """Mend one selector after another. Those still to come give what they gave before, so as not to be in the way."""
    patch: Patch = {}
    leaves = [query for query in feeds if not any(lesson.old.inside(query) for lesson in lessons)]
    for query, columns in feeds.items():
        is_leaf, leaves = query in leaves, [later for later in leaves if later != query]
        if query.origins:
            search = _Search(lessons, query, columns, patch, leaves)
            patch[query] = search.best_leaf() if is_leaf else search.best_container()
    return {query: text for query, text in patch.items() if text != query.text}


class _Trial(NamedTuple):
    mistakes: float
    cost: float
    text: str


class _Search:
    """For one query's text, given the `patch` so far and the selectors that come `later`."""

    def __init__(
        self, lessons: Sequence[Lesson], query: Query, columns: set[str], patch: Patch, later: Sequence[Query]
    ) -> None:
        self._query, self._columns, self._patch, self._later = query, columns, patch, later
        # The pages that go wrong come first, so that a poor candidate is soon given up.
        self._lessons = sorted(lessons, key=lambda lesson: -lesson.mistakes(columns, self._replay(lesson, query.text)))
        self._sources = [lesson for lesson in self._lessons if lesson.values(columns)][:_SOURCE_PAGES]

    def _replay(self, lesson: Lesson, text: str) -> Replayed:
        stand_ins = {query: lesson.old.results(query) for query in self._later}
        return lesson.replay({**stand_ins, **self._patch, self._query: text})

    def _better(self, best: _Trial, text: str, cost: float) -> _Trial:
        """Try a text. It costs more if it finds other strings than the old selector did."""
        mistakes = 0.0
        for lesson in self._lessons:
            if (mistakes, cost) >= best[:2]:
                return best
            replayed = self._replay(lesson, text)
            mistakes += lesson.mistakes(self._columns, replayed)
            before, now = lesson.old.texts(self._query), replayed.texts(self._query)
            differs = lesson.pair.old is not None and before[:1] != now[:1]
            cost += (0.3 * differs + 0.4 * (len(now) > 1.5 * len(before) > 0)) / len(self._lessons)
        return min(best, _Trial(mistakes, cost, text), key=lambda trial: trial[:2])

    def best_leaf(self) -> str:
        query, best = self._query, self._better(_Trial(inf, 0, ""), self._query.text, -1)
        candidates = self._candidates(is_container=False) if best.mistakes else []
        for text, cost in candidates:
            best = self._better(best, text, cost)
        # Pages may come in two designs, as with and without a sale. One odd page is likelier to have really changed.
        union = _Trial(best.mistakes - 2.5, 0, best.text)
        for text, cost in candidates[:40] if not STRING_OF.fullmatch(best.text) else ():
            if query.can_become(both := (", " if query.language == "css" else " | ").join([best.text, text])):
                union = self._better(union, both, cost)
        return union.text

    def best_container(self) -> str:
        """The selectors inside it may be broken too. Unless they work, take the elements that hold the values."""
        lessons, current = self._sources, (self._query.text, -1.0)

        def rank(option: Option) -> tuple[float, ...]:
            replays = {lesson.pair: lesson.replay(self._patch | {self._query: option[0]}) for lesson in lessons}
            mistakes = sum(lesson.mistakes(self._columns, replays[lesson.pair]) for lesson in lessons)
            share = mistakes / sum(len(lesson.values(self._columns)) for lesson in lessons)
            fit = sum(self._fit(lesson, replays[lesson.pair]) for lesson in lessons) / len(lessons)
            return share if share <= 0.2 else 1, -round(fit, 1), option[1]

        if not lessons or rank(current)[:2] <= (0, -0.9):
            return self._query.text
        return min([current, *self._candidates(is_container=True)[: _TRIED // 2]], key=rank)[0]

    def _fit(self, lesson: Lesson, replayed: Replayed) -> float:
        """Score how many of the values the elements hold, and how near their number is to what it was."""
        page, found, values = lesson.pair.new, replayed.elements(self._query), lesson.values(self._columns)[:30]
        # What was found inside the old elements, such as a row's caption, should be inside the new ones too.
        for inner in lesson.old.inside(self._query):
            values += lesson.pair.kept(lesson.old.texts(inner)[:2])
        twins = (twin_of(element, page.document) for element in found)
        inside = {element for twin in twins if twin is not None for element in twin.iter()}
        held = sum(any(holder.element in inside for holder in page.holders(value)) for value in values)
        number = len(lesson.old.elements(self._query))
        if not lesson.pair.old and number > 1:
            number = max(len(lesson.values([name])) for name in self._columns)
        return held / len(values) * min(len(found), number) / max(len(found), number, 1)

    def _candidates(self, *, is_container: bool) -> list[Option]:
        """Return the texts for the query that its literal can hold."""
        query, columns = self._query, self._columns
        hints = {word for text in (query.text, *columns) for word in name_words(text)} - {"text", "attr", "class"}
        takes_elements = any(lesson.old.elements(query) for lesson in self._lessons)

        def endings(attribute: str, depth: int) -> dict[str, float]:
            if takes_elements:
                return {"{}": 0} if depth <= (8 if is_container else 3) else {}
            return _endings(query, attribute, depth)

        options: list[Option] = []
        for lesson in self._sources:
            page, calls = lesson.pair.new, self._replay(lesson, query.text).calls
            elements = (call.scope for call in calls if call.query == query and call.scope is not None)
            scopes = {twin_of(element, page.document) for element in elements}
            found_before = lesson.old.texts(query)[:1] if lesson.pair.old and not is_container else []
            writer = SelectorWriter(query.language, hints, [*map(without_caption, lesson.values(columns, 5))])
            options += writer.selectors(page, lesson.values(columns, 2) + found_before, scopes, endings)
        return cheapest((option for option in options if query.can_become(option[0])), _TRIED)


def _endings(query: Query, attribute: str, depth: int) -> dict[str, float]:
    """Return the ways to end a selector of strings. The old selector's way is the cheapest."""
    is_css, function = query.language == "css", STRING_OF.fullmatch(query.text)
    whole = f"{function[1]}({{}})" if function else "{}"
    was_attribute = bool(re.search(r"::attr\(|/@[\w-]+\)?\s*$", query.text))
    if attribute:
        ending = f"{{}}::attr({attribute})" if is_css else whole.format(f"{{}}/@{attribute}")
        return {} if depth else {ending: 0 if was_attribute else 1.2}
    was_deep = bool(re.search(r"[ *]::text|//text\(\)", query.text))
    deep, own = {"{} ::text": 0.3 * (not was_deep)}, {"{}::text": 0.3 * was_deep}
    if not is_css:
        deep = {whole.format("{}//text()"): 0.3 * (not was_deep)}
        deep |= {whole: -0.1} if function else {"normalize-space({})": 0.5}
        own = {whole.format("{}/text()"): 0.3 * was_deep, whole.format("{}/text()[normalize-space()]"): 0.6}
    endings = {0: deep | own, 1: deep}.get(depth, {})
    return {ending: cost + 0.6 * was_attribute for ending, cost in endings.items()}
