"""The amounts that a page shows, each with the cues for and against its being the price."""

import re
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

from emodels_pipeline.document.mention import Mention
from emodels_pipeline.fields.layout import Layout, once_per_page
from emodels_pipeline.fields.money import Amount, amounts
from emodels_pipeline.fields.words import lower, words

_RANGE_START = re.compile(r"\d\W{0,2} ?(?:[-–]|to) ?$")
_ARITHMETIC = re.compile(r"(?:^|\()[−-]$|\+ ?$|\d ?[x×] (?:de )?$")
_RATE_AFTER = re.compile(r"(?:[.,]-)?\.?\*? ?(?:p?/ ?[^\W\d]|(?:per|pro|par|pr\.?|por|za|за) [^\W\d]|[x×] ?\d)")
_RATE_BEFORE = re.compile(r"(?:당|(?<!\w)[월月]|每\w{1,2}) ?$")
_QUANTITY = re.compile(r"[^\d]{0,24}\n[^\d\n]{0,6}(?:[2-9]|\d[\d,.]*\d)(?: ?[-–] ?[\d,.]+)?[^\d\n%]{0,12}\n?")
_MEASURE = rf"(?:/|\b(?:per|pro|je|za|au|le|el|al|por|за) ) ?\d* ?{words('unit').pattern}"
_MEASURE_BEFORE = re.compile(rf"(?:{words('unit').pattern} ?=|{_MEASURE} ?:?) ?$")
_MEASURE_AFTER = re.compile(rf" ?{_MEASURE}")
_BOX = re.compile(r"[^\d\n]{3,25}\n[^\n]{1,40}")
_CAPTION_TAGS = {"<th>", "<td>", "<dt>", "<label>", "<h4>", "<h5>", "<h6>"}
_MOST_AMOUNTS, _NEXT_TO = 3000, 40
# A former price, or the same one with tax, stands within this many characters.
BESIDE = 120
# An amount of more than this weight may well be the item's price.
PLAUSIBLE = 3
_PERCENTAGE = re.compile(r"(?<![\d.,])([0-9]{1,2}) ?%")
_TAX = Decimal("1.3")

SHOWN_PRIOR = {
    "closeness": 3.5,
    "currency": 1.0,
    "no_currency": -0.5,
    "named_price": 1.2,
    "named_current": 0.5,
    "captioned_now": 0.5,
    "reduced_beside": -3.0,
    "first": 0.5,
    "in_prose": -1.8,
    "ends_range": -1.0,
    "hidden": -1.5,
    "aside": -3.5,
    "other_amount": -3.0,
    "conditional": -2.0,
    "former": -3.0,
    "nothing_lower": 2.7,
    "struck": -1.0,
    "net": -0.4,
    "gross_beside": -2.0,
    # Some things are sold by the metre or the month, so a rate yields only to a whole price.
    "rate": 0.0,
    "whole_beside": -3.0,
    "in_bulk": -3.0,
    "in_title": -2.0,
}


class ShownPrice(NamedTuple):
    amount: Amount
    cues: dict[str, float]

    def lacks(self, *cues: str) -> bool:
        return not any(map(self.cues.get, cues))

    @property
    def weight(self) -> float:
        return sum(SHOWN_PRIOR[cue] * value for cue, value in self.cues.items())

    @property
    def is_former(self) -> bool:
        return not self.lacks("former", "reduced_beside") and self.lacks("other_amount", "nothing_lower")

    @property
    def is_superseded(self) -> bool:
        return self.is_former or not self.lacks("gross_beside", "conditional")

    @property
    def mention(self) -> Mention:
        return Mention(f"{self.amount.value:f}", self.amount.place)


@once_per_page
def shown_prices(layout: Layout) -> list[ShownPrice]:
    """Return the amounts on a page that may be prices, with their cues."""
    judged = (judged_price(layout, amount) for amount in amounts(layout.document) if amount.value > 0)
    prices = list(islice(filter(None, judged), _MOST_AMOUNTS))
    for price in prices:
        price.cues.update(_cues_of_place(layout, price.amount))
    prices = [_among(layout, price, prices[max(index - 2, 0) : index + 3]) for index, price in enumerate(prices)]
    # Of two prices that look alike, the one that the reader meets first, starting at the title, is the item's.
    plausible = (price for price in prices if price.weight > PLAUSIBLE and not price.is_superseded)
    met = sorted(plausible, key=lambda price: price.amount.start < layout.centre and not price.cues["captioned_now"])
    for price in met[:1]:
        price.cues["first"] = 1
    return prices


def _cues_of_place(layout: Layout, amount: Amount) -> dict[str, float]:
    row, before = layout.row_at(amount.start), layout.before(amount.place[0], 20).rpartition("\n")[2]
    is_rate = _RATE_AFTER.match(layout.lower, amount.place[1]) or _RATE_BEFORE.search(before)
    return {
        "closeness": layout.closeness(amount.start),
        "in_title": layout.lower.startswith(f"{lower(layout.title)}\n", layout.lower.rfind("\n", 0, amount.start) + 1),
        "hidden": bool(layout.is_hidden[row]),
        "aside": bool(layout.is_aside[row]),
        "rate": bool(is_rate or words("unit_price").search(before)),
    }


