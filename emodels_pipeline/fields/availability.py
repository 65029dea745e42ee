"""The type `availability`: whether a product can be ordered, by the page's words, buttons, markup and scripts."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np
from lxml.html import HtmlElement

from emodels_pipeline.document.align import fold
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Node
from emodels_pipeline.document.vocabulary import OFFER_PARTS
from emodels_pipeline.fields.boolean import TYPE as TRUTH
from emodels_pipeline.fields.layout import Layout, Line
from emodels_pipeline.fields.product_data import in_markup, in_scripts
from emodels_pipeline.fields.type import FieldType, Role, RoleCandidate
from emodels_pipeline.fields.words import lower, words

IN_STOCK, OUT_OF_STOCK = "InStock", "OutOfStock"

_STATED = {
    OUT_OF_STOCK: re.compile(r"outofstock|soldout|discontinued|unavailable|notavailable|notinstock|^(?:oos|false)$"),
    IN_STOCK: re.compile(
        r"instock|preorder|presale|backorder|limitedavail|instoreonly|onlineonly|madetoorder|available|^true$"
    ),
}
_KEYS = (
    *("inStock", "in_stock", "isInStock", "is_in_stock", "available", "isAvailable", "availableForSale"),
    *("availability", "stockStatus", "stock_status", "stock.inStock", "stock.status", "stock"),
)
_NEGATED_KEYS = ("soldOut", "sold_out", "isSoldOut", "outOfStock", "out_of_stock", "isOutOfStock")
_NEGATIONS = {"true": "false", "1": "false", "false": "true", "0": "true"}
_LABELS = ("value", "alt", "aria-label", "title")
_LONGEST_STATUS = 140
_LONGEST_LABEL = 50
_FARTHEST = 0.2

_PRIOR = {
    "bias": -0.5,
    # Templates often say InStock whatever the stock. OutOfStock may be of one size only, so a live button wins.
    "markup.in_stock": 3.0,
    "markup.out_of_stock": 4.2,
    "script.in_stock": 1.5,
    "script.out_of_stock": 3.0,
    "text.in_stock": 4.6,
    "text.out_of_stock": 4.2,
    "text.named_stock": 0.8,
    # Every page of a shop may have the cart's button, but a caption's value is this product's.
    "caption.in_stock": 2.0,
    "caption.out_of_stock": 5.0,
    "notice.out_of_stock": 1.5,
    "notice.named_stock": 0.8,
    "button.live": 4.3,
    "button.far_or_hidden": 1.5,
    "button.disabled": 0.3,
}


class _Statement(NamedTuple):
    state: str
    source: str
    match: re.Match[str]


def _cue(state: str) -> str:
    return "in_stock" if state == IN_STOCK else "out_of_stock"


def stated_availability(mentions: Iterable[Mention]) -> Mention | None:
    """Read the states of a product's variants in markup or a script. It is in stock if any of them is."""
    states = [
        mention.meaning(state)
        for mention in mentions
        if (state := next((state for state, names in _STATED.items() if names.search(fold(mention.value))), None))
    ]
    return min(states, key=lambda mention: mention.value != IN_STOCK, default=None)


def record_availability(records: Iterable[Node]) -> Mention | None:
    """Read the same from objects in a script, where it may be a flag, the opposite flag, or a count."""
    mentions: list[Mention] = []
    for record in records:
        said = [mention.meaning(_as_flag(mention.value)) for mention in record.texts(*_KEYS)]
        said += [mention.meaning(_NEGATIONS.get(mention.value, "")) for mention in record.texts(*_NEGATED_KEYS)]
        # A shop may sell what it has none of, so the flags come before the count.
        mentions += islice(filter(lambda mention: stated_availability([mention]), said), 1)
    return stated_availability(mentions)


def _as_flag(value: str) -> str:
    return str(bool(value.strip("0"))).lower() if value.isdecimal() else value


@lru_cache(maxsize=4096)
def _statement(sentence: str) -> _Statement | None:
    """Return what a sentence in lower case says of the stock."""
    if match := words("pre_order").search(sentence):
        return _Statement(IN_STOCK, "text", match)
    refusal, notice = words("out_of_stock").search(sentence), words("notify").search(sentence)
    if not refusal and (refusal := words("unavailable").search(sentence)):
        rest = f"{sentence[: refusal.start()]} {sentence[refusal.end() : notice.start() if notice else None]}"
        if re.search(r"\w", words("about_the_product").sub("", rest)):
            return None
    match = refusal or notice or words("in_stock").search(sentence)
    if match is None or sentence.endswith("?"):
        return None
    if match is notice:
        return _Statement(OUT_OF_STOCK, "notice", match)
    if words("not_about_stock").search(sentence, 0, notice.start() if notice else len(sentence)):
        return None
    return _Statement(OUT_OF_STOCK if refusal else IN_STOCK, "text", match)


def shown_availability(text: str) -> str | None:
    said = _statement(lower(text))
    return said and said.state


def _caption_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    for value in layout.captioned("availability"):
        state = _parse(_as_flag(TRUTH.parse(value.value, "", "") or value.value), "", "")
        if state and value.place and layout.closeness(value.place[0]) >= _FARTHEST:
            yield RoleCandidate("caption", value.meaning(state), {_cue(state): 1})


