"""The amounts that a page shows, each with the cues for and against its being the price."""

import re
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from emodels_pipeline.document.mention import Mention
from emodels_pipeline.fields import money
from emodels_pipeline.fields.layout import Layout
from emodels_pipeline.fields.money import Amount
from emodels_pipeline.fields.words import lower, words

_RANGE_START = re.compile(r"\d\W{0,2} ?(?:[-–]|to) ?$")
_ARITHMETIC = re.compile(r"(?:^|\()[−-]$|\+ ?$|\d ?[x×] (?:de )?$")
_RATE_AFTER = re.compile(r"(?:[.,]-)?\.?\*? ?(?:p?/ ?[^\W\d]|(?:per|pro|par|pr\.?|por|za|за) [^\W\d]|[x×] ?\d)")
_RATE_BEFORE = re.compile(r"(?:당|(?<!\w)[월月]|每\w{1,2}) ?$")
_QUANTITY = re.compile(r"[^\d]{0,24}\n[^\d\n]{0,6}(?:[2-9]|\d[\d,.]*\d)(?: ?[-–] ?[\d,.]+)?[^\d\n%]{0,12}\n?")
_MEASURE = rf"(?:/|\b(?:per|pro|je|za|au|le|el|al|por|за) ) ?\d* ?{words('unit').pattern}"
_MEASURE_BEFORE = re.compile(rf"(?:{words('unit').pattern} ?=|{_MEASURE} ?:?) ?$")
_MEASURE_AFTER = re.compile(rf" ?{_MEASURE}")
_CAPTION_TAGS = {"<th>", "<td>", "<dt>", "<label>", "<h4>", "<h5>", "<h6>"}
_MOST_AMOUNTS = 3000
# A former price, or the same one with tax, stands within this many characters.
BESIDE = 120
# An amount of more than this weight may well be the item's price.
PLAUSIBLE = 3
_NEXT_TO = 40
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
    "unit_price": 0.0,
    "whole_beside": -3.0,
    "in_bulk": -3.0,
    "in_title": -2.0,
}


class ShownPrice(NamedTuple):
    amount: Amount
    cues: dict[str, float]

    @property
    def weight(self) -> float:
        return sum(SHOWN_PRIOR[cue] * value for cue, value in self.cues.items())

    @property
    def is_former(self) -> bool:
        is_marked = self.cues["former"] or self.cues.get("reduced_beside")
        return bool(is_marked and not (self.cues["other_amount"] or self.cues.get("nothing_lower")))

    @property
    def is_superseded(self) -> bool:
        return self.is_former or bool(self.cues.get("gross_beside") or self.cues["conditional"])

    @property
    def mention(self) -> Mention:
        return Mention(f"{self.amount.value:f}", self.amount.place)


@lru_cache(maxsize=1)
def shown_prices(layout: Layout) -> list[ShownPrice]:
    """Return the amounts on a page that may be prices, with their cues."""
    judged = (judged_price(layout, amount) for amount in money.amounts(layout.document) if amount.value > 0)
    prices = [_placed(layout, price) for price in islice(filter(None, judged), _MOST_AMOUNTS)]
    prices = [_among(layout, price, prices[max(index - 2, 0) : index + 3]) for index, price in enumerate(prices)]
    # Of two prices that look alike, the one that the reader meets first, starting at the title, is the item's.
    plausible = (price for price in prices if price.weight > PLAUSIBLE and not price.is_superseded)
    met = sorted(plausible, key=lambda price: price.amount.start < layout.centre and not price.cues["captioned_now"])
    for price in met[:1]:
        price.cues["first"] = 1
    return prices


def _placed(layout: Layout, price: ShownPrice) -> ShownPrice:
    start, end = price.amount.place
    row, line_start = layout.row_at(price.amount.start), layout.lower.rfind("\n", 0, start) + 1
    before = layout.lower[max(start - 20, line_start) : start]
    cues = {
        "closeness": layout.closeness(price.amount.start),
        "in_title": layout.lower.startswith(f"{lower(layout.title)}\n", line_start),
        "hidden": bool(layout.is_hidden[row]),
        "aside": bool(layout.is_aside[row]),
        "rate": bool(_RATE_AFTER.match(layout.lower, end) or _RATE_BEFORE.search(before)),
        "unit_price": bool(words("unit_price").search(before)),
    }
    return price._replace(cues=price.cues | cues)


def _among(layout: Layout, price: ShownPrice, neighbours: list[ShownPrice]) -> ShownPrice:
    """A "regular price" is a former one only beside a lower one, and a net price yields only to a gross one."""
    value, is_net = price.amount.value, price.cues["net"]
    beside = [other for other in neighbours if abs(other.amount.start - price.amount.start) < BESIDE]
    ordinary = (other for other in beside if other.cues["net"] == is_net and not other.cues["conditional"])
    cheaper = (other for other in ordinary if other.amount.value < value)
    gross = (other for other in beside if value < other.amount.value <= value * _TAX and not other.cues["net"])
    return price._replace(
        cues=price.cues
        | {
            "nothing_lower": price.is_former and not any(other.weight > price.weight for other in cheaper),
            "reduced_beside": not price.cues["former"] and any(_is_reduction(layout, price, other) for other in beside),
            "gross_beside": is_net and any(not other.cues["struck"] for other in gross),
            "in_bulk": any(_is_bulk_price(layout, other, price) for other in beside),
            "whole_beside": any(_is_rate_of(price, other) for other in beside),
        }
    )


