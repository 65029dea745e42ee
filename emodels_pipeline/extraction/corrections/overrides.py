"""What a site's corrections teach: a wrapper for the corrected fields, and where it outranks the extractor."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import islice
from typing import Any

from emodels_pipeline.document import Document, LabelledPage, Span
from emodels_pipeline.extraction.corrections.items import Columns, PageItem, Replacement
from emodels_pipeline.extraction.corrections.places import STATE_KINDS, Wording, wordings
from emodels_pipeline.extraction.proofs import signed
from emodels_pipeline.extraction.template import watched_rules
from emodels_pipeline.fields.field import Field
from emodels_pipeline.metrics import answer_key, compare
from emodels_pipeline.store.corrections import Correction, Log, LogEntry, LoggedCorrection
from emodels_pipeline.wrappers import Wrapper, learn
from emodels_pipeline.wrappers.wrapper import PageReading

# More examples than this cost time, and teach little more.
_MOST_EXAMPLES = 12
# The extractor is mostly right about a field if one set of rules gives the person's values and this share of its own.
_MOSTLY = 0.8


class FieldOverride:
    """What a site's corrections of one field say of the extractor's values in its other items.

    The `wrapper` that they taught fills nulls, and replaces what was read at a place that gave a wrong value. If the
    extractor is not `trusted`, it replaces every value.
    """

    def __init__(self, name: str, wrapper: Wrapper, trusted: bool, corrections: Sequence[Correction]) -> None:
        self._name, self._trusted, self.wrapper = name, trusted, Wrapper(fields={name: wrapper.fields[name]})
        self._wrong_places = {one.was_at for one in corrections if one.was and one.overrules}
        self._blanked = [one for one in corrections if one.was and one.value is None]
        kept = [one for one in corrections if one.value is not None]
        self._empty_places = _wrong_twice([*self._blanked, *(one for one in kept if not one.overrules)])
        self._drops_guesses = not kept and len({_text(one.was) for one in self._blanked if one.was_unsure}) > 1

    def cell(self, reading: PageReading) -> Replacement:
        ((name, value),) = reading.item.items()
        return Replacement(value, lambda: signed(reading.result().evidence[name], "corrections"))

    def replacement(self, item: PageItem) -> Replacement | None:
        name, reading = self._name, self.wrapper.read(item.document)
        own, value = item.value(name), reading.item[name]
        if value == own or not (value or own):
            return None
        # After a redesign a spare rule may stray, and must not overrule an extractor that has been repaired.
        answers = (reading.fields[name].answers[index] for index in watched_rules(self.wrapper.fields[name]))
        if value and (not own or (not self._trusted and value in answers) or item.place(name) in self._wrong_places):
            return self.cell(reading)
        return Replacement(None) if self._blanked and self._is_like_blanked(item) else None

    def _is_like_blanked(self, item: PageItem) -> bool:
        """Tell whether a value is like those that were "not on this page": a guess, a copy, or from such a place."""
        value, place = item.value(self._name), item.place(self._name)
        is_copy = any(item.value(other) == value for one in self._blanked for other in one.was_also)
        is_same = any((one.was_at, _text(one.was)) == (place, _text(value)) for one in self._blanked)
        return is_copy or is_same or place in self._empty_places or (self._drops_guesses and item.is_guess(self._name))


def field_overrides(log: Log, site: str) -> Iterator[tuple[str, FieldOverride]]:
    """Yield a site's corrected fields. What was accepted since it last learned does not count yet."""
    last = next(entry for entry in reversed(log.entries) if site in entry.taught)
    active = [one for one in log.active() if one.entry.number <= last.number]
    for name, known in last.taught[site]["fields"].items():
        own = [one.correction for one in active if one.site_field == (site, name)]
        if any(one.overrules for one in own):
            yield name, FieldOverride(name, _wrapper(last.taught[site]), known["trusted"], own)


def with_overrides(
    log: Log, entry: LogEntry, columns: Columns, sample: Callable[[str, frozenset[str]], Sequence[PageItem]]
) -> LogEntry:
    """Add to an entry what its sites learn. `sample` returns a few items of a site, but for those with some keys."""
    touched = next((old for old in log.entries if old.number == entry.undoes), entry).corrections()
    active, sample = log.with_entry(entry).active(), cache(sample)
    taught: dict[str, dict[str, Any]] = {}
    for site, name in dict.fromkeys(one.site_field for one in touched):
        old = (log.taught() | taught).get(site, {"fields": {}})
        fields = {other: known for other, known in old["fields"].items() if other != name}
        rules = {other: _wrapper(old).fields[other] for other in fields}
        own = [one for one in active if one.site_field == (site, name)]
        # A field whose values were only ever accepted is left to the extractor.
        if any(one.correction.overrules for one in own):
            others = sample(site, frozenset(one.item.key for one in active))
            wrapper, trusted = _teach_field(name, columns.type_of(name), own, others)
            rules[name], fields[name] = wrapper.fields[name], {"trusted": trusted}
        if name in fields or name in old["fields"]:
            taught[site] = {"fields": fields, "rules": Wrapper(fields=rules).as_json() if rules else None}
    return entry.model_copy(update={"taught": taught})


