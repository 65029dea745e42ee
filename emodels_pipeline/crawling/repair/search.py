"""Finding the selectors behind a callback's broken columns, and for each the cheapest that gives the right values.

Each is tried through the callback itself, so it has to suit the spider's own clean-up code.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from lxml.html import HtmlElement

from emodels_pipeline.crawling.repair.lessons import Lesson, mistakes
from emodels_pipeline.crawling.repair.places import captions, holders
from emodels_pipeline.crawling.repair.replay import Query, Replayed, Replayer
from emodels_pipeline.crawling.repair.selectors import RouteFinder
from emodels_pipeline.document.align import fold
from emodels_pipeline.document.vocabulary import name_words
from emodels_pipeline.scrapyutils.opinion import without_caption

_TRACED_PAGES = 6
_SOURCE_PAGES = 3
_TRIED = 200
_WRAPPER = re.compile(r"\s*(normalize-space|string)\(.*\)\s*", re.DOTALL)
_BEFORE_GROUP = re.compile(r"[^(]*[A-Za-z]{2}[^(]*(?=\()")

Patch = dict[Query, str]


class _Trial(NamedTuple):
    mistakes: float
    cost: float
    patch: Patch


class SelectorSearch:
    """For one callback. `feeds` tells which of the wanted columns each of its queries bears on."""

    def __init__(self, replayer: Replayer, lessons: Sequence[Lesson], columns: Collection[str]) -> None:
        self._replayer, self._all, self._columns = replayer, lessons, set(columns)

    @cached_property
    def feeds(self) -> dict[Query, set[str]]:
        """A selector that finds nothing on any page may be meant for any column that has no other."""
        unfed = self._columns.difference(*self.proven_feeds.values())
        idle = (call.query for lesson in self._all for call in lesson.old.calls if call.query not in self.proven_feeds)
        return self.proven_feeds | dict.fromkeys(idle, unfed)

    @cached_property
    def proven_feeds(self) -> dict[Query, set[str]]:
        """A query bears on the columns that change when it finds nothing. They are in the order of their calls."""
        feeds: dict[Query, set[str]] = {}
        by_queries = {
            frozenset((call.query, bool(call.results)) for call in each.old.calls): each for each in self._all
        }
        for lesson in list(by_queries.values())[:_TRACED_PAGES]:
            runs = lesson.comparison.before, lesson.comparison.now
            for run, whole in zip(runs, (lesson.old, lesson.replay(self._replayer)), strict=True):
                for query in dict.fromkeys(call.query for call in whole.calls):
                    if any(whole.results(query)):
                        without = self._replayer.run(run, whole.page, {query: []})
                        feeds.setdefault(query, set()).update(self._changed(query, whole, without))
        return feeds

    def _changed(self, query: Query, whole: Replayed, without: Replayed) -> set[str]:
        """If the callback then gives nothing at all, the query's own texts tell which columns are its."""
        changed = {name for name, texts in whole.columns.items() if texts != without.columns.get(name, [])}
        if (without.error or not without.columns) and not _has_children(query, whole):
            found = fold(" ".join(_text(result) for results in whole.results(query) for result in results))
            changed = {name for name in changed if fold(whole.columns[name][0]) in found} or changed
        return changed & self._columns

    def run(self, lessons: Sequence[Lesson]) -> Patch:
        """Mend one query after another. Those still to come give what they gave before, so as not to be in the way."""
        patch: Patch = {}
        queries = [query for query, columns in self.feeds.items() if columns]
        for at, query in enumerate(queries):
            later = [other for other in queries[at + 1 :] if other.language != "re" and not self._is_parent(other)]
            if query.origins:
                step = _Step(self._replayer, lessons, query, self.feeds[query], patch, later)
                patch |= step.best_container() if self._is_parent(query) else step.best_leaf()
        return {query: text for query, text in patch.items() if text != query.text}

    def _is_parent(self, query: Query) -> bool:
        return any(_has_children(query, lesson.old) for lesson in self._all)


