"""Whether a product can be ordered, by the page's words, its buttons and its markup."""

import re
from collections.abc import Iterator

from lxml.html import HtmlElement

from emodels_pipeline.document.align import fold
from emodels_pipeline.page_types.findings import Claim, Found, weigh
from emodels_pipeline.page_types.markup import Thing
from emodels_pipeline.page_types.survey import Survey, hints
from emodels_pipeline.page_types.words import lower, words

IN_STOCK, OUT_OF_STOCK = "InStock", "OutOfStock"

_STATED = {
    OUT_OF_STOCK: re.compile(r"outofstock|soldout|discontinued|unavailable|notavailable|^oos$"),
    IN_STOCK: re.compile(
        r"instock|preorder|presale|backorder|limitedavail|instoreonly|onlineonly|madetoorder|available"
    ),
}
_BUY_HINT = re.compile(r"\badd ?(?:to)? ?(?:cart|basket|bag|product)\b|\bbuy (?:now|button|btn)\b")
_STOCK_HINT = re.compile(r"stock|availab|inventory")
_CHOICE_HINT = re.compile(
    r"\b(?:swatch\w*|sizes|variants|(?:size|variant) (?:item|option|list|selector|picker)|reviews?|faq)\b"
)
_LONGEST_STATUS = 140
_FARTHEST = 0.2


def buy_buttons(survey: Survey) -> list[tuple[HtmlElement, Found]]:
    """Return the controls that put this page's product in the cart, with their labels."""
    buttons = []
    for element in survey.document.tree.iter("button", "a", "input"):
        start, end = survey.slice_of(element)
        label = element.get("value", "") if element.tag == "input" else survey.document.text[start:end]
        if len(label) >= 50 or not survey.is_main(element) or survey.closeness(start) < _FARTHEST:
            continue
        if _is_for_buying(element, lower(label)):
            buttons.append((element, survey.attribute(element, "value") if start == end else survey.shown(start, end)))
    return buttons


def _is_for_buying(button: HtmlElement, label: str) -> bool:
    if words("buy").search(label) or words("pre_order").match(label):
        return True
    # The class tells in any language, but stays when the label turns to "Sold out" or "Notify me".
    said = _reading(label)
    return bool(label and _BUY_HINT.search(hints(button))) and (said is None or said[0] == IN_STOCK)


def _markup_claims(survey: Survey, offers: list[Thing]) -> Iterator[Claim]:
    stated = [found for offer in offers for found in offer.texts("availability")]
    states = [
        found.meaning(state)
        for found in stated or survey.markup.meta("product:availability", "og:availability")
        if (state := next((state for state, names in _STATED.items() if names.search(fold(found.value))), None))
    ]
    # A product is in stock if any of its variants is.
    if best := min(states, key=lambda found: found.value != IN_STOCK, default=None):
        # Templates often say InStock whatever the stock. OutOfStock may be of one size only, so a live button wins.
        yield Claim("markup", 2.0 if best.value == IN_STOCK else 4.2, best)


def _text_claims(survey: Survey) -> Iterator[Claim]:
    for line in survey.lines:
        if len(line.text) > _LONGEST_STATUS or (closeness := survey.closeness(line.start)) < _FARTHEST:
            continue
        for sentence in re.finditer(r"[^.!?|]+\??", line.text):
            if (said := _reading(sentence[0].strip())) is None:
                continue
            state, weight, match = said
            start = line.start + sentence.start() + sentence[0].index(match[0])
            element = survey.element_at(start)
            around = list(survey.surroundings(element, 3))
            names = " ".join(map(hints, around))
            if survey.is_main(element) and not _CHOICE_HINT.search(names) and all(e.tag != "label" for e in around):
                weight = (weight + 0.8 * bool(_STOCK_HINT.search(names))) * min(1, 0.35 + closeness)
                yield Claim(
                    "notice" if match.re is words("notify") else "text",
                    weight,
                    Found(state, (start, start + len(match[0]))),
                )


def _input_claims(survey: Survey) -> Iterator[Claim]:
    """An `<input>` button's label is not in the page's text."""
    for button in survey.document.tree.xpath("//input[@type='submit' or @type='button']"):
        if survey.is_main(button) and (said := _reading(lower(button.get("value", "")))):
            yield Claim("text", said[1], survey.attribute(button, "value").meaning(said[0]))


def _reading(sentence: str) -> tuple[str, float, re.Match[str]] | None:
    """Return what a sentence says of the stock, how firmly, and in which words."""
    if match := words("pre_order").search(sentence):
        return IN_STOCK, 4.0, match
    refusal, notice = words("out_of_stock").search(sentence), words("notify").search(sentence)
    if not refusal and (refusal := words("unavailable").search(sentence)):
        rest = f"{sentence[: refusal.start()]} {sentence[refusal.end() : notice.start() if notice else None]}"
        if re.search(r"\w", words("about_the_product").sub("", rest)):
            return None
    match = refusal or notice or words("in_stock").search(sentence)
    if match is None or sentence.endswith("?"):
        return None
    if match is notice:
        return OUT_OF_STOCK, 1.5, match
    if words("not_about_stock").search(sentence, 0, notice.start() if notice else len(sentence)):
        return None
    return (OUT_OF_STOCK, 4.2, match) if refusal else (IN_STOCK, 4.0, match)


def _is_disabled(button: HtmlElement) -> bool:
    return button.get("disabled") is not None or button.get("aria-disabled") == "true" or "disabled" in hints(button)


def read_availability(
    survey: Survey, offers: list[Thing], buttons: list[tuple[HtmlElement, Found]], price: Found | None
) -> Found | None:
    claims = [*_markup_claims(survey, offers), *_text_claims(survey), *_input_claims(survey)]
    for button, label in buttons:
        # A button is also disabled until a size is chosen.
        state, weight = (OUT_OF_STOCK, 0.7) if _is_disabled(button) else (IN_STOCK, 3.5)
        claims.append(Claim("button", weight, label.meaning(state)))
    # What a page presents and does not call unavailable is on offer.
    if presented := price or survey.title:
        claims.append(Claim("offer", 1.0, presented.meaning(IN_STOCK)))
    return weigh(claims, doubt=0.0)
