"""Finding the selectors behind a callback's broken columns, and for each the cheapest that gives the right values.

Each is tried through the callback itself, so it has to suit the spider's own clean-up code.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from emodels_pipeline.crawling.repair.comparison import PagePair, usual
from emodels_pipeline.crawling.repair.replay import Change, Query, Replayed, Replayer
from emodels_pipeline.crawling.repair.selectors import Option, SelectorWriter, cheapest
from emodels_pipeline.document.align import fold
from emodels_pipeline.document.vocabulary import name_words
from emodels_pipeline.scrapyutils.opinion import without_caption
from emodels_pipeline.scrapyutils.tracing import STRING_OF, twin_of

_TRACED_PAGES = 6
_SOURCE_PAGES = 3
_TRIED = 200
_BEFORE_GROUP = re.compile(r"[^(]*[A-Za-z]{2}[^(]*(?=\()")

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

    def mistakes(self, columns: Collection[str], replayed: Replayed) -> float:
        """On a page whose values are not known, it is a small mistake to give none."""
        unknown = [name for name in columns if self.pair.expected(name) is None and self.pair.before(name)]
        counts = [self.pair.counts(name, replayed.columns.get(name, [])) for name in columns]
        gaps = sum(not replayed.columns.get(name) for name in unknown)
        return sum(count.given + count.expected - 2 * count.right for count in counts) + gaps / 4


def proven_feeds(lessons: Sequence[Lesson], columns: Collection[str]) -> Feeds:
    """A query bears on the columns that change when it finds nothing."""
    feeds: dict[Query, set[str]] = {}
    unlike = {frozenset((call.query, bool(call.results)) for call in lesson.old.calls): lesson for lesson in lessons}
    for lesson in list(unlike.values())[:_TRACED_PAGES]:
        for whole in (lesson.old, lesson.replay()):
            for query in dict.fromkeys(call.query for call in whole.calls if call.results):
                without = lesson.replayer.run(whole.run, whole.page, {query: []})
                changed = {name for name, texts in whole.columns.items() if texts != without.columns.get(name, [])}
                # If the callback then gives nothing at all, the query's own texts tell which columns are its.
                if (without.error or not without.columns) and not whole.is_container(query):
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
    selectors = [query for query in feeds if query.language != "re"]
    leaves = [query for query in selectors if not any(lesson.old.is_container(query) for lesson in lessons)]
    for at, query in enumerate(selectors):
        if query.origins:
            search = _Search(
                lessons, query, feeds[query], patch, [later for later in selectors[at + 1 :] if later in leaves]
            )
            patterns = [other for other in feeds if other.language == "re" and feeds[other] & feeds[query]]
            patch |= search.best_leaf(patterns) if query in leaves else search.best_container()
    return {query: text for query, text in patch.items() if text != query.text}


def renamed_captions(lessons: Sequence[Lesson], columns: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield the captions that most pages had before a column's value, each with one that most have now."""
    for column in columns if lessons else ():
        shown = [(lesson.pair.new, text) for lesson in lessons for text in lesson.values([column], 1)]
        before, now = (
            usual({holder.caption for holder in page.shown(text)} - {""} for page, text in examples)
            for examples in (lessons[0].pair.comparison.examples(column), shown)
        )
        yield from (
            (old, new) for old in sorted(before - now) for new in sorted(now - before) if not {*new} & {*"'\"\\()"}
        )


class _Trial(NamedTuple):
    mistakes: float
    cost: float
    patch: Patch


