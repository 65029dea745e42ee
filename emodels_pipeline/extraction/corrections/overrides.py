"""What a site's corrections teach: a wrapper for the corrected fields, and where it outranks the extractor."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from itertools import islice
from typing import Any, Self

from pydantic import BaseModel

from emodels_pipeline.document import Document, LabelledPage, Result, Span
from emodels_pipeline.extraction.corrections.columns import Columns
from emodels_pipeline.extraction.corrections.items import PageItem
from emodels_pipeline.extraction.corrections.places import STATE_KINDS, Wording, wordings
from emodels_pipeline.extraction.template import watched_rules
from emodels_pipeline.fields.field import Field
from emodels_pipeline.metrics import answer_key, compare
from emodels_pipeline.store.corrections import Correction, Log, LogEntry, LoggedCorrection
from emodels_pipeline.wrappers import Wrapper, learn

# More examples than this cost time, and teach little more.
_MOST_EXAMPLES = 12
# The extractor is mostly right about a field if one set of rules gives the person's values and this share of its own.
_MOSTLY = 0.8


class Rejections(BaseModel, frozen=True):
    """The extractor's values to drop, as "not on this page" has shown them.

    They are some `values` by their place, any from some `places`, copies of other `fields`, and perhaps the `unsure`.
    """

    values: dict[str, list[str]] = {}
    places: list[str] = []
    fields: list[str] = []
    unsure: bool = False

    @classmethod
    def of(cls, corrections: Sequence[Correction]) -> Self:
        blanked = [one for one in corrections if one.was and one.value is None]
        kept = [one for one in corrections if one.value is not None]
        values = defaultdict(list)
        for one in blanked:
            values[one.was_at].append(_text(one.was))
        return cls(
            values=values,
            places=sorted(_wrong_twice([*blanked, *(one for one in kept if not one.overrules)])),
            fields=sorted({name for one in blanked for name in one.was_also}),
            unsure=not kept and len({_text(one.was) for one in blanked if one.was_unsure}) > 1,
        )

    def has(self, item: PageItem, name: str) -> bool:
        if not self.values:
            return False
        value = item.value(name)
        if any(item.value(other) == value for other in self.fields) or (self.unsure and item.is_doubtful(name)):
            return True
        place = item.place(name)
        return place in self.places or _text(value) in self.values.get(place, ())


class FieldOverride(BaseModel, frozen=True):
    """What is known of the extractor's values for one field.

    The taught wrapper fills nulls, and replaces what was read at one of the `wrong_places`. If the extractor is not
    `trusted`, it replaces every value. `rejections` are dropped even where the wrapper finds nothing.
    """

    trusted: bool
    wrong_places: list[str]
    rejections: Rejections


class SiteOverrides(BaseModel, frozen=True):
    """`rules` is the taught wrapper's file."""

    fields: dict[str, FieldOverride] = {}
    rules: dict[str, Any] | None = None

    @cached_property
    def wrapper(self) -> Wrapper | None:
        return Wrapper.from_json(self.rules, "The wrapper that corrections taught") if self.rules else None

    def read(self, document: Document) -> Result:
        return self.wrapper.read(document).result() if self.wrapper else Result(document.url)

    def outranks(self, item: PageItem, name: str) -> bool:
        """Tell whether a value that the wrapper reads replaces the extractor's."""
        assert self.wrapper
        override, rules = self.fields[name], self.wrapper.fields[name]
        if not item.value(name):
            return True
        if not override.trusted:
            # After a redesign a spare rule may stray, and must not overrule an extractor that has been repaired.
            reading = self.wrapper.inspect(item.document)[name]
            if any(reading.answers[index] == reading.value for index in watched_rules(rules)):
                return True
        return bool(override.wrong_places) and item.place(name) in override.wrong_places


def with_overrides(
    log: Log, entry: LogEntry, columns: Columns, sample: Callable[[str, frozenset[str]], Sequence[PageItem]]
) -> LogEntry:
    """Add to an entry what its sites learn. `sample` returns a few items of a site, but for those with some keys."""
    touched = next((old for old in log.entries if old.number == entry.undoes), entry).corrections()
    active, known, sample = log.with_entry(entry).active(), log.taught(), cache(sample)
    taught: dict[str, dict[str, Any]] = {}
    for site, name in dict.fromkeys(one.site_field for one in touched):
        old = SiteOverrides.model_validate(taught.get(site) or known.get(site, {}))
        fields = {other: override for other, override in old.fields.items() if other != name}
        rules = {other: old.wrapper.fields[other] for other in fields} if old.wrapper else {}
        own = [one for one in active if one.site_field == (site, name)]
        # A field whose values were only ever accepted is left to the extractor.
        if wrong := [one.correction for one in own if one.correction.overrules]:
            others = sample(site, frozenset(one.item.key for one in active))
            wrapper, trusted = _teach_field(name, columns.type_of(name), own, others)
            rules |= wrapper.fields
            places = sorted({one.was_at for one in wrong if one.was})
            rejections = Rejections.of([one.correction for one in own])
            fields[name] = FieldOverride(trusted=trusted, wrong_places=places, rejections=rejections)
        new = SiteOverrides(fields=fields, rules=Wrapper(fields=rules).as_json() if rules else None)
        if new.model_dump() != old.model_dump():
            taught[site] = new.model_dump(mode="json")
    return entry.model_copy(update={"taught": taught})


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