def _is_rate_of(price: ShownPrice, whole: ShownPrice) -> bool:
    """Tell whether an amount is the other's price for a month, a piece or a measure."""
    is_special = any(whole.cues[cue] for cue in ("rate", "unit_price", "other_amount", "former", "hidden", "aside"))
    if is_special or not (whole.amount.currency or whole.cues["named_price"]):
        return False
    return bool(price.cues["unit_price"] or price.cues["rate"]) and whole.amount.value >= 2 * price.amount.value


def _is_bulk_price(layout: Layout, before: ShownPrice, price: ShownPrice) -> bool:
    """Tell whether an amount is lower than the one before it, with a quantity between them, as in `10+ $0.30`."""
    between = layout.lower[before.amount.place[1] : price.amount.place[0]]
    return price.amount.value < before.amount.value and bool(_QUANTITY.fullmatch(between))


def _is_reduction(layout: Layout, price: ShownPrice, lower: ShownPrice) -> bool:
    """Tell whether the next amount is this one reduced: by its caption, or by a percentage that fits the two."""
    start, end = sorted((price.amount.start, lower.amount.start))
    is_plain = not any(lower.cues[cue] for cue in ("other_amount", "conditional", "former", "net", "hidden", "aside"))
    if not (is_plain and lower.amount.value < price.amount.value and end - start < _NEXT_TO):
        return False
    saved = 100 - 100 * lower.amount.value / price.amount.value
    percentages = _PERCENTAGE.findall(layout.lower, max(start - 20, 0), end + 30)
    is_now = lower.cues["captioned_now"] and not price.cues["captioned_now"]
    is_pair = lower.cues["named_current"] and not price.cues["named_current"] and _are_adjacent(layout, price, lower)
    return bool(is_now or is_pair) or any(abs(int(percentage) - saved) < 1 for percentage in percentages)


def _are_adjacent(layout: Layout, one: ShownPrice, other: ShownPrice) -> bool:
    (_, start), (end, _) = sorted((one.amount.place, other.amount.place))
    return layout.lower[start:end] in ("", " ")


def _caption(layout: Layout, start: int) -> str:
    """Return the words just before a place. At the start of a line, they are those of a caption above it."""
    before = layout.lower[max(start - 30, 0) : start]
    if before.endswith("\n"):
        is_caption = before.endswith(":\n") or _CAPTION_TAGS & layout.around(layout.row_at(start - 2), 2)
        if is_caption or _ends_a_box(layout, start):
            before = before[:-1]
    return re.split(r"\d|\n", before)[-1]


def _ends_a_box(layout: Layout, start: int) -> bool:
    """Tell whether an element holds just the line that starts here, and a short one with no number above it."""
    for first, last in map(layout.table.place, layout.rows_around(layout.row_at(start), 3)):
        if first < start:
            return last - first < 60 and bool(re.fullmatch(r"[^\d\n]{3,25}\n[^\n]+", layout.lower[first:last]))
    return False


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
    before = layout.lower[max(start - 40, 0) : start].rpartition("\n")[2]
    after = layout.lower[end : end + 40].partition("\n")[0]
    prose = sum(map(str.isalpha, before + after))
    if not amount.currency and (prose > 8 or "%" in after[:2]):
        return None
    row, caption = layout.row_at(amount.start), _caption(layout, start)
    near, is_captioned = layout.around(row, 2), bool(words("price").search(caption[-12:]))
    if not (amount.currency or is_captioned or "price" in near):
        return None
    own_words = f"{caption.rpartition(' / ')[2]} {_own_words_after(layout, amount, after)[:20]}"
    is_named_former = "former_price" in near and "current_price" not in layout.around(row, 1)
    is_net = "net_price" in near or words("without_tax").search(f"{caption} {after[:14]}")
    cues = {
        "currency" if amount.currency else "no_currency": True,
        "named_price": is_captioned or "price" in layout.around(row, 4),
        "named_current": "current_price" in near,
        "captioned_now": words("now_price").search(caption[-16:]),
        "in_prose": prose > 25 and not (is_captioned and caption.rstrip().endswith(":")),
        "ends_range": _RANGE_START.search(before),
        "other_amount": "other_amount" in near or _is_another_amount(before, caption, after, own_words),
        "conditional": "conditional_price" in near or _is_conditional(own_words),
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


def _is_conditional(own_words: str) -> bool:
    find = words("conditional_price").search
    return bool(find(own_words) and find(words("everyone").sub("", own_words)))
