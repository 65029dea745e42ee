"""Noticing that a spider has broken, by comparing each callback with its last sound run.

A selector is broken if the page still has what it no longer gives. After a sale, a sell-out or an outage it has not.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import islice
from typing import NamedTuple

from emodels_pipeline.config.settings import Settings
from emodels_pipeline.crawling.repair.comparison import Comparison, Expected, PagePair, Snapshot, is_amount
from emodels_pipeline.scrapyutils.opinion import champions_of, value_key, without_caption
from emodels_pipeline.scrapyutils.spelling import format_of
from emodels_pipeline.store.labelling.places import is_short
from emodels_pipeline.store.labelling.values import BOOLEANS, page_key
from emodels_pipeline.store.spider_history import (
    MAX_OUTPUTS,
    Break,
    BreakExample,
    CallbackHabits,
    CallbackRun,
    FieldHabit,
    SpiderCrawl,
    SpiderSamples,
    SpiderState,
)

_EXAMPLES = 3
# A shorter run than this, such as a trial with --max-pages, does not replace a longer one as the standard.
_ENOUGH_PAGES = 10
# Past this many pages, asking the model about more would tell nothing new.
_JUDGED_PAGES = 12
_SHAPES_KEPT = 10


class _Fault(NamedTuple):
    """A value that a page should have given, and did not. It `is_certain` if history and the model both say so."""

    example: BreakExample
    is_certain: bool
    by_history: bool


def notice_breaks(name: str, excluded: list[str], crawl: SpiderCrawl, settings: Settings) -> list[Break] | None:
    """Judge a crawl, and bring the source's history up to date. Return None if there was nothing to judge it by."""
    samples, state = SpiderSamples.of(name), SpiderState.of(name)
    sound, latest = (dict(samples.sound), dict(samples.latest)) if samples else ({}, {})
    earlier, models = state.breaks if state else [], champions_of(name, settings)
    breaks, judged = [], set()
    for run in crawl.runs:
        found = find_breaks(Comparison(sound[run.key], run, models), crawl) if run.key in sound else []
        if found is None:
            continue
        judged.add(run.key)
        breaks += found
        latest[run.key] = run
    for run in (run for run in crawl.runs if run.key in judged):
        # A broken field may have been selected on the page before, and carried.
        is_suspect = any(found.site == run.site and found.callback in (run.callback, *run.linking) for found in breaks)
        if run.key not in sound or not (is_suspect or run.pages < min(sound[run.key].pages / 2, _ENOUGH_PAGES)):
            sound[run.key] = run
    # An outage or a short crawl mends nothing, though an edit may have.
    codes = {run.code for run in crawl.runs}
    breaks += [old for old in earlier if f"{old.site} {old.callback}" not in judged and codes <= {old.code}]
    save_history(
        name, crawl.spider_class, excluded, SpiderSamples(sound=sound, latest=latest if breaks else {}), breaks
    )
    return breaks if samples else None


def save_history(
    name: str, spider_class: str, excluded: list[str], samples: SpiderSamples, breaks: list[Break]
) -> None:
    habits = {key: _habits(run) for key, run in samples.sound.items() if run.items}
    samples.save(name)
    SpiderState(spider_class=spider_class, exclude_fields=excluded, breaks=breaks, habits=habits).save(name)


def _habits(run: CallbackRun) -> CallbackHabits:
    fields = {}
    for field, kind in run.types.items():
        texts = [(page.url, text) for page in run.sample for row in page.items for text in row.get(field, [])]
        shapes = [shape for shape, _ in Counter(format_of(text) for _, text in texts).most_common(_SHAPES_KEPT)]
        is_url = texts and all(url == text for url, text in texts)
        fields[field] = FieldHabit(share=run.filled[field] / run.items, type="url" if is_url else kind, shapes=shapes)
    return CallbackHabits(item_class=run.item_class, is_list=run.is_list, fields=fields)


def find_breaks(comparison: Comparison, crawl: SpiderCrawl) -> list[Break] | None:
    """Return None for an outage, which tells nothing of the spider."""
    now = comparison.now
    if len(comparison.walls) > len(comparison.pairs):
        return None
    findings = {("raises", ""): _raised(comparison), ("no_items", ""): _lost_items(comparison)}
    for target in comparison.before.linking:
        findings["no_links", target] = _lost_links(comparison, target, crawl)
    for field in comparison.fields:
        # A field that was taken out of the code is not broken.
        if now.items and (field in now.filled or now.code == comparison.before.code):
            findings["emptied", field] = _emptied(comparison, field)
            findings["wrong", field] = None if findings["emptied", field] else _wrong(comparison, field)
    place = {"site": now.site, "callback": now.callback, "code": now.code}
    return [
        Break.model_validate(place | {"kind": kind, "field": field, "examples": examples[:_EXAMPLES]})
        for (kind, field), examples in findings.items()
        if examples is not None
    ]


