"""From a spider's breaks to a patch of its source, and the proof that the patch is right."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from emodels_pipeline.crawling.repair.comparison import Comparison
from emodels_pipeline.crawling.repair.lessons import Lesson, lessons_of, mistakes, total
from emodels_pipeline.crawling.repair.literals import StringLiteral
from emodels_pipeline.crawling.repair.replay import CARRIED, LINKS, Replayer
from emodels_pipeline.crawling.repair.search import Patch, SelectorSearch, renamed_captions
from emodels_pipeline.metrics import Counts
from emodels_pipeline.store.spider_history import Break, Repair, SpiderSamples, SpiderState
from emodels_pipeline.terminal import counted

# Some values will really have changed, and a model may misread a page.
_PASS_MARK = 0.8
_LEARNING_PAGES = 10

Edits = dict[StringLiteral, str]
Loader = Callable[[Mapping[Path, str]], Replayer]


def mend(state: SpiderState, samples: SpiderSamples, arguments: Mapping[str, str], models: Sequence[str]) -> Repair:
    """Work in the Scrapy project's folder. Nothing is written, and no request is sent."""
    runs = [*samples.sound.values(), *samples.latest.values()]

    def load(texts: Mapping[Path, str]) -> Replayer:
        return Replayer(state.spider_class, arguments, runs, state.exclude_fields, texts)

    replayer = load({})
    callbacks = {
        key: _Callback(replayer, Comparison(samples.sound[key], run, models))
        for key, run in samples.latest.items()
        if key in samples.sound
    }
    for found in state.breaks:
        own = callbacks[f"{found.site} {found.callback}"]
        parents = [other for other in callbacks.values() if found.callback in other.comparison.before.linking]
        if not [parent for parent in parents if found.is_field and parent.want_carried(found, own)]:
            own.want(found)
    edits: Edits = {}
    for callback in (callback for callback in callbacks.values() if callback.columns):
        edits = callback.mend(edits, load, partial(_harms, load(replayer.source.edited(edits)), callbacks.values()))
    texts = replayer.source.edited(edits)
    return Repair(
        breaks=state.breaks,
        diff=replayer.source.diff(texts),
        proof="\n".join(line for callback in callbacks.values() for line in callback.proof),
        unmended=[line for callback in callbacks.values() for line in callback.unmended],
        files={str(path): (replayer.source.texts[path], text) for path, text in texts.items()},
    )