class _Step:
    """The search for one query's text, given the `patch` so far."""

    def __init__(
        self,
        replayer: Replayer,
        lessons: Sequence[Lesson],
        query: Query,
        columns: set[str],
        patch: Patch,
        later: Sequence[Query],
    ) -> None:
        self._replayer, self._query, self._columns, self._patch, self._later = replayer, query, columns, patch, later
        self._lessons = list(lessons)

    def _replay(self, lesson: Lesson, change: Patch, *, with_stand_ins: bool = True) -> Replayed:
        stand_ins = {query: lesson.old.results(query) for query in self._later if with_stand_ins}
        return lesson.replay(self._replayer, {**stand_ins, **self._patch, **change})

    def _mistakes(self, lesson: Lesson, replayed: Replayed) -> float:
        """On a page whose values are not known, it is a small mistake to give none."""
        unknown = [name for name in self._columns if lesson.expected(name) is None and lesson.before(name)]
        gaps = sum(not replayed.columns.get(name) for name in unknown)
        return sum(mistakes(lesson.counts(name, replayed)) for name in self._columns) + gaps / 4

    def _try(self, change: Patch, cost: float, best: _Trial | None = None) -> _Trial:
        """Return the better of this trial and the best so far. It costs more if it finds other texts than before."""
        errors = 0.0
        for lesson in self._lessons:
            replayed = self._replay(lesson, change)
            errors += self._mistakes(lesson, replayed)
            before, now = (
                [_text(found) for call in run.results(self._query) for found in call] for run in (lesson.old, replayed)
            )
            differs = lesson.pair.old is not None and before[:1] != now[:1]
            cost += (0.3 * differs + 0.4 * (len(now) > 1.5 * len(before) > 0)) / len(self._lessons)
            if best and (errors, cost) >= best[:2]:
                return best
        return _Trial(errors, cost, change)

    def best_leaf(self) -> Patch:
        # The pages that go wrong come first, so that a poor candidate is soon given up.
        self._lessons.sort(key=lambda lesson: -self._mistakes(lesson, self._replay(lesson, {})))
        best = current = self._try({}, -1)
        if not best.mistakes:
            return {}
        texts = self._candidates(ancestors=0)
        for text, cost in texts:
            for change, extra in self._with_patterns(text):
                if best.mistakes or cost + extra < best.cost:
                    best = self._try(change, cost + extra, best)
        # Pages may come in two designs, as with and without a sale. One odd page is likelier to have really changed.
        first = best.patch.get(self._query, self._query.text)
        bar = best._replace(mistakes=best.mistakes - 2.5) if best.mistakes > 2 else None
        for text, cost in texts[:40] if bar and self._query.language != "re" and not _WRAPPER.fullmatch(first) else ():
            both = {self._query: (", " if self._query.language == "css" else " | ").join([first, text])}
            if (
                bar
                and _fits(self._query, both[self._query])
                and (trial := self._try(best.patch | both, 5 + cost, bar)) is not bar
            ):
                best = bar = trial
        return best.patch if best.mistakes < current.mistakes else {}

    def best_container(self) -> Patch:
        """The selectors inside it may be broken too. Unless they work, take the elements that hold the values."""
        lessons = [lesson for lesson in self._lessons if self._values(lesson)][:_SOURCE_PAGES]

        def rank(option: tuple[str, float]) -> tuple[float, ...]:
            replays = [self._replay(lesson, {self._query: option[0]}, with_stand_ins=False) for lesson in lessons]
            errors = sum(map(self._mistakes, lessons, replays)) / sum(len(self._values(each)) for each in lessons)
            fit = sum(map(self._fit, lessons, replays)) / len(lessons)
            return errors if errors <= 0.2 else 1, -round(fit, 1), option[1]

        current = (self._query.text, -1.0)
        if not lessons or rank(current)[:2] <= (0, -0.9):
            return {}
        return {self._query: min([current, *self._candidates(ancestors=8)[: _TRIED // 2]], key=rank)[0]}

    def _fit(self, lesson: Lesson, replayed: Replayed) -> float:
        """Score how many of the values the elements hold, and how near their number is to what it was."""
        found = [result for results in replayed.results(self._query) for result in results]
        elements = {result.root for result in found}
        root = self._replayer.tree(lesson.page)
        places = [{*holders(lesson.page, value, root)} for value in self._values(lesson)[:30]]
        held = sum(
            any(not elements.isdisjoint([at.element, *at.element.iterancestors()]) for at in own) for own in places
        )
        usual = sum(map(len, lesson.old.results(self._query)))
        if not lesson.pair.old and usual > 1:
            usual = max(len(lesson.expected(name) or ()) for name in self._columns)
        return held / len(places) * min(len(found), usual) / max(len(found), usual, 1)

    def _values(self, lesson: Lesson, most: int | None = None) -> list[str]:
        return [value.text for name in sorted(self._columns) for value in (lesson.expected(name) or [])[:most]]

    def _candidates(self, ancestors: int) -> list[tuple[str, float]]:
        """Return new texts for the query that its literal can hold, cheapest first."""
        costs = dict.fromkeys(_recaptioned(self._query.text, self._lessons, self._columns), 0.1) | {self._query.text: 0}
        lessons = [lesson for lesson in self._lessons if self._values(lesson)]
        for lesson in [*lessons[:_SOURCE_PAGES], *lessons[-1:]] if self._query.language != "re" else ():
            for text, cost in self._selectors(lesson, ancestors):
                costs[text] = min(cost, costs.get(text, cost))
        fitting = [(text, cost) for text, cost in costs.items() if text and _fits(self._query, text)]
        return sorted(fitting, key=lambda option: (option[1], len(option[0]), option[0]))[:_TRIED]

    def _selectors(self, lesson: Lesson, ancestors: int) -> Iterator[tuple[str, float]]:
        query, root = self._query, self._replayer.tree(lesson.page)
        scopes = {call.context for call in self._replay(lesson, {}).calls if call.query == query}
        old = [result for results in lesson.old.results(query) for result in results]
        values = self._values(lesson, 2) + ([_text(old[0])] if old and lesson.pair.old and not ancestors else [])
        hints = {word for text in (query.text, *self._columns) for word in name_words(text)} - {"text", "attr", "class"}
        finder = RouteFinder(query.language, hints, [without_caption(value) for value in self._values(lesson, 5)])
        is_element = bool(old) and isinstance(old[0].root, HtmlElement)
        for holder in {holder for value in values for holder in holders(lesson.page, value, root)}:
            line = [holder.element, *holder.element.iterancestors()]
            if (scope := next((above for above in line if above in scopes), None)) is None:
                continue
            for depth, element in enumerate(
                line[: line.index(scope) + 1][: 1 + (ancestors or (3 if is_element else 1))]
            ):
                endings = _endings(query, holder.attribute, is_element=is_element, is_above=depth > 0)
                for route in finder.routes(element, scope):
                    for form, ending, cost in endings:
                        text = route.write(query.language, ending, is_relative=scope is not root)
                        yield form.format(text), route.cost + cost + holder.cost + 0.1 * depth

    def _with_patterns(self, text: str) -> Iterator[tuple[Patch, float]]:
        """A regular expression that reads only this query's texts may have to change with it."""
        yield {self._query: text}, 0
        if len(self._patterns) == 1 and (pattern := next(iter(self._patterns))).origins:
            for other in self._patterns[pattern]:
                yield {self._query: text, pattern: other}, 0.5

    @cached_property
    def _patterns(self) -> dict[Query, list[str]]:
        calls = self._lessons[0].old.calls
        found = {
            result.get()
            for call in calls
            if call.query == self._query
            for result in call.results
            if not isinstance(result, str)
        }
        patterns = {call.query for call in calls if call.query.language == "re" and call.context in found}
        others = {
            query: {*_recaptioned(query.text, self._lessons, self._columns), _BEFORE_GROUP.sub("", query.text, 1)}
            for query in patterns
        }
        return {
            query: [text for text in sorted(others[query] - {query.text}) if _fits(query, text)] for query in others
        }


def renamed_captions(lessons: Sequence[Lesson], column: str) -> Iterator[tuple[str, str]]:
    """Yield the captions that most pages had before a column's value, each with one that most have now."""

    def usual(found: list[set[str]]) -> set[str]:
        return {
            text for text, count in Counter(text for own in found for text in own).items() if 2 * count > len(found)
        }

    old_pages = [page for page in lessons[0].comparison.old_pages if page.values(column)][:_TRACED_PAGES]
    before = usual([captions(page, page.values(column)[0]) for page in old_pages])
    now = usual(
        [captions(each.page, values[0].text) for each in lessons[:_TRACED_PAGES] if (values := each.expected(column))]
    )
    yield from ((old, new) for old in sorted(before - now) for new in sorted(now - before) if not {*new} & {*"'\"\\()"})


def _recaptioned(text: str, lessons: Sequence[Lesson], columns: Collection[str]) -> list[str]:
    return [text.replace(old, new) for name in columns for old, new in renamed_captions(lessons, name) if old in text]


def _endings(query: Query, attribute: str, *, is_element: bool, is_above: bool) -> list[tuple[str, str, float]]:
    """Return the ways to end a selector: a format for the whole, a route's ending, and the cost of the change."""
    if is_element:
        return [("{}", "", 0)]
    form = f"{wrapper[1]}({{}})" if (wrapper := _WRAPPER.fullmatch(query.text)) else "{}"
    was_attribute = bool(re.search(r"::attr\(|/@[\w-]+\)?\s*$", query.text))
    if attribute:
        return [] if is_above else [(form, f"@{attribute}", 0 if was_attribute else 1.2)]
    was_deep, change = bool(re.search(r"[ *]::text|//text\(\)", query.text)), 0.6 * was_attribute
    endings = [(form, "all text", change + 0.3 * (not was_deep))]
    if not is_above:
        endings.append((form, "text", change + 0.3 * was_deep))
    if query.language == "xpath":
        endings.append((form if wrapper else "normalize-space({})", "", change + (-0.1 if wrapper else 0.5)))
        endings += [] if is_above else [(form.format("{}[normalize-space()]"), "text", change + 0.6)]
    return endings


def _fits(query: Query, text: str) -> bool:
    """A query that was put together from a literal and more can change only in that literal."""
    prefix, _, suffix = query.text.partition(query.origins[0].value)
    return text.startswith(prefix) and text.removeprefix(prefix).endswith(suffix)


def _has_children(query: Query, replayed: Replayed) -> bool:
    found = [result.root for results in replayed.results(query) for result in results if not isinstance(result, str)]
    elements = {element for element in found if isinstance(element, HtmlElement)}
    return any(isinstance(call.context, HtmlElement) and call.context in elements for call in replayed.calls)


def _text(result: Any) -> str:
    root = getattr(result, "root", result)
    return " ".join((root.text_content() if isinstance(root, HtmlElement) else str(root)).split())
