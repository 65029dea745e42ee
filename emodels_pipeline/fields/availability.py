"""The type `availability`: whether a product can be ordered, by the page's words, buttons, markup and scripts."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from emodels_pipeline.document.align import fold
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Node
from emodels_pipeline.document.vocabulary import OFFER_PARTS
from emodels_pipeline.fields.captions import captioned
from emodels_pipeline.fields.layout import Layout, Line, once_per_page
from emodels_pipeline.fields.plain import BOOLEAN
from emodels_pipeline.fields.product_data import in_markup, in_scripts, script_variants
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
_CUES = {IN_STOCK: "in_stock", OUT_OF_STOCK: "out_of_stock"}
_NEGATIONS = {"true": "false", "1": "false", "false": "true", "0": "true"}
_LABELS = ("value", "alt", "aria-label", "title")
_BUTTON_TYPES = ("submit", "button", "image")
_LONGEST_STATUS, _LONGEST_LABEL = 140, 50
_FARTHEST = 0.2

_PRIOR = {
    "bias": -0.5,
    # Templates often say InStock whatever the stock. OutOfStock may be of one size only, so a live button wins.
    "markup.in_stock": 3.0,
    "markup.out_of_stock": 4.2,
    "script.in_stock": 1.5,
    # A script's flag covers every size, and the script may be what disables the button.
    "script.out_of_stock": 4.5,
    "text.in_stock": 4.6,
    "text.out_of_stock": 4.2,
    "text.named_stock": 0.8,
    # Every page of a shop may have the cart's button, but a caption's value is this product's.
    "caption.in_stock": 2.0,
    "caption.out_of_stock": 5.0,
    "notice.out_of_stock": 1.5,
    "notice.named_stock": 0.8,
    "button.live": 4.3,
    "button.far": 1.5,
    "button.disabled": 1.0,
}


class _Statement(NamedTuple):
    state: str
    source: str
    match: re.Match[str]


def _stated(value: str) -> str | None:
    """Read a term of the markup, or a script's flag or count."""
    term = str(bool(value.strip("0"))).lower() if value.isdecimal() else fold(value)
    return next((state for state, names in _STATED.items() if names.search(term)), None)


def _of_any_variant(mentions: Iterable[Mention]) -> Mention | None:
    """A product is in stock if any of its variants is."""
    states = (mention.meaning(state) for mention in mentions if (state := _stated(mention.value)))
    return min(states, key=lambda mention: mention.value != IN_STOCK, default=None)


def record_availability(records: Iterable[Node]) -> Mention | None:
    """Read the variants in a script, whose state may be a flag, the opposite flag, or a count."""
    mentions: list[Mention] = []
    for record in records:
        negated = (flag.meaning(_NEGATIONS.get(flag.value, "")) for flag in record.texts(*_NEGATED_KEYS))
        # A shop may sell what it has none of, so the flags come before the count.
        mentions += [said for said in (*record.texts(*_KEYS), *negated) if _stated(said.value)][:1]
    return _of_any_variant(mentions)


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


def _text_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    for line in layout.lines_in(layout.is_main, _FARTHEST, _LONGEST_STATUS):
        for sentence in re.finditer(r"[^.!?|]+\??", line.text):
            if (said := _statement(sentence[0].strip())) is None:
                continue
            start = line.start + sentence.start() + sentence[0].index(said.match[0])
            row, trust = layout.row_at(start), min(1, 0.35 + layout.closeness(line.start))
            around = layout.around(row, 3)
            is_other = around & {"choice", "<label>"} or _is_a_feature(layout, line, said, around)
            if layout.is_main[row] and not (is_other or _is_a_spare_badge(layout, row)):
                cues = {_CUES[said.state]: trust, "named_stock": trust * ("stock" in around)}
                yield RoleCandidate(said.source, Mention(said.state, (start, start + len(said.match[0]))), cues)


def _is_a_feature(layout: Layout, line: Line, said: _Statement, around: set[str]) -> bool:
    """A table of features says "not available" of those that the product lacks."""
    if said.match.re is not words("unavailable") or not around & {"<td>", "<dd>"} or "stock" in around:
        return False
    caption = layout.before(line.start, _LONGEST_STATUS).rstrip().rpartition("\n")[2]
    return bool(re.search(r"[^\W\d]", words("about_the_product").sub("", caption)))


