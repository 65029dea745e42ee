"""The values that a page names: by a caption, a unit, or a key of its markup or scripts."""

import math
import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from emodels_pipeline.document.align import fold
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.scripts import leaf_text, scripts, walk
from emodels_pipeline.document.subject import with_subtypes
from emodels_pipeline.document.values import NUMBER, parse_price, stated_number
from emodels_pipeline.fields.field import name_as_words
from emodels_pipeline.fields.layout import Layout, Line, once_per_page
from emodels_pipeline.fields.product_data import in_markup
from emodels_pipeline.fields.type import Role, RoleCandidate
from emodels_pipeline.fields.words import lower, words

HOME = ("realestatelisting", "residence", "house", "apartment", "accommodation", "apartmentcomplex")
VEHICLE = with_subtypes("Vehicle")

_OPENING_CAPTION = re.compile(r"[^\W\d][^:]{1,30}:(?!\S)")
_AFTER_CAPTION = re.compile(r" ?([:：]) ?|$")
_OF_OTHERS = re.compile(r"(?i)similar|related|recommend|nearby|search|filter|agen[tc]|branch|office|dealer|school|i18n")
_LONGEST_CAPTION, _LONGEST_VALUE = 30, 80
_MOST_MENTIONS, _FARTHEST = 20, 0.1
_PRIOR = {"bias": -0.4, "markup.close": 4, "title.close": 3, "caption.close": 3, "count.close": 2, "script.close": 1.5}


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
    holder = next(
        (place for place in map(layout.table.place, layout.rows_around(row, 9)) if place != caption[:2]), None
    )
    in_table = layout.around(row, 3) & {"<dt>", "<th>", "<td>"}
    is_caption = line.text.endswith(":") or "<th>" in in_table & layout.around(layout.row_at(line.start), 3)
    # A table that is built of `<div>`s has an element that holds these two lines and no more.
    is_row = bool(in_table) or holder == (caption.start, line.end)
    return (has_colon or is_row) and not is_caption and not (holder and holder[1] <= line.start)


def is_prompt(text: Mention) -> bool:
    """Tell whether a shown text stands in a value's place until a choice is made. "12 Chart Lane" does not."""
    return bool(text.place and words("prompt").search(lower(text.value)) and not text.value[0].isdigit())


class Fact(NamedTuple):
    """Where a fact such as a colour or a mileage may stand, and the `pattern` that its text has.

    `routes`, between spaces, lead to it in the markup, and `keys` matches its key in a script, as words. `caption`
    names the `words` that come before it, and `unit` those that follow its number.
    """

    routes: str
    keys: str = ""
    caption: str = ""
    unit: str = ""
    pattern: str = r"\S.*"

    def role(self, name: str, names: str) -> Role:
        return Role(name, names, self._candidates, _PRIOR, parse_price if self.unit else fold)

    def find(self, layout: Layout) -> Mention | None:
        return self.role("", "").best(layout)

    def _candidates(self, layout: Layout) -> Iterator[RoleCandidate]:
        subjects = (*layout.markup.objects(*HOME), *in_markup(layout).products, *layout.markup.objects(*VEHICLE))
        stated = [mention for subject in subjects for mention in subject.texts(*self.routes.split())]
        keyed = reversed(_first_of_each_key(layout).items()) if self.keys else ()
        sources = {
            "markup": (stated or layout.markup.meta(f"product:{self.caption}"))[:1],
            "caption": captioned(layout, self.caption, _FARTHEST) if self.caption else (),
            "script": (mention for key, mention in keyed if re.fullmatch(self.keys, key)),
        }
        if self.unit:
            count = re.compile(rf"(?<![\w.,/+-]){NUMBER.pattern}[\s-]?{words(self.unit).pattern}(?!:)")
            sources["title"] = _in_titles(layout, count)
            sources["count"] = layout.search(count, _FARTHEST)
        for source, mentions in sources.items():
            for mention in islice(filter(self._fits, mentions), _MOST_MENTIONS):
                yield RoleCandidate(source, mention, {"close": layout.closeness(layout.start_of(mention))})

    def _fits(self, mention: Mention) -> bool:
        text = mention.value
        return len(text) <= _LONGEST_VALUE and bool(re.fullmatch(self.pattern, text)) and not is_prompt(mention)


def _in_titles(layout: Layout, count: re.Pattern[str]) -> Iterator[Mention]:
    for title in filter(None, (layout.heading, *layout.page_titles)):
        if match := count.search(lower(title.value)):
            yield title.meaning(title.value[match.start() : match.end()])


@once_per_page
def _first_of_each_key(layout: Layout) -> dict[str, Mention]:
    """Return the first value under each key in the page's scripts, outside the parts that are about other things."""
    found: dict[str, Mention] = {}
    for script, steps, tree in walk(layout.document.derived(scripts)):
        if steps and isinstance(tree, str) and (key := name_as_words(str(steps[-1]))) not in found:
            path = script.path(steps)
            if not _OF_OTHERS.search(path) and (text := leaf_text(tree[: 2 * _LONGEST_VALUE])):
                found[key] = Mention(text, path=path, text=text)
    return found


def number_in(mention: Mention) -> float | None:
    number = parse_price(mention.value) if mention.place else stated_number(mention.value)
    return float(number) if number is not None and 0 <= number < 10**9 else None


def whole_number(mention: Mention | None) -> Mention | None:
    return mention.meaning(math.ceil(number)) if mention and (number := number_in(mention)) is not None else None