def _has_vanished(before: int, of_before: int, now: int, of_now: int) -> bool:
    """Tell whether what was usual is gone altogether. That needs no other evidence, unless all has sold out."""
    return not now and 2 * before >= of_before and before * of_now >= min(3, of_before) * of_before > 0


def _in_stock(comparison: Comparison, pairs: Sequence[PagePair]) -> list[PagePair]:
    return [pair for pair in pairs[:_JUDGED_PAGES] if comparison.before.is_list or not pair.has_sold_out]


def _still_shows_items(pair: PagePair) -> bool:
    """Tell whether the page has most of the values that the old one gave and showed, or else most of its links."""
    if not (old := pair.old):
        return False
    if shown := [text for row in old.items[:10] for texts in row.values() for text in texts[:3] if old.shows(text)]:
        return 2 * len(pair.kept(shown)) >= len(shown)
    links = [url for urls in old.links.values() for url in urls]
    return 2 * len(pair.kept_links(links)) >= len(links) > 0


def _is_rebuilt(comparison: Comparison, pair: PagePair) -> bool:
    """If neither the code nor the markup has changed, a spider that skips something means to."""
    return comparison.now.code != comparison.before.code or not (pair.old and pair.old.markup <= pair.new.markup)


def _raised(comparison: Comparison) -> list[BreakExample] | None:
    before, now = comparison.before, comparison.now
    if now.errors / now.pages <= before.errors / before.pages:
        return None
    raising = [pair for pair in comparison.pairs if pair.new.error and not (pair.old and pair.old.error)]
    pairs = _in_stock(comparison, raising)
    is_wide = now.errors / now.pages - before.errors / before.pages >= 0.5 and now.errors >= 3
    if (is_wide and (pairs or not now.sample)) or sum(map(_still_shows_items, pairs)) >= min(2, now.pages):
        return [BreakExample(url=pair.new.url, before=None, after=pair.new.error) for pair in pairs]
    return None


def _lost_items(comparison: Comparison) -> list[BreakExample] | None:
    before, now = comparison.before, comparison.now
    if now.fruitful_pages / now.pages >= before.fruitful_pages / before.pages:
        return None
    empty = [pair for pair in comparison.pairs if not (pair.new.items or pair.new.error)]
    empty = [pair for pair in empty if (not pair.old or pair.old.items) and _is_rebuilt(comparison, pair)]
    pairs = _in_stock(comparison, empty)
    shown = list(filter(_still_shows_items, pairs))
    if len(shown) >= min(2, before.fruitful_pages, now.pages) or (
        pairs and _has_vanished(before.fruitful_pages, before.pages, now.fruitful_pages, now.pages - now.errors)
    ):
        return [BreakExample(url=pair.new.url, before=_first_value(pair.old), after=None) for pair in shown or pairs]
    return None


def _first_value(page: Snapshot | None) -> str | None:
    return next((texts[0] for row in page.items for texts in row.values() if texts), None) if page else None


def _lost_links(comparison: Comparison, target: str, crawl: SpiderCrawl) -> list[BreakExample] | None:
    """One link that is still there and no longer followed will do, unless other pages led there instead."""
    if comparison.now.linking[target] >= comparison.before.linking[target]:
        return None
    followed = {page_key(url) for page in comparison.now.sample for url in page.links.get(target, [])}
    followed |= {page_key(page.url) for run in crawl.runs for page in run.sample}
    examples, pairs = [], [pair for pair in comparison.pairs if pair.old and not pair.new.error]
    for pair in pairs:
        assert pair.old
        old, new = pair.old.links.get(target, []), pair.new.links.get(target, [])
        if len(new) < min(len(old), MAX_OUTPUTS):
            lost = {url: keys for url, keys in pair.kept_links(old).items() if keys.isdisjoint(followed)}
            has_moved = any(page_key(url) not in keys for url, keys in lost.items())
            # A page that has as many links as before, and all new ones, is not down for maintenance.
            is_renewed = not new and len(old) >= 5 and len(pair.new.anchors) >= len(pair.old.anchors) - len(old) / 2
            if (lost or is_renewed) and (has_moved or _is_rebuilt(comparison, pair)):
                examples.append(BreakExample(url=pair.new.url, before=next(iter(lost), old[0]), after=None))
    return examples or None