@dataclass
class _Callback:
    """One callback on one site, and the columns that it must be made to give."""

    replayer: Replayer
    comparison: Comparison
    columns: set[str] = field(default_factory=set)
    proof: list[str] = field(default_factory=list)
    unmended: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.lessons = lessons_of(self.comparison, self.replayer)

    def want(self, found: Break) -> None:
        """A field is one column. Any other break may have hidden more, so all that now go wrong are wanted."""
        if found.is_field:
            self.columns.add(found.field)
            return
        replays = [lesson.replay(self.replayer) for lesson in self.lessons]
        names = {name for lesson in self.lessons for name in lesson.old.columns}
        names = {name for name in names if name in self.comparison.fields or name.startswith((LINKS, CARRIED))}
        counts = {name: total(self.lessons, name, replays) for name in names}
        wrong = [name for name in names if counts[name].right < counts[name].expected]
        fed = set().union(*SelectorSearch(self.replayer, self.lessons, wrong).feeds.values())
        self.columns |= fed or {LINKS + found.field if found.field else "its items"}

    def want_carried(self, found: Break, child: "_Callback") -> bool:
        """Take on a field that this callback selects and hands on to another, and say whether it does."""
        if child is self or any(SelectorSearch(self.replayer, child.lessons, [found.field]).proven_feeds.values()):
            return False
        given = {text for page in child.comparison.old_pages for text in page.values(found.field)}
        columns = {
            name
            for lesson in self.lessons
            for name, texts in lesson.old.columns.items()
            if name == CARRIED + found.field or (name.startswith(CARRIED) and given.intersection(texts))
        }
        self.columns |= columns
        return bool(columns)

    def mend(self, edits: Edits, load: Loader, harms: Callable[[Replayer], bool]) -> Edits:
        """Return the edits with this callback's added, if they pass their proof."""
        search = SelectorSearch(self.replayer, self.lessons, self.columns)
        patch, learning, held_out = self._learn(search)
        proving = held_out or learning

        def prove(more: Edits) -> dict[str, Counts]:
            patched = load(self.replayer.source.edited(edits | more))
            replays = [lesson.replay(patched) for lesson in proving]
            counts = {name: total(proving, name, replays) for name in self.columns}
            return dict.fromkeys(counts, Counts(0, 1, 1)) if more and harms(patched) else counts

        # Another callback's edits may have mended this one too.
        own = {} if edits and all(map(_passes, prove({}).values())) else self._literals(patch, edits, load)
        best = prove(own)
        kept = {query.origins for query in patch if any(_passes(best[name]) for name in search.feeds[query])}
        own = {literal: text for literal, text in own.items() if any(literal in origins for origins in kept)}
        counts = prove(own)
        for name in sorted(self.columns):
            for more in self._recaptioned(name, learning) if not _passes(counts[name]) else ():
                if _passes((tried := prove(own | more))[name]) and not _passes(counts[name]):
                    own, counts = own | more, tried
        if not any(map(_passes, counts.values())):
            own = {}
        self._report(
            search,
            counts,
            best,
            len(learning),
            proving if held_out else [],
            load(self.replayer.source.edited(edits | own)),
        )
        return edits | own

    def _learn(self, search: SelectorSearch) -> tuple[Patch, list[Lesson], list[Lesson]]:
        """Learn from half of the pages. If others go wrong, learn again with some of those, and hold out the rest."""
        known = [lesson for lesson in self.lessons if any(lesson.expected(name) for name in self.columns)]
        blank = [lesson for lesson in self.lessons if lesson not in known]
        learning = known[::2][:: len(known) // (2 * _LEARNING_PAGES) + 1] + blank[::2][:3]
        attempts = []
        for _ in range(2):
            patch = search.run(learning) if known else {}
            held_out = [lesson for lesson in [*known, *blank] if lesson not in learning]
            wrong = [lesson for lesson in [*known, *blank] if self._has_mistakes(lesson, patch)]
            provable = [lesson for lesson in held_out if lesson in known]
            attempts.append((len(wrong), patch, learning, held_out if provable else []))
            if not (more := [lesson for lesson in wrong if lesson in held_out][: min(2, len(provable) // 2)]):
                break
            learning = learning + more
        return min(attempts, key=lambda attempt: attempt[0])[1:]

    def _has_mistakes(self, lesson: Lesson, patch: Patch) -> bool:
        replayed = lesson.replay(self.replayer, patch)
        return any(mistakes(lesson.counts(name, replayed)) for name in self.columns)

    def _literals(self, patch: Patch, edits: Edits, load: Loader) -> Edits:
        """Of several literals with one text, as in a table of selectors by site, edit the one that is run."""
        own: Edits = {}
        for query, text in patch.items():
            prefix, _, suffix = query.text.partition(query.origins[0].value)
            for literal in query.origins:
                edit = {literal: text.removeprefix(prefix).removesuffix(suffix)}
                if len(query.origins) > 1:
                    patched = load(self.replayer.source.edited(edits | own | edit))
                    calls = (call for lesson in self.lessons for call in lesson.replay(patched).calls)
                    if not any(call.query.text == text for call in calls):
                        continue
                own |= edit
                break
        return own

    def _recaptioned(self, column: str, lessons: Sequence[Lesson]) -> Iterator[Edits]:
        """The clean-up code itself may know a caption, as in `text.startswith("Code:")`."""
        for old, new in renamed_captions(lessons, column) if lessons else ():
            pattern = re.compile(rf"(?<!\w){re.escape(old)}(?!\w)")
            own = (text for text in self.replayer.source.literals if len(text.value) < 200 and text.value != column)
            if edits := {text: pattern.sub(new, text.value) for text in own if pattern.search(text.value)}:
                yield edits

    def _report(
        self,
        search: SelectorSearch,
        counts: Mapping[str, Counts],
        best: Mapping[str, Counts],
        learned: int,
        held_out: Sequence[Lesson],
        patched: Replayer,
    ) -> None:
        now = self.comparison.now
        others = f"proved on {counted(len(held_out), 'other')}" if held_out else "no other is stored to prove it on"
        self.proof.append(f"{now.callback} on {now.site}: learned from {counted(learned, 'page')}, and {others}.")
        for name in sorted(self.columns):
            if _passes(counts[name]):
                replays = (
                    (lesson.page.url, lesson.replay(patched).columns.get(name)) for lesson in held_out or self.lessons
                )
                url, texts = next((url, texts) for url, texts in replays if texts)
                outcome = f"{counts[name].right} of {counts[name].expected} right, such as {texts[0][:60]!r} on {url}"
            else:
                outcome = f"not mended. {self._why_not(search, name, best[name])}"
                self.unmended.append(f"{name} in {now.callback}: {outcome.removeprefix('not mended. ')}")
            self.proof.append(f"  {name}: {outcome}")

    def _why_not(self, search: SelectorSearch, column: str, best: Counts) -> str:
        queries = [query for query, columns in search.feeds.items() if column in columns]
        if not self.lessons:
            return "None of its pages is stored, since they are not HTML or came by POST."
        if not queries:
            error = next((lesson.old.error for lesson in self.lessons if lesson.old.error), None)
            return f"The callback cannot run on a stored page: {error!r}." if error else "No selector gives it."
        if not any(lesson.expected(column) for lesson in self.lessons):
            return "The new pages lack its old values, and no model reads it reliably."
        if not any(query.origins for query in queries):
            return f"Its selector, {queries[-1].text!r}, is not a string in the project's Python files."
        return (
            f"Through the spider's code, no selector gave more than {best.right} of the {best.expected} right values."
        )


def _passes(counts: Counts) -> bool:
    return counts.right > 0 and min(counts.precision, counts.recall) >= _PASS_MARK


def _harms(replayer: Replayer, callbacks: Iterable[_Callback], patched: Replayer) -> bool:
    """Tell whether a patch changes a column that works, as it may if two callbacks share a constant."""
    for callback in callbacks:
        lessons = callback.lessons[:: len(callback.lessons) // 4 + 1]
        before, after = ([lesson.replay(spider) for lesson in lessons] for spider in (replayer, patched))
        if sum(run.error is not None for run in after) > sum(run.error is not None for run in before):
            return True
        names = {name for run in before for name in run.columns}
        changed = (
            name
            for name in names
            if [run.columns.get(name) for run in before] != [run.columns.get(name) for run in after]
        )
        if any(total(lessons, name, after).right < total(lessons, name, before).right for name in changed):
            return True
    return False
