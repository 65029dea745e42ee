"""Where a page's windows show a label."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from emodels_pipeline.document import Document
from emodels_pipeline.document.align import Slice, ranked
from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.tagging.windows import Window

# A value this short is in many places by chance.
_SHORT = 4
_MOST_MENTIONS = 8


class Mentions(NamedTuple):
    """A label's texts, the places in the page's text that show it, and others that may or may not mean it."""

    texts: Sequence[str] = ()
    certain: Sequence[Slice] = ()
    ambiguous: Sequence[Slice] = ()


def mentions_of(document: Document, texts: Sequence[str], field: Field, known: Sequence[Slice] = ()) -> Mentions:
    """Find a label's texts. If its places are `known`, its other mentions are neither right nor wrong."""
    certain, ambiguous = list(known), list[Slice]()
    for text in texts:
        found = ranked(document, text) or [((0, False), place) for place in _by_type(document, text, field)]
        best = [place for rank, place in found if rank[0] == found[0][0][0]]
        if len(text) < _SHORT or len(found) > _MOST_MENTIONS:
            chosen = best[:_MOST_MENTIONS] if len(text) >= _SHORT or len(best) == 1 else []
        else:
            chosen = [place for _, place in found]
        certain += [] if known else chosen
        ambiguous += (place for _, place in found)
    return Mentions(texts, certain, ambiguous)


def _by_type(document: Document, value: str, field: Field) -> Iterator[Slice]:
    """Find a value that the page spells in another way, as `7 pm` for `19:00`."""
    for match in pattern.finditer(document.text) if (pattern := field.finder()) else ():
        if field.normalise(match[0], document.url, document.locale) == value:
            yield match.span()


def spans_in(window: Window, labels: Mapping[str, Mentions]) -> tuple[dict[str, list[Slice]], dict[str, list[Slice]]]:
    """Return each field's certain and ambiguous spans in a window. A label that is shown nowhere teaches nothing."""
    certain: dict[str, list[Slice]] = {}
    ambiguous: dict[str, list[Slice]] = {}
    for name, label in labels.items():
        if label.texts and not label.certain:
            continue
        if window.markup:
            values = (re.escape(text) for text in label.texts if len(text) >= _SHORT)
            matches = re.finditer(rf"(?<!\w)(?:{'|'.join(values) or '(?!)'})(?![^\WT])", window.text, re.IGNORECASE)
            certain[name], ambiguous[name] = [match.span() for match in matches], []
        else:
            certain[name], ambiguous[name] = (
                [(place[0] - window.offset, place[1] - window.offset) for place in places if window.overlaps(place)]
                for places in (label.certain, label.ambiguous)
            )
    return certain, ambiguous
