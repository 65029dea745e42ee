"""The values that follow a caption such as `Brand:`, on its line or the next."""

import re
from collections.abc import Iterator
from itertools import pairwise

from emodels_pipeline.document.mention import Mention
from emodels_pipeline.fields.layout import Layout, Line, once_per_page
from emodels_pipeline.fields.words import lower, words

_OPENING_CAPTION = re.compile(r"[^\W\d][^:]{1,30}:(?!\S)")
_AFTER_CAPTION = re.compile(r" ?([:：]) ?|$")
_LONGEST_CAPTION = 30


def phrases_of(layout: Layout, line: Line) -> list[Line]:
    """Cut a line that has several captions before each."""
    if line.text.count(":") < 2:
        return [line]
    nodes = layout.document.nodes[layout.index_at(line.start) + 1 : layout.index_at(line.end - 1) + 1]
    cuts = {node.offset for node in nodes if _OPENING_CAPTION.match(node.text)}
    cuts |= {line.start + bar.end() for bar in re.finditer(" [|•·] ", line.text)}
    starts = sorted({line.start, *cuts})
    texts = (layout.lower[start:end].rstrip(" |•·") for start, end in pairwise([*starts, line.end]))
    return [Line(start, start + len(text), text) for start, text in zip(starts, texts, strict=True)]


@once_per_page
def _possible_captions(layout: Layout) -> list[tuple[Line, Line | None]]:
    """Return the main lines' phrases that have a colon or are short enough to stand alone, each with the next."""
    phrases = [phrase for line in layout.lines_in(layout.is_main) for phrase in phrases_of(layout, line)]
    pairs = zip(phrases, [*phrases[1:], None], strict=False)
    return [(one, after) for one, after in pairs if len(one.text) <= _LONGEST_CAPTION or re.search("[:：]", one.text)]


def captioned(layout: Layout, caption: str, closeness: float = 0, with_pictures: bool = False) -> Iterator[Mention]:
    """Yield what follows one of the `words` at the start of a phrase: after a colon, or on the next line.

    `with_pictures`, it may be the `alt` of the caption's one picture, such as a logo.
    """
    opens = words(caption).match
    for line, following in _possible_captions(layout):
        rest = (match := opens(line.text)) and _AFTER_CAPTION.match(line.text, match.end())
        if not rest or layout.closeness(line.start) < closeness:
            continue
        if rest.end() < len(line.text):
            yield layout.shown(line.start + rest.end(), line.end)
        elif with_pictures and rest[1] and len(pictures := _pictures_after(layout, line)) == 1:
            yield pictures[0]
        elif following and following.start == line.end + 1 and _is_value(layout, line, following, bool(rest[1])):
            yield layout.shown(following.start, following.end)


def _pictures_after(layout: Layout, caption: Line) -> list[Mention]:
    table = layout.table
    holders = [row for row in layout.rows_around(layout.row_at(caption.start), 5) if table.place(row) == caption[:2]]
    pictures = table.elements[holders[-1]].iter("img") if holders else ()
    names = (layout.attribute(one, "alt") for one in pictures if layout.slice_of(one)[0] >= caption.end)
    return [name for name in names if len(name.value) > 1]


def _is_value(layout: Layout, caption: Line, line: Line, has_colon: bool) -> bool:
    """A caption that ends its block has no value: the next line belongs to something else."""
    row = layout.row_at(caption.start)
    places = map(layout.table.place, layout.rows_around(row, 9))
    holder = next((place for place in places if place != (caption.start, caption.end)), None)
    in_table = layout.around(row, 3) & {"<dt>", "<th>", "<td>"}
    is_caption = line.text.endswith(":") or "<th>" in in_table & layout.around(layout.row_at(line.start), 3)
    # A table that is built of `<div>`s has an element that holds these two lines and no more.
    is_row = bool(in_table) or holder == (caption.start, line.end)
    return (has_colon or is_row) and not is_caption and not (holder and holder[1] <= line.start)


def is_prompt(text: Mention) -> bool:
    """Tell whether a shown text stands in a value's place until a choice is made. "12 Chart Lane" does not."""
    return bool(text.place and words("prompt").search(lower(text.value)) and not text.value[0].isdigit())