def _is_a_spare_badge(layout: Layout, row: int) -> bool:
    """A template prints all its badges, and a class on the element around them says which one is seen."""
    parent = layout.table.parents[row]
    if not {"badge", "sold_out"} <= layout.around(row, 1) or "sold_out" in layout.around(parent, 3):
        return False
    return sum("badge" in layout.around(other, 1) for other in layout.table.children(parent)[:5]) > 1


def _label(layout: Layout, row: int) -> Mention:
    """Return a control's text. One with none has its label in an attribute, or in one of its picture's."""
    control = layout.table.elements[row]
    holders = () if layout.table.sizes[row] else (control, *islice(control.iter("img"), 1))
    named = (layout.attribute(holder, name) for holder in holders for name in _LABELS if holder.get(name))
    return next(named, None) or layout.text_of(control)


def _controls(layout: Layout, tags: tuple[str, ...], closeness: float) -> Iterator[tuple[int, Mention]]:
    """Yield the controls that are in view and have a short label. An `<input>` that is no button has none."""
    table, (starts, ends) = layout.table, layout.table.places
    is_in_view = layout.is_main & (layout.row_closeness >= closeness) & (ends - starts < _LONGEST_LABEL)
    for row in np.flatnonzero(table.tagged(*tags) & is_in_view).tolist():
        is_control = table.tags[row] != "input" or table.elements[row].get("type", "").lower() in _BUTTON_TYPES
        if is_control and (label := _label(layout, row)).value:
            yield row, label


@once_per_page
def buy_buttons(layout: Layout, closeness: float = _FARTHEST) -> dict[int, Mention]:
    """Return the controls that put this page's product in the cart, with their labels."""
    controls = _controls(layout, ("button", "a", "input"), closeness)
    return {row: label for row, label in controls if _is_for_buying(lower(label.value), layout.table.names[row])}


def _is_for_buying(label: str, names: str) -> bool:
    # The class tells in any language, but stays when the label turns to "Sold out" or "Notify me".
    is_named = OFFER_PARTS["buy_button"].search(names) and shown_availability(label) != OUT_OF_STOCK
    return bool(is_named or words("buy").search(label) or words("pre_order").match(label))


def _label_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    """What a picture or a button with no text says is in an attribute."""
    for _, label in _controls(layout, ("button", "input", "img"), 0.5):
        if not label.place and len(label.value) < _LONGEST_LABEL and (said := _statement(lower(label.value))):
            yield RoleCandidate(said.source, label.meaning(said.state), {_CUES[said.state]: 1})


def _caption_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    for value in captioned(layout, "availability", _FARTHEST):
        flag = BOOLEAN.parse(value.value, "", "") or value.value
        if state := _stated(flag) if flag.isdecimal() else _parse(flag, "", ""):
            yield RoleCandidate("caption", value.meaning(state), {_CUES[state]: 1})


def _button_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    near = buy_buttons(layout)
    for row, label in (near or buy_buttons(layout, 0)).items():
        button = layout.table.elements[row]
        is_disabled = "disabled" in button.attrib or button.get("aria-disabled") == "true"
        if not (is_disabled or "disabled" in layout.around(row, 1)):
            yield RoleCandidate("button", label.meaning(IN_STOCK), {"live" if near else "far": 1})
        elif near:
            yield RoleCandidate("button", label.meaning(OUT_OF_STOCK), {"disabled": 1})


def _candidates(layout: Layout) -> Iterator[RoleCandidate]:
    said = [*_caption_candidates(layout), *_text_candidates(layout), *_label_candidates(layout)]
    tagged = layout.markup.meta("product:availability", "og:availability")
    if marked := _of_any_variant([*in_markup(layout).offer_texts("availability")] or tagged):
        said.insert(0, RoleCandidate("markup", marked, {_CUES[marked.value]: 1}))
    buttons = list(_button_candidates(layout))
    # Scripts are slow to read, so they are left alone where the page bears its markup out.
    is_settled = marked and {shown.mention.value for shown in (*said[1:], *buttons)} == {marked.value}
    if not is_settled and (state := record_availability(in_scripts(layout).offers or script_variants(layout))):
        said.append(RoleCandidate("script", state, {_CUES[state.value]: 1}))
    # A button is also disabled until a size is chosen, so it only bears out another source.
    states = {IN_STOCK, *(candidate.mention.value for candidate in said)}
    yield from said
    yield from (button for button in buttons if button.mention.value in states)


def _parse(text: str, url: str, locale: str) -> str | None:
    if " " not in text and not (term := text.rpartition("/")[2]).isdecimal() and (stated := _stated(term)):
        return stated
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