class _Search:
    """For one query's text, given the `patch` so far and the selectors that come `later`."""

    def __init__(
        self, lessons: Sequence[Lesson], query: Query, columns: set[str], patch: Patch, later: Sequence[Query]
    ) -> None:
        self._query, self._columns, self._patch, self._later = query, columns, patch, later
        # The pages that go wrong come first, so that a poor candidate is soon given up.
        self._lessons = sorted(lessons, key=lambda lesson: -lesson.mistakes(columns, self._replay(lesson, {})))
        self._sources = [lesson for lesson in self._lessons if lesson.values(columns)]

    def _replay(self, lesson: Lesson, change: Patch) -> Replayed:
        return lesson.replay({query: lesson.old.results(query) for query in self._later} | self._patch | change)

    def _better(self, best: _Trial, change: Patch, cost: float) -> _Trial:
        """Try a change. It costs more if it finds other texts than the old selector did."""
        mistakes = 0.0
        for lesson in self._lessons:
            if (mistakes, cost) >= best[:2]:
                return best
            replayed = self._replay(lesson, change)
            mistakes += lesson.mistakes(self._columns, replayed)
            before, now = lesson.old.texts(self._query), replayed.texts(self._query)
            differs = lesson.pair.old is not None and before[:1] != now[:1]
            cost += (0.3 * differs + 0.4 * (len(now) > 1.5 * len(before) > 0)) / len(self._lessons)
        return _Trial(mistakes, cost, change) if (mistakes, cost) < best[:2] else best

    def best_leaf(self, patterns: Sequence[Query]) -> Patch:
        """A regular expression that reads the selector's texts may have to change with it."""
        query, best = self._query, self._better(_Trial(float("inf"), 0, {}), {}, -1)
        if not best.mistakes:
            return {}
        candidates = self._candidates(is_container=False)
        rewordings = [{pattern: text} for pattern in patterns for text in self._rewordings(pattern)]
        for text, cost in candidates:
            for more in ({}, *rewordings):
                best = self._better(best, {query: text} | more, cost + 0.5 * bool(more))
        # Pages may come in two designs, as with and without a sale. One odd page is likelier to have really changed.
        first, union = best.patch.get(query, query.text), _Trial(best.mistakes - 2.5, 0, best.patch)
        for text, cost in candidates[:40] if not STRING_OF.fullmatch(first) else ():
            if query.can_become(both := (", " if query.language == "css" else " | ").join([first, text])):
                union = self._better(union, best.patch | {query: both}, cost)
        return union.patch

    def _rewordings(self, pattern: Query) -> list[str]:
        """Give a regular expression the page's new caption, or none."""
        texts = {pattern.text.replace(*captions) for captions in renamed_captions(self._lessons, self._columns)}
        texts.add(_BEFORE_GROUP.sub("", pattern.text, 1))
        return [text for text in sorted(texts - {pattern.text}) if pattern.can_become(text)]

    def best_container(self) -> Patch:
        """The selectors inside it may be broken too. Unless they work, take the elements that hold the values."""
        lessons, current = self._sources[:_SOURCE_PAGES], (self._query.text, -1.0)

        def rank(option: Option) -> tuple[float, ...]:
            replays = {lesson.pair: lesson.replay(self._patch | {self._query: option[0]}) for lesson in lessons}
            mistakes = sum(lesson.mistakes(self._columns, replays[lesson.pair]) for lesson in lessons)
            share = mistakes / sum(len(lesson.values(self._columns)) for lesson in lessons)
            fit = sum(self._fit(lesson, replays[lesson.pair]) for lesson in lessons) / len(lessons)
            return share if share <= 0.2 else 1, -round(fit, 1), option[1]

        if not lessons or rank(current)[:2] <= (0, -0.9):
            return {}
        return {self._query: min([current, *self._candidates(is_container=True)[: _TRIED // 2]], key=rank)[0]}

    def _fit(self, lesson: Lesson, replayed: Replayed) -> float:
        """Score how many of the values the elements hold, and how near their number is to what it was."""
        page, found, values = lesson.pair.new, replayed.elements(self._query), lesson.values(self._columns)[:30]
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
        options = [(query.text.replace(*captions), 0.1) for captions in renamed_captions(self._lessons, columns)]
        hints = {word for text in (query.text, *columns) for word in name_words(text)} - {"text", "attr", "class"}
        takes_elements = any(lesson.old.elements(query) for lesson in self._lessons)

        def endings(attribute: str, depth: int) -> dict[str, float]:
            if takes_elements:
                return {"{}": 0} if depth <= (8 if is_container else 3) else {}
            return _endings(query, attribute, depth)

        for lesson in [*self._sources[:_SOURCE_PAGES], *self._sources[_SOURCE_PAGES:][-1:]]:
            page, calls = lesson.pair.new, self._replay(lesson, {}).calls
            scopes = {twin_of(call.context, page.document) for call in calls if call.query == query and call.is_in_tree}
            found_before = lesson.old.texts(query)[:1] if lesson.pair.old and not is_container else []
            writer = SelectorWriter(query.language, hints, [*map(without_caption, lesson.values(columns, 5))])
            options += writer.selectors(page, lesson.values(columns, 2) + found_before, scopes, endings)
        return cheapest([(query.text, 0), *(option for option in options if query.can_become(option[0]))], _TRIED)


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
