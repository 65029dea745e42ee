"""The type `availability`: whether a product can be ordered, by the page's words, buttons, markup and scripts."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from lxml.html import HtmlElement

from emodels_pipeline.document.align import fold
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Node
from emodels_pipeline.document.vocabulary import hints
from emodels_pipeline.fields.boolean import TYPE as TRUTH
from emodels_pipeline.fields.layout import Layout, Line
from emodels_pipeline.fields.product_data import in_markup, in_scripts
from emodels_pipeline.fields.type import Claim, FieldType, Role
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
_BUY_HINT = re.compile(r"\badd ?(?:to)? ?(?:cart|basket|bag|product)\b|\bbuy (?:now|button|btn)\b")
_STOCK_HINT = re.compile(r"stock|availab|inventory")
_SOLD_OUT_HINT = re.compile(r"sold ?out|out ?of ?stock|out stock")
_CHOICE_HINT = re.compile(
    r"\b(?:swatch\w*|sizes|variants|(?:size|variant) (?:item|option|list|selector|picker)|reviews?|faq)\b"
)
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
    witness: str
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


def _caption_claims(layout: Layout) -> Iterator[Claim]:
    for value in layout.captioned("availability"):
        state = _parse(_as_flag(TRUTH.parse(value.value, "", "") or value.value), "", "")
        if state and value.place and layout.closeness(value.place[0]) >= _FARTHEST:
            yield Claim("caption", value.meaning(state), {_cue(state): 1})


def _text_claims(layout: Layout) -> Iterator[Claim]:
    for line in layout.lines:
        if len(line.text) > _LONGEST_STATUS or not layout.is_main(layout.element_at(line.start)):
            continue
        if (closeness := layout.closeness(line.start)) < _FARTHEST:
            continue
        for sentence in re.finditer(r"[^.!?|]+\??", line.text):
            if (said := _statement(sentence[0].strip())) is None:
                continue
            start = line.start + sentence.start() + sentence[0].index(said.match[0])
            element = layout.element_at(start)
            names = layout.hints_around(element, 3)
            is_choice = _CHOICE_HINT.search(names) or any(e.tag == "label" for e in layout.surroundings(element, 3))
            is_other = is_choice or _is_a_feature(layout, line, said, names) or _is_a_spare_badge(layout, element)
            if layout.is_main(element) and not is_other:
                trust = min(1, 0.35 + closeness)
                cues = {_cue(said.state): trust, "named_stock": trust * bool(_STOCK_HINT.search(names))}
                yield Claim(said.witness, Mention(said.state, (start, start + len(said.match[0]))), cues)


def _is_a_feature(layout: Layout, line: Line, said: _Statement, names: str) -> bool:
    """A table of features says "not available" of those that the product lacks."""
    cells = (around.tag in ("td", "dd") for around in layout.surroundings(layout.element_at(line.start), 3))
    if said.match.re is not words("unavailable") or not any(cells) or _STOCK_HINT.search(names):
        return False
    caption = layout.lower[max(line.start - _LONGEST_STATUS, 0) : line.start].rstrip().rpartition("\n")[2]
    return bool(re.search(r"\w", words("about_the_product").sub("", caption)))


def _is_a_spare_badge(layout: Layout, element: HtmlElement) -> bool:
    """A template prints all its badges, and a class on the element around them says which one is seen."""
    parent = element.getparent()
    if parent is None or "badge" not in hints(element) or not _SOLD_OUT_HINT.search(hints(element)):
        return False
    has_others = any("badge" in hints(other) for other in islice(parent, 5) if other is not element)
    return has_others and not _SOLD_OUT_HINT.search(layout.hints_around(parent, 3))


def _input_claims(layout: Layout) -> Iterator[Claim]:
    """An `<input>` button's label is not in the page's text."""
    for button in layout.document.tree.iter("input"):
        is_button = button.get("type") in ("submit", "button") and layout.is_main(button)
        if is_button and (said := _statement(lower(button.get("value", "")))):
            yield Claim(said.witness, layout.attribute(button, "value").meaning(said.state), {_cue(said.state): 1})


@lru_cache(maxsize=1)
def buy_buttons(layout: Layout) -> list[tuple[HtmlElement, bool]]:
    """Return the controls that put this page's product in the cart, and whether each is in plain view of its title."""
    buttons = []
    for element in layout.document.tree.iter("button", "a", "input"):
        if element in layout.aside:
            continue
        start, end = layout.slice_of(element)
        attribute = _label_attribute(element) if start == end else None
        label = lower(attribute[0].get(attribute[1], "").strip()) if attribute else layout.lower[start:end]
        if len(label) < _LONGEST_LABEL and _is_for_buying(element, label):
            buttons.append((element, element not in layout.hidden and layout.closeness(start) >= _FARTHEST))
    return buttons


def _label_attribute(button: HtmlElement) -> tuple[HtmlElement, str] | None:
    """Return where the label of a button with no text is: in an attribute of its own, or of its picture."""
    places = ((holder, name) for holder in (button, *islice(button.iter("img"), 1)) for name in _LABELS)
    return next(((holder, name) for holder, name in places if holder.get(name)), None)


def _is_for_buying(button: HtmlElement, label: str) -> bool:
    if words("buy").search(label) or words("pre_order").match(label):
        return True
    # The class tells in any language, but stays when the label turns to "Sold out" or "Notify me".
    return bool(label and _BUY_HINT.search(hints(button))) and shown_availability(label) != OUT_OF_STOCK


def _button_claims(layout: Layout) -> Iterator[Claim]:
    for button, is_in_view in buy_buttons(layout):
        attribute = None if layout.document.nodes_in(button) else _label_attribute(button)
        label = layout.attribute(*attribute) if attribute else layout.text_of(button)
        if button.get("disabled") is None and button.get("aria-disabled") != "true" and "disabled" not in hints(button):
            yield Claim("button", label.meaning(IN_STOCK), {"live" if is_in_view else "far_or_hidden": 1})
        elif is_in_view:
            yield Claim("button", label.meaning(OUT_OF_STOCK), {"disabled": 1})


def _claims(layout: Layout) -> Iterator[Claim]:
    tagged = layout.markup.meta("product:availability", "og:availability")
    stated = {
        "markup": stated_availability([*in_markup(layout).offer_texts("availability")] or tagged),
        "script": record_availability(in_scripts(layout).offers),
    }
    said = [Claim(witness, state, {_cue(state.value): 1}) for witness, state in stated.items() if state]
    said += [*_caption_claims(layout), *_text_claims(layout), *_input_claims(layout)]
    yield from said
    # A button is also disabled until a size is chosen, so it only bears out another witness.
    states = {IN_STOCK, *(claim.mention.value for claim in said)}
    yield from (claim for claim in _button_claims(layout) if claim.mention.value in states)


def _parse(text: str, url: str, locale: str) -> str | None:
    if " " not in text and (stated := stated_availability([Mention(text.rpartition("/")[2])])):
        return str(stated.value)
    if len(text) > _LONGEST_STATUS:
        return None
    return shown_availability(text) or (IN_STOCK if words("buy").fullmatch(lower(text)) else None)


AVAILABILITY = Role(
    "availability",
    r"(?:product |is )?(?:availability|available|(?:in|out of) ?stock|sold out|stock(?: status| state)?)",
    _claims,
    _PRIOR,
    other_kinds=("boolean", "choice", "category"),
    is_whole_type=True,
)
TYPE = FieldType("availability", _parse, roles=(AVAILABILITY,))