def _emptied(comparison: Comparison, field: str) -> list[BreakExample] | None:
    before, now = comparison.before, comparison.now
    if now.filled[field] / now.items >= before.filled[field] / before.items:
        return None
    lacking = [pair for pair in comparison.pairs if not all(row.get(field) for row in pair.new.items)]
    pairs = _in_stock(comparison, [pair for pair in lacking if not pair.old or pair.old.values(field)])
    is_gone = _has_vanished(before.filled[field], before.items, now.filled[field], now.items)
    lost, shown = 0, []
    for pair in pairs:
        lost += (gaps := sum(not row.get(field) for row in pair.new.items))
        others = {value_key(text) for row in pair.new.items for texts in row.values() for text in texts}
        kept = (
            Counter(pair.kept(pair.old.values(field) if pair.old else [])) - Counter(pair.new.values(field))
        ).elements()
        for text in islice(kept, gaps):
            # When a sale ends, the former price is the price.
            if is_amount(text) and value_key(text) in others and not before.is_list:
                is_gone = False
            else:
                shown.append(BreakExample(url=pair.new.url, before=text, after=None))
    if len(shown) >= max(lost / 2, min(2, before.filled[field], now.items)):
        return shown
    if is_gone and 2 * len(pairs) >= min(len(lacking), _JUDGED_PAGES):
        return [_example(pair, field) for pair in pairs]
    return None


def _wrong(comparison: Comparison, field: str) -> list[BreakExample] | None:
    shown = [page.mentions(text) for page in comparison.old_pages[:5] for text in page.values(field)[:3]]
    filled = [pair for pair in comparison.pairs if pair.new.values(field)]
    if _is_stuck(comparison, field, filled, is_on_page=2 * sum(shown) > len(shown)):
        return [_example(pair, field) for pair in filled]
    # Such as the time of the crawl, or the page's URL.
    if 2 * sum(shown) <= len(shown):
        return None
    doubtful = [pair for pair in filled if _may_be_wrong(comparison, pair, field)]
    judged = sorted(doubtful, key=lambda pair: _is_same(pair, field))[:_JUDGED_PAGES]
    faults = [fault for pair in judged for fault in _replaced(comparison, pair, field)]
    values = sum(len(pair.new.values(field)) for pair in filled) * len(judged) / max(len(doubtful), 1)
    certain, recalled = sum(fault.is_certain for fault in faults), sum(fault.by_history for fault in faults)
    if certain >= min(2, values) > 0 or recalled >= max(values / 2, 1) or len(faults) >= max(0.6 * values, 3):
        return [fault.example for fault in sorted(faults, key=lambda fault: not fault.is_certain)]
    return None


def _is_same(pair: PagePair, field: str) -> bool:
    before, now = ([*map(value_key, page.values(field))] if page else [] for page in (pair.old, pair.new))
    return before == now


def _may_be_wrong(comparison: Comparison, pair: PagePair, field: str) -> bool:
    """A text that is as it was, or in its usual place, is right. But an amount there may now be the former price."""
    if is_amount(pair.new.values(field)[0]):
        return not _is_same(pair, field) or pair.has_new_numbers
    return not (_is_same(pair, field) or comparison.is_in_place(pair.new, field, pair.new.values(field)[0]))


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
        is_suspect = all(_is_rebuilt(comparison, pair) for pair in filled)
    else:
        is_suspect = is_on_page and max(before.values()) <= 0.6 * before.total()
    return is_suspect and 2 * len(_in_stock(comparison, filled[:6])) > len(filled[:6])


def _unmatched(comparison: Comparison, pair: PagePair, field: str) -> tuple[list[Expected], list[str]]:
    """Return the values that a page should give and does not, and those that it gives and should not."""
    missing, spare = [], pair.new.values(field)
    for value in comparison.expected(pair, field):
        given = next((text for text in spare if value.keys & {value_key(text), value_key(without_caption(text))}), None)
        spare.remove(given) if given else missing.append(value)
    return missing, spare


def _replaced(comparison: Comparison, pair: PagePair, field: str) -> Iterator[_Fault]:
    """Yield the values that others have replaced, unless the model sides with the spider."""
    missing, spare = _unmatched(comparison, pair, field)
    if not (missing and spare):
        return
    # The old text is still in its usual place, where the spider's is not.
    if missing[0].by_history and not is_amount(spare[0]) and comparison.is_in_place(pair.new, field, missing[0].text):
        yield _Fault(BreakExample(url=pair.new.url, before=missing[0].text, after=spare[0]), True, True)
        return
    read = comparison.model_values(pair.new, field)
    spare = [text for text in spare if not any(value.agrees_with(text) for value in read)]
    for value, text in zip(missing, spare, strict=False):
        by_model = any(other.agrees_with(value.text) for other in read)
        # Without the model, an amount that is new to the page is a new price, and a short value is anywhere.
        if by_model or not (is_short(value.text) or (is_amount(text) and not (pair.old and pair.old.mentions(text)))):
            is_stale = pair.old is not None and text in pair.old.values(field)
            example = BreakExample(url=pair.new.url, before=value.text, after=text)
            yield _Fault(example, by_model and (value.by_history or is_stale), value.by_history)


def _example(pair: PagePair, field: str) -> BreakExample:
    before, after = (next(iter(page.values(field)), None) if page else None for page in (pair.old, pair.new))
    return BreakExample(url=pair.new.url, before=before, after=after)
