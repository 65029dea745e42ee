"""Noticing that a spider has broken, by comparing each callback with its last sound run.

A selector is broken if the page still has what it no longer gives. After a sale, a sell-out or an outage it has not.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from typing import TypeAlias

from emodels_pipeline.config.settings import Settings, SourceSettings
from emodels_pipeline.crawling.repair.comparison import Comparison, PagePair, is_amount
from emodels_pipeline.crawling.repair.snapshot import LINKS, Snapshot
from emodels_pipeline.scrapyutils.opinion import champions_of, value_key
from emodels_pipeline.store.catalog import find_source
from emodels_pipeline.store.coverage import Coverage
from emodels_pipeline.store.labelling.places import is_short
from emodels_pipeline.store.labelling.values import BOOLEANS, page_key
from emodels_pipeline.store.spider_history import MAX_OUTPUTS, Break, BreakExample, SpiderCrawl, SpiderHistory

_EXAMPLES = 3
# A shorter run than this, such as a trial with --max-pages, does not replace a longer one as the standard.
_ENOUGH_PAGES = 10
# Past this many pages, asking the model about more would tell nothing new.
_JUDGED_PAGES = 12

_Finding: TypeAlias = list[BreakExample] | None
"""None if nothing is broken. A break has no examples if none of its callback's pages could be stored."""


def notice_breaks(name: str, crawl: SpiderCrawl, settings: Settings) -> list[Break] | None:
    """Judge a crawl, and bring the source's history up to date. Return None if there was nothing to judge it by."""
    history = SpiderHistory.of(name)
    sound, latest = (dict(history.sound), history.latest) if history else ({}, {})
    models, breaks, judged = champions_of(name, settings), [], {}
    for run in crawl.runs:
        comparison = Comparison(sound[run.key], run, models) if run.key in sound else None
        if not (comparison and comparison.is_outage):
            judged[run.key] = run
            breaks += _breaks(comparison, crawl) if comparison else []
    for key, run in judged.items():
        # A broken field may have been selected on the page before, and carried.
        is_suspect = any(found.site == run.site and found.callback in (run.callback, *run.linking) for found in breaks)
        if key not in sound or not (is_suspect or run.pages < min(sound[key].pages / 2, _ENOUGH_PAGES)):
            sound[key] = run
    # An outage or a short crawl mends nothing, though an edit may have.
    unjudged = [old for old in history.breaks if old.key not in judged] if history else []
    breaks += [old for old in unjudged if all(run.code == old.code for run in crawl.runs)]
    source = find_source(name, settings) or SourceSettings(spider=name)
    SpiderHistory(
        spider_class=crawl.spider_class,
        exclude_fields=source.exclude_fields,
        breaks=breaks,
        misses=source.expect.misses(crawl.items, crawl.filled),
        sound=sound,
        latest=latest | judged if breaks else {},
    ).save(name)
    return breaks if history else None


def _breaks(comparison: Comparison, crawl: SpiderCrawl) -> list[Break]:
    before, now = comparison.before, comparison.now
    finished = [Coverage(run.pages - run.errors, run.pages) for run in (before, now)]
    raised = _lost(comparison, finished, lambda page: bool(page.error), _shown_outputs, share_left=0.5)
    findings = {("raises", ""): raised, ("no_items", ""): _lost_items(comparison)}
    findings |= {("no_links", target): _lost_links(comparison, target, crawl) for target in before.linking}
    for field in before.fields:
        # A field that was taken out of the code is not broken.
        if now.items and (field in now.filled or now.code == before.code):
            findings["emptied", field] = _emptied(comparison, field)
            findings["wrong", field] = None if findings["emptied", field] else _wrong(comparison, field)
    place = {"site": now.site, "callback": now.callback, "code": now.code}
    return [
        Break.model_validate(place | {"kind": kind, "field": field, "examples": examples[:_EXAMPLES]})
        for (kind, field), examples in findings.items()
        if examples is not None
    ]


