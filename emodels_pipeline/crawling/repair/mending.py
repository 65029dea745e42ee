"""From a spider's breaks to a patch of its source, and the proof that the patch is right.

This runs the spider's code, so it has a process of its own. Its job is on stdin, and its answer on stdout.
"""

import json
import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import product

from emodels_pipeline.crawling.repair.comparison import Comparison, usual
from emodels_pipeline.crawling.repair.literals import Edits
from emodels_pipeline.crawling.repair.replay import CARRIED, Replayer
from emodels_pipeline.crawling.repair.search import Feeds, Lesson, Patch, feeds_of, find_patch, proven_feeds
from emodels_pipeline.crawling.repair.snapshot import LINKS
from emodels_pipeline.metrics import Counts
from emodels_pipeline.store.spider_history import Break, CallbackRun, Repair, SpiderHistory
from emodels_pipeline.terminal import counted

# Some values will really have changed, and a model may misread a page.
_PASS_MARK = 0.8
_LEARNING_PAGES = 10


def mend(source: str, arguments: Mapping[str, str], models: Sequence[str]) -> Repair:
    """Work in the Scrapy project's folder. Nothing is written, and no request is sent."""
    history = SpiderHistory.of(source)
    assert history
    replayer = Replayer(history, arguments)
    comparisons = [Comparison(history.sound[key], run, models) for key, run in history.latest.items()]
    mender = _Mender(replayer, {comparison.now.key: _lessons(comparison, replayer) for comparison in comparisons})
    for key, columns in mender.broken_columns(history.breaks).items():
        mender.mend(history.latest[key], columns)
    code = replayer.source
    return Repair(
        breaks=history.breaks,
        diff=code.diff(mender.edits),
        proof="\n".join(mender.proof),
        unmended=mender.unmended,
        files={path: (code.texts[path], text) for path, text in code.edited(mender.edits).items()},
    )


def _lessons(comparison: Comparison, replayer: Replayer) -> list[Lesson]:
    """Pages with the same columns stand together, so that every other one makes a fair half."""
    replays = {page: replayer.run(comparison.before, page.document.page) for page in comparison.old_pages}
    for page, replayed in replays.items():
        # Only a replay tells what requests carried. What it does not give again, such as the time, is no lesson.
        page.columns = {name: texts for name, texts in (replayed.columns | page.columns).items() if texts}
        for name, texts in [*page.columns.items()]:
            if not (texts == replayed.columns.get(name) or name.startswith(LINKS) or any(map(page.mentions, texts))):
                del page.columns[name]
    fullest = max(replays, key=lambda page: len(page.columns), default=None)
    pairs = [pair for pair in comparison.pairs if pair.old or not comparison.has_history]
    pairs.sort(key=lambda pair: (pair.old is None, sorted(pair.old.columns if pair.old else ()), pair.new.url))
    return [Lesson(pair, replayer, replays[pair.old or fullest]) for pair in pairs] if fullest else []


