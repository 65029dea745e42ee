"""The tagger's spans join the ranker's options, and its marks join their cues."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from emodels_pipeline.document.page import site_of
from emodels_pipeline.document.subject import likeness
from emodels_pipeline.fields.field import Field, name_as_words
from emodels_pipeline.fields.type import Cues
from emodels_pipeline.models.keys import label_key, text_hash
from emodels_pipeline.models.odds import expit, logit
from emodels_pipeline.models.options import Option, Options, apart, likeliest_first
from emodels_pipeline.models.tagging.tagger import Marks, TaggedSpan
from emodels_pipeline.models.tagging.windows import Window
from emodels_pipeline.models.weighing import RANKER, Cued, weighed

# Each sort of field has weights of its own: the cues of a role make the ranker surer.
Sort: TypeAlias = Literal["plain", "role", "list"]
Blends: TypeAlias = Mapping[Sort, Cues]

# The tagger reads this many characters of a page, and twice as many for a list.
_BUDGET = 3000
_MOST_SPANS, _MOST_ELEMENTS = 8, 60
# Log odds count within these bounds.
_LOWEST, _HIGHEST = -6.0, 6.0
_FIGURES = re.compile(r"\d{4}|\d{3}\D{1,2}\d{3}|\d[:.]\d\d|@")
_PROSE_LINE = 150


class PageContext(NamedTuple):
    """What a field needs of a page to spell its values."""

    url: str
    locale: str


def windows_that_matter(windows: Sequence[Window], options: Options, fields: Mapping[str, Field]) -> list[Window]:
    """Prefer the windows near the title, and those with the ranker's options, a field's name, or figures."""
    names = re.compile("|".join(re.escape(word) for name in fields for word in name_as_words(name).split()) or "$^")
    has_list = any(field.is_list for field in fields.values())
    places = [(o.mention.place, o.probability**0.5) for name in fields for o in options[name] if o.mention.place]

    def worth(window: Window) -> float:
        is_prose = not has_list and len(window.text) > _PROSE_LINE * (window.text.count("\n") + 1)
        held = min(sum(weight for place, weight in places if window.overlaps(place)), 1)
        named, figures = len(set(names.findall(window.text.lower()))), len(_FIGURES.findall(window.text))
        return window.closeness + held + 0.25 * min(named, 2) + 0.2 * min(figures, 3) - 0.3 * is_prose

    chosen, left = [], _BUDGET * (1 + has_list)
    for window in sorted(windows, key=worth, reverse=True):
        if left > 0:
            chosen.append(window)
            left -= len(window.text)
    return chosen


def with_marks(
    options: Options, marks: Mapping[str, Sequence[Marks]], fields: Mapping[str, Field], page: PageContext
) -> dict[str, list[Cued]]:
    """Return each field's options and the tagger's other spans, with the cues of both."""
    spans = {name: _spans_by_key(marks[name], fields[name], page) for name in marks}
    best = {name: {key: found[0].odds for key, found in by_key.items()} for name, by_key in spans.items()}
    cued, site = dict[str, list[Cued]](), site_of(page.url).partition(".")[0]
    for name, by_key in spans.items():
        field, none = fields[name], max(1 - sum(option.probability for option in options[name]), 1e-4)
        ranked = {
            _key(option.normalised or option.mention.value, field, page): option for option in options[name][::-1]
        }
        new = {key: _option(key, found) for key, found in by_key.items() if key not in ranked}
        cued[name] = []
        for option in (*options[name], *new.values()):
            key = _key(option.normalised or option.mention.value, field, page)
            odds = float(logit(option.probability)) if field.is_list else math.log(option.probability / none + 1e-9)
            cues = _cues(option, by_key.get(key, ()), marks[name], field) | {RANKER: _bounded(odds)}
            cues["unread_ranker"] = cues["tagger.unread"] * cues[RANKER]
            others = [_bounded(found[key]) for other, found in best.items() if other != name and key in found]
            cues["tagger.rival"] = max(max(others, default=_LOWEST) - max(cues["tagger.span"], -2), 0)
            cues["tagger.behind"] = _bounded(max(best[name].values(), default=_LOWEST)) - cues["tagger.span"]
            # A company or a venue often has a site of its own, where its name is in every page's frame.
            cues["own_site"] = field.kind == "organization" and likeness(option.mention.value, site)
            cued[name].append(Cued(option, cues | {"unranked": key in new}))
    return cued


def blended(cued: Sequence[Cued], weights: Cues, is_list: bool) -> list[Option]:
    if not is_list:
        return weighed(cued, weights)
    elements = likeliest_first([option for one in cued for option in weighed([one], weights)])
    return apart(elements)


def _key(text: str, field: Field, page: PageContext) -> int:
    """Return 0 for a text that is no value of the field."""
    value = field.normalise(text, page.url, page.locale)
    return label_key(value, field) if value else 0


def _spans_by_key(marks: Sequence[Marks], field: Field, page: PageContext) -> dict[int, list[TaggedSpan]]:
    """Group the spans by their values, the likeliest first. Windows overlap, so a place may come twice."""
    pattern = field.finder()
    spans = {s.mention: s for s in sorted((s for window in marks for s in window.spans(pattern)), key=lambda s: s.odds)}
    by_key = defaultdict(list)
    for span in reversed(spans.values()):
        if (span.mention.place or not field.is_list) and (key := _key(span.mention.value, field, page)):
            by_key[key].append(span)
    ranked = sorted(by_key.items(), key=lambda entry: -max(span.odds for span in entry[1]))
    limit = _MOST_ELEMENTS if field.is_list else _MOST_SPANS
    return {key: sorted(found, key=lambda span: -span.odds) for key, found in ranked[:limit]}


def _option(key: int, spans: Sequence[TaggedSpan]) -> Option:
    """What the page shows makes better evidence than its markup."""
    span = next((span for span in spans if span.mention.place), spans[0])
    start = span.mention.place[0] if span.mention.place else -1
    return Option(key, 0, span.mention, ((text_hash(span.position),),), order=(start, 0))


def _cues(option: Option, spans: Sequence[TaggedSpan], marks: Sequence[Marks], field: Field) -> dict[str, float]:
    place = option.mention.place
    own = [odds for window in marks if place and (odds := window.of(place))]
    # Where the type has a pattern, the spans have grown to fit it, and a part of one is no value.
    wholes = [] if field.finder() else [whole for whole, _ in own]
    span = max([*(span.odds for span in spans), *wholes], default=_LOWEST)
    return {
        "tagger.span": _bounded(span),
        "tagger.part": _bounded(max([span, *(part for _, part in own)])),
        "tagger.copies": math.log1p(float(expit([span.odds for span in spans[1:]]).sum())),
        "tagger.unread": not (own or spans),
    }


def _bounded(odds: float) -> float:
    return min(max(odds, _LOWEST), _HIGHEST)