def _lost(
    comparison: Comparison,
    coverages: Sequence[Coverage],
    gaps: Callable[[Snapshot], int],
    still_shown: Callable[[PagePair], list[str] | None],
    share_left: float = 0,
) -> _Finding:
    """Judge something that has become rarer, by the pages that have more `gaps` than they had.

    It is broken if what they gave is `still_shown`, which is None for a page that has another cause. What was usual
    needs no such evidence if only `share_left` of it is left.
    """
    before, now = coverages
    if not (before.labelled and now.labelled and now.share < before.share):
        return None
    lacking = [pair for pair in comparison.pairs if gaps(pair.new) > (gaps(pair.old) if pair.old else 0)]
    lacking = sorted(lacking, key=lambda pair: pair.old is None)[:_JUDGED_PAGES]
    suspects = {pair: shown for pair in lacking if (shown := still_shown(pair)) is not None and not pair.has_sold_out}
    examples = [_example(pair, text) for pair, shown in suspects.items() for text in shown[: gaps(pair.new)]]
    paired_gaps = sum(gaps(pair.new) for pair in suspects if pair.old)
    if len(examples) >= max(paired_gaps / 2, min(2, before.filled, now.labelled)):
        return examples
    was_usual = before.share >= 0.5 and before.share * now.labelled - now.filled >= min(3, before.labelled)
    is_unexplained = 2 * len(suspects) >= len(lacking) > 0 or not comparison.now.sample
    if was_usual and now.share <= share_left * before.share and is_unexplained:
        return [_example(pair) for pair in suspects]
    return None


def _example(pair: PagePair, before: str | None = None, after: str | None = None) -> BreakExample:
    return BreakExample(url=pair.new.url, before=before, after=after or pair.new.error or None)


def _shown_outputs(pair: PagePair) -> list[str]:
    """Return the values that the old page gave and showed, or else its links, if the new page still has most."""
    if not (old := pair.old):
        return []
    if shown := [text for row in old.items[:10] for texts in row.values() for text in texts[:3] if old.shown(text)]:
        return kept if 2 * len(kept := pair.kept(shown)) >= len(shown) else []
    links = {url for column, urls in old.columns.items() if column.startswith(LINKS) for url in urls}
    return sorted(links) if 2 * len(pair.kept_links(links)) >= len(links) else []


def _lost_items(comparison: Comparison) -> _Finding:
    def still_shown(pair: PagePair) -> list[str] | None:
        return _shown_outputs(pair) if pair.is_rebuilt else None

    coverages = [Coverage(run.productive_pages, run.pages - run.errors) for run in (comparison.before, comparison.now)]
    return _lost(comparison, coverages, lambda page: not (page.items or page.error), still_shown)


def _emptied(comparison: Comparison, field: str) -> _Finding:
    def still_shown(pair: PagePair) -> list[str] | None:
        lost = [*(Counter(pair.kept(pair.before(field))) - Counter(pair.new.values(field))).elements()]
        given = {value_key(text) for texts in pair.new.columns.values() for text in texts}
        # When a sale ends, the former price is the price.
        has_moved = not comparison.before.is_list and any(is_amount(text) and value_key(text) in given for text in lost)
        return None if has_moved else lost

    coverages = [Coverage(run.filled[field], run.items) for run in (comparison.before, comparison.now)]
    return _lost(comparison, coverages, lambda page: sum(not row.get(field) for row in page.items), still_shown)