def _among(layout: Layout, price: ShownPrice, neighbours: list[ShownPrice]) -> ShownPrice:
    """A "regular price" is a former one only beside a lower one, and a net price yields only to a gross one."""
    value, own = price.amount.value, price.cues
    beside = [other for other in neighbours if abs(other.amount.start - price.amount.start) < BESIDE]
    below = [other for other in beside if other.amount.value < value]
    above = [other for other in beside if other.amount.value > value]
    cheaper = (other for other in below if other.cues["net"] == own["net"] and not other.cues["conditional"])
    gross = (other for other in above if other.lacks("net", "struck") and other.amount.value <= value * _TAX)
    whole = (other for other in above if other.lacks("rate", "other_amount", "former", "hidden", "aside"))
    cues = {
        "nothing_lower": price.is_former and not any(other.weight > price.weight for other in cheaper),
        "reduced_beside": not own["former"] and any(_is_reduction(layout, price, other) for other in below),
        "gross_beside": own["net"] and any(gross),
        "whole_beside": own["rate"] and any(other.amount.value >= 2 * value for other in whole),
        # As in `$0.35 10+ $0.30`.
        "in_bulk": any(_QUANTITY.fullmatch(layout.lower, one.amount.place[1], price.amount.place[0]) for one in above),
    }
    return ShownPrice(price.amount, own | cues)


def _is_reduction(layout: Layout, price: ShownPrice, lower: ShownPrice) -> bool:
    """Tell whether the next amount is this one reduced: by its caption, or by a percentage that fits the two."""
    (start, gap_start), (end, _) = sorted((price.amount.place, lower.amount.place))
    if end - start >= _NEXT_TO or not lower.lacks("other_amount", "conditional", "former", "net", "hidden", "aside"):
        return False
    saved = 100 - 100 * lower.amount.value / price.amount.value
    percentages = _PERCENTAGE.findall(layout.lower, max(start - 20, 0), end + 30)
    is_now = lower.cues["captioned_now"] and price.lacks("captioned_now")
    is_pair = lower.cues["named_current"] and price.lacks("named_current") and layout.lower[gap_start:end] in ("", " ")
    return bool(is_now or is_pair) or any(abs(int(percentage) - saved) < 1 for percentage in percentages)


def _caption(layout: Layout, start: int) -> str:
    """Return the words just before a place. At the start of a line, they are those of a caption above it."""
    before = layout.before(start, 30)
    if before.endswith("\n"):
        # An element may hold just this line, and a short one with no number above it.
        places = map(layout.table.place, layout.rows_around(layout.row_at(start), 3))
        is_boxed = any(first < start and _BOX.fullmatch(layout.lower, first, last) for first, last in places)
        if is_boxed or before.endswith(":\n") or _CAPTION_TAGS & layout.around(layout.row_at(start - 2), 2):
            before = before[:-1]
    return re.split(r"\d|\n", before)[-1]


def _own_words_after(layout: Layout, amount: Amount, after: str) -> str:
    """Return the words after an amount, unless they are the caption of the next one."""
    own, *rest = re.split(r"\d+[.,]?\d", after, maxsplit=1)
    if not rest:
        return own
    end = amount.place[1]
    ends = (last for _, last in map(layout.table.place, layout.rows_around(layout.row_at(end - 1), 3)) if last > end)
    held = next(ends, len(layout.lower)) - end
    return own[: held if held <= len(own) else 12]


def judged_price(layout: Layout, amount: Amount) -> ShownPrice | None:
    start, end = amount.place
    before, after = layout.before(start, 40).rpartition("\n")[2], layout.lower[end : end + 40].partition("\n")[0]
    prose = sum(map(str.isalpha, before + after))
    if not amount.currency and (prose > 8 or "%" in after[:2]):
        return None
    row, caption = layout.row_at(amount.start), _caption(layout, start)
    near, is_captioned = layout.around(row, 2), bool(words("price").search(caption[-12:]))
    if not (amount.currency or is_captioned or "price" in near):
        return None
    own_words = f"{caption.rpartition(' / ')[2]} {_own_words_after(layout, amount, after)[:20]}"
    for_whom = words("everyone").sub("", own_words)
    is_named_former = "former_price" in near and "current_price" not in layout.around(row, 1)
    # Words that end in a colon, as in `$12 Ex Tax: $10`, are the next amount's caption.
    suffix = "" if re.match(r"[\w\s.]{1,14}: ?\W{0,3}\d", after) else after[:14]
    is_net = "net_price" in near or words("without_tax").search(f"{caption} {suffix}")
    cues = {
        "currency" if amount.currency else "no_currency": True,
        "named_price": is_captioned or "price" in layout.around(row, 4),
        "named_current": "current_price" in near,
        "captioned_now": words("now_price").search(caption[-16:]),
        "in_prose": prose > 25 and not (is_captioned and caption.rstrip().endswith(":")),
        "ends_range": _RANGE_START.search(before),
        "other_amount": "other_amount" in near or _is_another_amount(before, caption, after, own_words),
        "conditional": "conditional_price" in near or words("conditional_price").search(for_whom),
        "former": layout.is_struck[row] or is_named_former or words("was_price").search(caption),
        "struck": layout.is_struck[row],
        "net": is_net and not words("with_tax").match(after.lstrip(" (（")),
    }
    return ShownPrice(amount, {cue: bool(value) for cue, value in cues.items()})


def _is_another_amount(before: str, caption: str, after: str, own_words: str) -> bool:
    """Tell whether an amount is a saving, a fee, a threshold, an instalment or a price by weight."""
    return bool(
        words("not_price_before").search(caption)
        or words("not_price_after").match(after.lstrip(" +"))
        or words("instalment").search(own_words)
        or _ARITHMETIC.search(before)
        or _MEASURE_BEFORE.search(before)
        or _MEASURE_AFTER.match(after)
    )