class _Mender:
    """Gathers `edits`, callback by callback. `lessons` are by a run's key."""

    def __init__(self, replayer: Replayer, lessons: Mapping[str, Sequence[Lesson]]) -> None:
        self._replayer, self._lessons = replayer, lessons
        self.edits: Edits = {}
        self.proof: list[str] = []
        self.unmended: list[str] = []

    def broken_columns(self, breaks: Sequence[Break]) -> dict[str, set[str]]:
        """A field is one column. Any other break may have hidden more, so all that now go wrong are taken."""
        columns: dict[str, set[str]] = defaultdict(set)
        for found in breaks:
            lessons = self._lessons[found.key]
            if found.is_field:
                for key, name in [*self._carriers(found)] or [(found.key, found.field)]:
                    columns[key].add(name)
                continue
            scores = _scores(lessons, _columns(lessons))
            feeds = feeds_of(lessons, [name for name, counts in scores.items() if counts.right < counts.expected])
            columns[found.key] |= set().union(*feeds.values()) or {LINKS + found.field if found.field else "its items"}
        return columns

    def _carriers(self, found: Break) -> Iterator[tuple[str, str]]:
        """Yield the run and the column of a field that another callback selects, and hands on."""
        own = self._lessons[found.key]
        if not any(proven_feeds(own, [found.field]).values()):
            given = {text for lesson in own for text in lesson.pair.before(found.field)}
            for key, lessons in self._lessons.items():
                for name, texts in (column for lesson in lessons for column in lesson.old.columns.items()):
                    if name == CARRIED + found.field or (name.startswith(CARRIED) and given.intersection(texts)):
                        yield key, name

    def mend(self, run: CallbackRun, columns: set[str]) -> None:
        """Try selectors alone. The clean-up code may know a caption too, which the page has renamed or set apart."""
        causes = self._attempt(run, {name: {} for name in columns})
        for reword in (_renamed, _without_caption):
            rewordings = {name: self._rewordings(run, name, reword) for name in causes}
            if any(rewordings.values()):
                causes = {name: causes[name] for name in self._attempt(run, rewordings)}
        for name, cause in sorted(causes.items()):
            self.unmended.append(f"{name} in {run.callback}: {cause}")
            self.proof.append(f"{name} in {run.callback} is not mended. {cause}")

    def _attempt(self, run: CallbackRun, columns: Mapping[str, Edits]) -> dict[str, str]:
        """Mend some columns, each with some edits to begin with. Say why for those that fail their proof."""

        def edits_of(names: Collection[str]) -> Edits:
            return self.edits | {literal: text for name in names for literal, text in columns[name].items()}

        lessons = _through(self._replayer.patched(edits_of(columns)), self._lessons[run.key])
        feeds = feeds_of(lessons, columns)
        patch, learning, held_out = _learn(lessons, columns, feeds)

        def prove(names: Collection[str]) -> tuple[Edits, list[Lesson], dict[str, Counts]]:
            wanted = {query: text for query, text in patch.items() if feeds[query].intersection(names)}
            patched = self._replayer.patched(edits := edits_of(names) | self._edits_for(wanted, lessons))
            proving = _through(patched, held_out or learning)
            return edits, proving, {} if self._is_harmed(patched) else _scores(proving, names)

        *_, best = prove(columns)
        edits, proving, scores = prove(_passed(best))
        if passed := _passed(scores):
            self.edits = edits
            others = f"proved on {counted(len(held_out), 'other')}" if held_out else "no other is stored to prove it on"
            pages = counted(len(learning), "page")
            self.proof.append(f"{run.callback} on {run.site}: learned from {pages}, and {others}.")
        for name in sorted(passed):
            shown = next(replayed for replayed in map(Lesson.replay, proving) if replayed.columns.get(name))
            example = f"{shown.columns[name][0][:60]!r} on {shown.url}"
            self.proof.append(f"  {name}: {scores[name].right} of {scores[name].expected} right, such as {example}")
        return {name: _why_not(lessons, feeds, name, best.get(name)) for name in columns.keys() - passed}

    def _edits_for(self, patch: Patch, lessons: Sequence[Lesson]) -> Edits:
        """Of several literals with one text, as in a table of selectors by site, edit the nearest line that is run."""

        def calls(text: str, edits: Edits) -> int:
            replays = map(Lesson.replay, _through(self._replayer.patched(self.edits | edits), lessons))
            return sum(call.query.text == text for replayed in replays for call in replayed.calls)

        edits: Edits = {}
        for query, text in patch.items():
            line = None
            for literal in query.origins:
                more = edits | {literal: literal.rewritten(query.text, text) or ""}
                if len(query.origins) == 1 or (line in (None, literal.line) and calls(text, more) > calls(text, edits)):
                    edits, line = more, literal.line
        return edits

    def _rewordings(self, run: CallbackRun, column: str, reword: Callable[[str, str, str], str]) -> Edits:
        """Edit the literals that have the caption that most pages had before a column's value."""
        lessons = self._lessons[run.key]
        before = [(lesson.pair.old, text) for lesson in lessons for text in lesson.pair.before(column)[:1]]
        now = [(lesson.pair.new, text) for lesson in lessons for text in lesson.values([column], 1)]
        old, new = (usual(page.captions(text) for page, text in shown if page) for shown in (before, now))
        literals = [text for text in self._replayer.source.literals if len(text.value) < 200 and text.value != column]
        edits: Edits = {}
        for literal, caption in product(literals, sorted(old)):
            if (text := reword(literal.value, caption, min(new - old, default=caption))) != literal.value:
                edits[literal] = text
        return edits

    def _is_harmed(self, patched: Replayer) -> bool:
        """Tell whether a patch spoils a column that works, as it may if two callbacks share a constant."""
        spiders = self._replayer.patched(self.edits), patched
        for lessons in (lessons[:: len(lessons) // 4 + 1] for lessons in self._lessons.values()):
            before, after = (_scores(_through(spider, lessons), _columns(lessons)) for spider in spiders)
            if any(after[name].right < before[name].right for name in before):
                return True
        return False


def _renamed(text: str, old: str, new: str) -> str:
    return re.sub(rf"(?<!\w){re.escape(old)}(?!\w)", new, text)


def _without_caption(pattern: str, old: str, _: str) -> str:
    """`Code: (.+)` gives `(.+)`."""
    return re.sub(rf"^[^(]*{re.escape(old)}[^(]*(?=\()", "", pattern)


def _learn(
    lessons: Sequence[Lesson], columns: Collection[str], feeds: Feeds
) -> tuple[Patch, list[Lesson], list[Lesson]]:
    """Learn from half of the pages. If others go wrong, learn again with some of those, and hold out the rest."""
    known = [lesson for lesson in lessons if lesson.values(columns)]
    blank = [lesson for lesson in lessons if lesson not in known]
    learning = known[::2][:: len(known) // (2 * _LEARNING_PAGES) + 1] + blank[::2][:3]
    attempts = []
    for _ in range(2):
        patch = find_patch(learning, feeds) if known else {}
        held_out = [lesson for lesson in [*known, *blank] if lesson not in learning]
        wrong = [lesson for lesson in [*known, *blank] if lesson.mistakes(columns, lesson.replay(patch))]
        provable = sum(lesson in known for lesson in held_out)
        attempts.append((len(wrong), patch, learning, held_out if provable else []))
        if not (more := [lesson for lesson in wrong if lesson in held_out][: min(2, provable // 2)]):
            break
        learning = learning + more
    return min(attempts, key=lambda attempt: attempt[0])[1:]


def _through(replayer: Replayer, lessons: Sequence[Lesson]) -> list[Lesson]:
    return [lesson._replace(replayer=replayer) for lesson in lessons]


def _columns(lessons: Sequence[Lesson]) -> set[str]:
    return {name for lesson in lessons for name in lesson.old.columns}


def _scores(lessons: Sequence[Lesson], columns: Collection[str]) -> dict[str, Counts]:
    given = {lesson.pair: lesson.replay().columns for lesson in lessons}
    return {name: sum((pair.counts(name, given[pair].get(name, [])) for pair in given), Counts()) for name in columns}


def _passed(scores: Mapping[str, Counts]) -> set[str]:
    return {name for name, own in scores.items() if own.right and min(own.precision, own.recall) >= _PASS_MARK}


def _why_not(lessons: Sequence[Lesson], feeds: Feeds, column: str, best: Counts | None) -> str:
    queries = [query for query, columns in feeds.items() if column in columns]
    if not lessons:
        return "None of its pages is stored, since they are not HTML or came by POST."
    if not queries:
        error = next((lesson.old.error for lesson in lessons if lesson.old.error), None)
        return f"The callback cannot run on a stored page: {error!r}." if error else "No selector gives it."
    if not any(lesson.pair.expected(column) for lesson in lessons):
        return "The new pages lack its old values, and no model reads it reliably."
    if not any(query.origins for query in queries):
        return f"Its selector, {queries[-1].text!r}, is not a string in the project's Python files."
    if best is None:
        return "The best selector would break something else that uses the same string."
    return f"Through the spider's code, no selector gave more than {best.right} of the {best.expected} right values."


if __name__ == "__main__":
    # What a spider prints is no part of the answer, and what its loaders get from a trial selector is no label.
    os.environ["EMODELS_SAVE_EXTRACT_ITEMS"] = "0"
    with os.fdopen(os.dup(1), "w") as answer:
        os.dup2(2, 1)
        repair = mend(**json.load(sys.stdin))
        json.dump(repair.model_dump(mode="json") | {"files": repair.files}, answer)