def _lost_links(comparison: Comparison, target: str, crawl: SpiderCrawl) -> _Finding:
    """One link that is still there and no longer followed will do, unless other pages led there instead."""
    if comparison.now.linking[target] >= comparison.before.linking[target]:
        return None
    followed = {page_key(url) for page in comparison.now.sample for url in page.links.get(target, [])}
    followed |= {page_key(page.url) for run in crawl.runs for page in run.sample}
    examples = []
    for pair in comparison.pairs:
        old, new = pair.before(LINKS + target), pair.new.values(LINKS + target)
        if len(new) < min(len(old), MAX_OUTPUTS) and not pair.new.error:
            links = pair.kept_links(old) if new else pair.expected(LINKS + target) or []
            lost = [link for link in links if link.keys.isdisjoint(followed)]
            has_moved = any(link.keys.isdisjoint(map(page_key, old)) for link in lost)
            if lost and (has_moved or pair.is_rebuilt):
                examples.append(_example(pair, next((url for url in old if page_key(url) in lost[0].keys), old[0])))
    return examples or None


def _wrong(comparison: Comparison, field: str) -> _Finding:
    mentions = [page.mentions(text) for page, text in comparison.examples(field)]
    is_on_page = 2 * sum(mentions) > len(mentions)  # The time of the crawl is not, nor is a boolean.
    filled = [pair for pair in comparison.pairs if pair.new.values(field)]
    if _is_stuck(comparison, field, filled, is_on_page=is_on_page):
        return [_example(pair, next(iter(pair.before(field)), None), pair.new.values(field)[0]) for pair in filled]
    changed = [pair for pair in filled if pair.has_new_numbers or pair.before(field) != pair.new.values(field)]
    # A text in its usual place is right. But an amount there may now be the former price.
    firsts = {pair: pair.new.values(field)[0] for pair in changed if is_on_page}
    doubtful = [pair for pair, text in firsts.items() if is_amount(text) or not pair.is_in_place(field, text)]
    judged = sorted(doubtful, key=lambda pair: pair.before(field) == pair.new.values(field))[:_JUDGED_PAGES]
    faults = sorted((fault for pair in judged for fault in _replaced(pair, field)), key=lambda fault: -fault[0])
    values = sum(len(pair.new.values(field)) for pair in filled) * len(judged) / max(len(doubtful), 1)
    certain, least = sum(signs > 1 for signs, _ in faults), 1 if any(pair.old for pair in judged) else 3
    if certain >= min(2, values) > 0 or len(faults) >= max(values / 2, least):
        return [example for _, example in faults]
    return None


def _is_stuck(comparison: Comparison, field: str, filled: Sequence[PagePair], *, is_on_page: bool) -> bool:
    """Tell whether every page now gives one text, where pages differed, or gave the other truth value."""
    now = Counter(value_key(text) for pair in filled for text in pair.new.values(field))
    before = Counter(value_key(text) for page in comparison.old_pages for text in page.values(field))
    if now.total() < 4 or before.total() < 4:
        return False
    value, count = now.most_common(1)[0]
    if count < 0.9 * now.total() or before[value] > 0.25 * before.total() or isinstance(value, date):
        return False
    if value in BOOLEANS:
        is_suspect = all(pair.is_rebuilt for pair in filled)
    else:
        is_suspect = is_on_page and max(before.values()) <= 0.6 * before.total()
    return is_suspect and 2 * sum(pair.has_sold_out for pair in filled[:6]) < len(filled[:6])


def _replaced(pair: PagePair, field: str) -> Iterator[tuple[int, BreakExample]]:
    """Yield each value that another has replaced, after the number of signs that the other is wrong."""
    missing, spare = pair.compare(field, pair.new.values(field))
    for value, text in zip(missing, spare, strict=False):
        was_given = any(value_key(old) in value.keys for old in pair.before(field))
        if was_given and not is_amount(text) and pair.is_in_place(field, value.text):
            yield 2, _example(pair, value.text, text)
        elif any(read.agrees_with(text) for read in pair.read(field)):
            continue
        elif any(read.agrees_with(value.text) for read in pair.read(field)):
            yield 1 + (was_given or text in pair.before(field)), _example(pair, value.text, text)
        # Without the model, a short value is anywhere, and an amount that is new to the page is a new price.
        elif not is_short(value.text) and (not is_amount(text) or (pair.old and pair.old.mentions(text))):
            yield 1, _example(pair, value.text, text)
