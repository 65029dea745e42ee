"""What a site's corrections teach: a wrapper for the corrected fields, and where it outranks the extractor."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, partial
from typing import Any, Self

from pydantic import BaseModel

from emodels_pipeline.document import Document, LabelledPage, Span
from emodels_pipeline.extraction.corrections.columns import Columns
from emodels_pipeline.extraction.corrections.items import Item
from emodels_pipeline.metrics import answer_key, compare
from emodels_pipeline.store.corrections import Correction, Entry, Log, Standing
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
            places=sorted(_condemned_places([*blanked, *(one for one in kept if not one.is_change)])),
            fields=sorted({name for one in blanked for name in one.was_also}),
            unsure=not kept and len({_text(one.was) for one in blanked if one.was_unsure}) > 1,
        )

    def has(self, item: Item, name: str) -> bool:
        if not self.values:
            return False
        value = item.value(name)
        if any(item.value(other) == value for other in self.fields) or (self.unsure and item.is_unsure(name)):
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


def with_overrides(
    log: Log, entry: Entry, columns: Columns, sample: Callable[[str, set[str]], Sequence[Item]]
) -> Entry:
    """Add to an entry what its sites learn. `sample` returns a few items of a site, but for those with some keys."""
    touched: dict[str, list[str]] = defaultdict(list)
    for page in next((old.pages for old in log.entries if old.number == entry.undoes), entry.pages):
        touched[page.saved.site] += (correction.field for item in page.items for correction in item.corrections)
    standing, known, taught = log.with_entry(entry).standing(), log.taught(), {}
    for site, names in touched.items():
        own = [one for one in standing if one.page.saved.site == site]
        old = SiteOverrides.model_validate(known.get(site, {}))
        others = cache(partial(sample, site, {one.item.key for one in own}))
        if (new := _reteach(old, dict.fromkeys(names), own, others, columns)).model_dump() != old.model_dump():
            taught[site] = new.model_dump(mode="json")
    return entry.model_copy(update={"taught": taught})


def _reteach(
    old: SiteOverrides,
    names: Iterable[str],
    standing: Sequence[Standing],
    others: Callable[[], Sequence[Item]],
    columns: Columns,
) -> SiteOverrides:
    """Learn some fields again from a site's corrections, and from a few `others` of its items.

    A field whose values were only ever accepted is left to the extractor.
    """
    overrides, rules = dict(old.fields), dict(old.wrapper.fields) if old.wrapper else {}
    for name in names:
        overrides.pop(name, None)
        rules.pop(name, None)
        own = [one for one in standing if one.correction.field == name]
        if any(one.correction.is_change for one in own):
            wrapper, trusted = _teach_field(name, own, others(), columns)
            rules |= wrapper.fields
            overrides[name] = _field_override([one.correction for one in own], trusted)
    return SiteOverrides(fields=overrides, rules=Wrapper(fields=rules).as_json() if rules else None)


def _teach_field(name: str, own: Sequence[Standing], others: Sequence[Item], columns: Columns) -> tuple[Wrapper, bool]:
    """Return the field's wrapper, and whether the extractor's other values still stand.

    A correction may show that the extractor is wrong everywhere, or only on pages like this one, such as those of a
    sale. It is the latter if rules exist that give the person's values, and leave the extractor's on other pages.
    """
    field, corrections = columns.type_of(name), [one.correction for one in own]
    types = {name: field} if field.normalised or field.categories or field.is_list else None
    newest = sorted(own, key=lambda one: one.correction.is_change)[-_MOST_EXAMPLES:]
    examples = [_example(one) for one in newest]
    condemned = _condemned_places(corrections)
    read = [
        LabelledPage(item.document.page, {name: item.value(name)})
        for item in others
        if item.value(name) and item.place(name) not in condemned
    ]
    alone = learn(examples, "dom", types=types, strict=False)
    only_missed = not any(one.was for one in corrections if one.is_change)
    if not (read and any(one.value for one in corrections)):
        return alone, only_missed
    if _agreement(alone, read, or_silence=True) >= _MOSTLY:
        return alone, True
    both = learn([*examples, *read[::2]], "dom", types=types, strict=False)
    if _agreement(both, examples) == 1 and _agreement(both, read) >= _MOSTLY:
        return both, True
    return alone, only_missed


def _example(one: Standing) -> LabelledPage:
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


def _condemned_places(corrections: Sequence[Correction]) -> set[str]:
    """Return the places that gave two different wrong values, and no accepted one. One alone may be an exception."""
    wrong = {(one.was_at, _text(one.was)) for one in corrections if one.was and one.is_change}
    upheld = {one.was_at for one in corrections if one.was and not one.is_change}
    return {place for place, count in Counter(place for place, _ in wrong).items() if count > 1} - upheld


def _field_override(corrections: Sequence[Correction], trusted: bool) -> FieldOverride:
    wrong_places = sorted({one.was_at for one in corrections if one.was and one.is_change})
    return FieldOverride(trusted=trusted, wrong_places=wrong_places, rejections=Rejections.of(corrections))


def _text(value: object) -> str:
    return str(answer_key(value) if isinstance(value, str) else value)