def _text_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    for line in layout.main_lines.values():
        if len(line.text) > _LONGEST_STATUS or (closeness := layout.closeness(line.start)) < _FARTHEST:
            continue
        for sentence in re.finditer(r"[^.!?|]+\??", line.text):
            if (said := _statement(sentence[0].strip())) is None:
                continue
            start = line.start + sentence.start() + sentence[0].index(said.match[0])
            row, trust = layout.row_at(start), min(1, 0.35 + closeness)
            around = layout.around(row, 3)
            is_other = around & {"choice", "<label>"} or _is_a_feature(layout, line, said, around)
            if layout.main_nodes[layout.index_at(start)] and not (is_other or _is_a_spare_badge(layout, row)):
                cues = {_cue(said.state): trust, "named_stock": trust * ("stock" in around)}
                yield RoleCandidate(said.source, Mention(said.state, (start, start + len(said.match[0]))), cues)


def _is_a_feature(layout: Layout, line: Line, said: _Statement, around: set[str]) -> bool:
    """A table of features says "not available" of those that the product lacks."""
    if said.match.re is not words("unavailable") or not around & {"<td>", "<dd>"} or "stock" in around:
        return False
    caption = layout.lower[max(line.start - _LONGEST_STATUS, 0) : line.start].rstrip().rpartition("\n")[2]
    return bool(re.search(r"\w", words("about_the_product").sub("", caption)))


def _is_a_spare_badge(layout: Layout, row: int) -> bool:
    """A template prints all its badges, and a class on the element around them says which one is seen."""
    parent = layout.table.parents[row]
    if not {"badge", "sold_out"} <= layout.around(row, 1) or "sold_out" in layout.around(parent, 3):
        return False
    return sum("badge" in layout.around(other, 1) for other in layout.table.children(parent)[:5]) > 1


def _label_attribute(button: HtmlElement) -> tuple[HtmlElement, str] | None:
    """Return where the label of a button with no text is: in an attribute of its own, or of its picture."""
    places = ((holder, name) for holder in (button, *islice(button.iter("img"), 1)) for name in _LABELS)
    return next(((holder, name) for holder, name in places if holder.get(name)), None)


def _label_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    """What an `<input>` button or a picture says is not in the page's text."""
    table = layout.table
    for row in np.flatnonzero(table.tagged("input", "img") & (layout.row_closeness > 0.5) & ~layout.is_hidden).tolist():
        element = table.elements[row]
        name = "value" if element.get("type") in ("submit", "button") else "alt"
        if len(label := element.get(name, "")) < _LONGEST_LABEL and (said := _statement(lower(label))):
            yield RoleCandidate(said.source, layout.attribute(element, name).meaning(said.state), {_cue(said.state): 1})


@lru_cache(maxsize=1)
def buy_buttons(layout: Layout) -> list[tuple[int, bool]]:
    """Return the controls that put this page's product in the cart, and whether each is in plain view of its title."""
    table, (starts, ends) = layout.table, layout.table.places
    are_controls = table.tagged("button", "a", "input") & ~layout.is_aside & (ends - starts < _LONGEST_LABEL)
    rows = (row for row in np.flatnonzero(are_controls).tolist() if _is_for_buying(layout, row))
    return [(row, not layout.is_hidden[row] and layout.row_closeness[row] >= _FARTHEST) for row in rows]


def _is_for_buying(layout: Layout, row: int) -> bool:
    label = layout.lower[slice(*layout.table.place(row))]
    if not label and (attribute := _label_attribute(layout.table.elements[row])):
        label = lower(attribute[0].get(attribute[1], "").strip())
    if words("buy").search(label) or words("pre_order").match(label):
        return True
    # The class tells in any language, but stays when the label turns to "Sold out" or "Notify me".
    is_named = label and OFFER_PARTS["buy_button"].search(layout.table.names[row])
    return bool(is_named) and shown_availability(label) != OUT_OF_STOCK


def _button_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    for row, is_in_view in buy_buttons(layout):
        button = layout.table.elements[row]
        attribute = None if layout.table.sizes[row] else _label_attribute(button)
        label = layout.attribute(*attribute) if attribute else layout.text_of(button)
        is_disabled = "disabled" in button.attrib or button.get("aria-disabled") == "true"
        if not (is_disabled or "disabled" in layout.around(row, 1)):
            yield RoleCandidate("button", label.meaning(IN_STOCK), {"live" if is_in_view else "far_or_hidden": 1})
        elif is_in_view:
            yield RoleCandidate("button", label.meaning(OUT_OF_STOCK), {"disabled": 1})


def _candidates(layout: Layout) -> Iterator[RoleCandidate]:
    tagged = layout.markup.meta("product:availability", "og:availability")
    marked = stated_availability([*in_markup(layout).offer_texts("availability")] or tagged)
    stated = {"markup": marked, "script": None if marked else record_availability(in_scripts(layout).offers)}
    said = [RoleCandidate(source, state, {_cue(state.value): 1}) for source, state in stated.items() if state]
    said += [*_caption_candidates(layout), *_text_candidates(layout), *_label_candidates(layout)]
    yield from said
    # A button is also disabled until a size is chosen, so it only bears out another source.
    states = {IN_STOCK, *(candidate.mention.value for candidate in said)}
    yield from (candidate for candidate in _button_candidates(layout) if candidate.mention.value in states)


def _parse(text: str, url: str, locale: str) -> str | None:
    if " " not in text and (stated := stated_availability([Mention(text.rpartition("/")[2])])):
        return str(stated.value)
    if len(text) > _LONGEST_STATUS:
        return None
    return shown_availability(text) or (IN_STOCK if words("buy").fullmatch(lower(text)) else None)


AVAILABILITY = Role(
    "availability",
    r"(?:product |is )?(?:availability|available|(?:in|out of) ?stock|sold out|stock(?: status| state)?)",
    _candidates,
    _PRIOR,
    other_kinds=("boolean", "choice", "category"),
    is_whole_type=True,
)
TYPE = FieldType("availability", _parse, roles=(AVAILABILITY,))