def _wrapper(taught: Mapping[str, Any]) -> Wrapper:
    return Wrapper.from_json(taught["rules"], "The wrapper that corrections taught")


def _teach_field(
    name: str, field: Field, own: Sequence[LoggedCorrection], others: Sequence[PageItem]
) -> tuple[Wrapper, bool]:
    """Return the field's wrapper, and whether the extractor's other values still stand.

    A correction may show that the extractor is wrong everywhere, or only on pages like this one, such as those of a
    sale. It is the latter if rules exist that give the person's values, and leave the extractor's on other pages.
    """
    corrections = [one.correction for one in own]
    types = {name: field} if field.normalised or field.categories or field.is_list else None
    learn_rules = partial(learn, kind="dom", types=types, strict=False)
    newest = sorted(own, key=lambda one: one.correction.overrules)[-_MOST_EXAMPLES:]
    if field.kind in STATE_KINDS and (states := _state_examples(name, field, newest, others)):
        return learn_rules(states), False
    examples, wrong_places = [_example(one) for one in newest], _wrong_twice(corrections)
    sound = (item for item in others if item.value(name) and item.place(name) not in wrong_places)
    read = [LabelledPage(item.document.page, {name: item.value(name)}) for item in sound]
    alone = learn_rules(examples)
    if read and any(one.value for one in corrections):
        if _agreement(alone, read, or_silence=True) >= _MOSTLY:
            return alone, True
        both = learn_rules([*examples, *read[::2]])
        if _agreement(both, examples) == 1 and _agreement(both, read) >= _MOSTLY:
            return both, True
    # An extractor that has only missed values is not wrong about the others.
    return alone, not any(one.was for one in corrections if one.overrules)


def _state_examples(
    name: str, field: Field, own: Sequence[LoggedCorrection], others: Sequence[PageItem]
) -> list[LabelledPage]:
    """Label pages with what they say in the places where the corrected ones state the person's values.

    The extractor's values are no examples here: a cart button that every page has agrees with most of them.
    """
    sample = [(item.document, list(wordings(item.document, field))) for item in others]
    counts = Counter(text for _, said in sample for text in {(one.place, one.text) for one in said})
    labelled: list[tuple[Document, Wording]] = []
    for one in (one for one in own if one.correction.overrules):
        document, picked = Document(one.shown_on.page()), one.correction.picked
        said = [wording for wording in wordings(document, field) if wording.value == one.correction.value]
        pointed = [wording for wording in said if picked and wording.at[0] < picked[1] and picked[0] < wording.at[1]]
        if not said:
            return []
        labelled.append((document, min(pointed or said, key=lambda wording: counts[wording.place, wording.text])))
    places = {wording.place for _, wording in labelled}
    for document, said in sample:
        labelled += islice(((document, wording) for wording in said if wording.place in places), 1)
    return [LabelledPage(page.page, {name: one.value}, {name: [page.span(*one.at)]}) for page, one in labelled]


def _example(one: LoggedCorrection) -> LabelledPage:
    document = Document(one.shown_on.page())
    labels = {one.correction.field: one.correction.value}
    return LabelledPage(document.page, labels, picked_spans(document, one.correction))


def picked_spans(document: Document, correction: Correction) -> dict[str, list[Span | None]]:
    """Return the span that the person pointed at, by field, if they pointed at one text."""
    if correction.picked and isinstance(correction.value, str):
        return {correction.field: [document.span(*correction.picked)]}
    return {}


def _agreement(wrapper: Wrapper, examples: Sequence[LabelledPage], *, or_silence: bool = False) -> float:
    """Return the share of the examples whose one label the wrapper gives."""
    agreed = 0
    for example in examples:
        ((name, label),) = example.labels.items()
        value = wrapper.apply(Document(example.page)).item[name]
        agreed += compare(label, value).f1 == 1 or (or_silence and not value)
    return agreed / len(examples)


def _wrong_twice(corrections: Sequence[Correction]) -> set[str]:
    """Return the places that gave two different wrong values, and no accepted one. One alone may be an exception."""
    wrong = {(one.was_at, _text(one.was)) for one in corrections if one.was and one.overrules}
    accepted = {one.was_at for one in corrections if one.was and not one.overrules}
    return {place for place, count in Counter(place for place, _ in wrong).items() if count > 1} - accepted


def _text(value: object) -> str:
    return str(answer_key(value) if isinstance(value, str) else value)
