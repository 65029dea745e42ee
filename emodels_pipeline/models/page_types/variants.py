"""A product's variants, as its markup, its scripts, or drop-downs and radio buttons with prices have them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple, TypeAlias

from lxml.html import HtmlElement

from emodels_pipeline.document.align import Slice, fold
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Node
from emodels_pipeline.fields.availability import OUT_OF_STOCK, record_availability, shown_availability
from emodels_pipeline.fields.captions import is_prompt
from emodels_pipeline.fields.gtin import GTIN_KEYS, parse_gtin
from emodels_pipeline.fields.layout import Layout
from emodels_pipeline.fields.money import amounts_in
from emodels_pipeline.fields.price import offer_prices, script_prices
from emodels_pipeline.fields.product_data import in_markup, script_variants
from emodels_pipeline.fields.words import lower, words
from emodels_pipeline.models.page_types.item import first

Variant: TypeAlias = dict[str, Mention]
_SIGN_BEFORE = re.compile(r"(?:(?P<plus>\+|\(add:?)|[(\[] ?[-−–]|\((?:subtract|less):?) ?$| [-−]$")
_MARKS = " :*+-−–—|,"
_NAME_PART = re.compile(r".+?(?:[)\]]|(?=[(\[,]| [-–—] |$))")
_LONGEST_CAPTION, _LONGEST_LABEL = 40, 200
_FARTHEST, _FARTHEST_BEFORE = 0.2, 0.7


def variants(layout: Layout, price: Mention | None) -> list[Variant]:
    """Return two or more variants, or none. Their keys are columns of the product's table."""
    markup = in_markup(layout)
    offers = markup.all_offers if len(markup.all_offers) > 1 and not markup.variants else ()
    sources = [
        [_stated(layout, node, next(node.parts("offers"), node)) for node in markup.variants],
        [] if markup.variants else _scripted(layout, price),
        list(_listed(layout, price)) if price else [],
        [_stated(layout, next(offer.parts("itemOffered"), offer), offer) for offer in offers],
    ]
    # One source may have a variant's name, and another its stock.
    by_sku = {variant["sku"].value: variant for source in sources for variant in source if "sku" in variant}
    for source in sources:
        joined = [by_sku[variant["sku"].value] | variant if "sku" in variant else variant for variant in source]
        if len(named := _named_apart(joined)) > 1 and any("price" in variant for variant in named):
            return named
    return []


def _scripted(layout: Layout, price: Mention | None) -> list[Variant]:
    """Scripts may count in cents without saying so. The price that the page shows tells."""
    found = [_stated(layout, node, None) for node in script_variants(layout)]
    amounts = {Decimal(variant["price"].value) for variant in found if "price" in variant}
    if price and Decimal(price.value) not in amounts and 100 * Decimal(price.value) in amounts:
        for variant in found:
            for key in variant.keys() & {"price", "regularPrice"}:
                variant[key] = variant[key].meaning(f"{Decimal(variant[key].value) / 100:.2f}")
    return found


def _stated(layout: Layout, product: Node, offer: Node | None) -> Variant:
    """Read a variant in the markup, with its offer, or in a script."""
    prices = offer_prices(offer, layout.document) if offer else script_prices(product)
    offer, price = offer or product, first(prices.current)
    codes = product.texts(*GTIN_KEYS, "barcode")
    return _filled(
        name=first(product.texts("public_title", "name", "title"), map(_joined, product.parts("attributes"))),
        price=price,
        currency=first(offer.texts("priceCurrency", "priceSpecification.priceCurrency", "price.currencyCode")),
        regularPrice=price and first(old for old in prices.former if Decimal(old.value) > Decimal(price.value)),
        availability=record_availability([offer]),
        **{name: first(product.texts(name), offer.texts(name)) for name in ("sku", "mpn", "color", "size")},
        gtin=first(code.meaning(parse_gtin(code.value)) for code in codes),
        url=first(map(layout.absolute, (*product.texts("url"), *offer.texts("url")))),
        mainImage=first(map(layout.absolute, product.texts("image", "image.url", "featured_image.src"))),
    )


def _filled(**parts: Mention | None) -> Variant:
    return {name: mention for name, mention in parts.items() if mention and mention.value}


def _joined(table: Node) -> Mention:
    """Return `blue / M` for an object such as `{"color": "blue", "size": "M"}`."""
    text = " / ".join(filter(None, (part.text for _, part in table.own_properties())))
    return Mention(text, path=table.path, text=text)


def _named_apart(found: list[Variant]) -> list[Variant]:
    """Name the variants by the first of their parts that tell them apart. Sellers' offers have no such parts."""
    for keys in (("name",), ("name", "color", "size"), ("name", "sku")):
        parts = [[variant[key] for key in keys if key in variant] for variant in found]
        names = [own[0].meaning(" / ".join(part.value for part in own)) for own in parts if own]
        if len({name.value for name in names}) == len(found):
            return [variant | {"name": name} for name, variant in zip(names, found, strict=True)]
    return list({variant["name"].value: variant for variant in reversed(found) if "name" in variant}.values())[::-1]


class _Choice(NamedTuple):
    """One option. Its `sign` is 1 or -1 if its amount is written as a difference."""

    name: Mention
    availability: Mention | None
    amount: Mention | None = None
    sign: int = 0


def _listed(layout: Layout, price: Mention) -> Iterator[Variant]:
    """Yield one variant for each option, at what the product costs with that option alone."""
    for options in _option_lists(layout):
        control = next(iter(options.values()))
        start = min(layout.slice_of(next(control.iterancestors("select"), control))[0], *next(iter(options)))
        caption = layout.document.text[max(start - 200, 0) : start].rstrip("\n :*").rpartition("\n")[2]
        caption = caption if len(caption) <= _LONGEST_CAPTION and not re.search(r"\d", caption) else ""
        is_near = layout.closeness(start) >= (_FARTHEST if start > layout.centre else _FARTHEST_BEFORE)
        if not is_near or words("not_price_before").search(lower(caption)):
            continue
        choices = [choice for option in options.items() if (choice := _choice(layout, *option))]
        for choice, total in zip(choices, _totals(layout, choices, price), strict=False):
            is_bare = caption and ":" not in choice.name.value
            name = choice.name.meaning(f"{caption}: {choice.name.value}") if is_bare else choice.name
            yield _filled(name=name, price=total, availability=choice.availability)


def _option_lists(layout: Layout) -> Iterator[dict[Slice, HtmlElement]]:
    """Yield each drop-down and each group of radio buttons, as the places of its labels and their controls."""
    table = layout.table
    labels = {label.get("for"): label for label in table.elements_of(table.tagged("label")) if label.get("for")}
    groups: dict[object, dict[Slice, HtmlElement]] = defaultdict(dict)
    for control in table.elements_of(table.tagged("select", "input") & ~layout.is_aside):
        if control.tag == "select" and amounts_in(layout.document, *layout.slice_of(control)):
            groups[control] = {layout.slice_of(one): one for one in control.iter("option") if one.get("value") != ""}
        elif control.get("type") == "radio":
            label = labels.get(control.get("id"), next(control.iterancestors("label"), None))
            start = layout.slice_of(control)[0]
            rest_of_line = start, start + len(layout.lower[start : start + _LONGEST_LABEL].partition("\n")[0])
            groups[control.get("name")][rest_of_line if label is None else layout.slice_of(label)] = control
    return (group for group in groups.values() if len(group) > 1)


def _choice(layout: Layout, place: Slice, control: HtmlElement) -> _Choice | None:
    start, end = place
    text, amounts = layout.shown(start, end), amounts_in(layout.document, start, end)
    if (not amounts and is_prompt(text)) or not 0 < len(fold(text.value)) < _LONGEST_LABEL:
        return None
    states = filter(None, map(shown_availability, _NAME_PART.findall(text.value)))
    stock = text.meaning(OUT_OF_STOCK if "disabled" in control.attrib else next(states, None))
    if not amounts:
        return _Choice(_name(text), stock)
    # In `Gift card $25 (+$20)` and in `Large $30 $25`, the last amount is the one that counts.
    left, right = amounts[-1].place
    written = _SIGN_BEFORE.search(layout.lower, start, left)
    names = (_name(layout.shown(start, written.start() if written else left)), _name(layout.shown(right, end)), text)
    sign = 0 if not written else 1 if written["plus"] else -1
    return _Choice(first(names) or text, stock, Mention(amounts[-1].value, (left, right)), sign)


def _name(text: Mention) -> Mention:
    """Leave out what is said of the stock, so that a variant keeps its name when it sells out."""
    parts = _NAME_PART.findall(text.value)
    name = "".join(part for part in parts if not shown_availability(part))
    return text.meaning(name.lstrip(f"{_MARKS})]").rstrip(f"{_MARKS}(["))


def _totals(layout: Layout, choices: list[_Choice], price: Mention) -> list[Mention]:
    """Return each option's price, or none where the amounts are those of something else, such as a service."""
    base, amounts = Decimal(price.value), [choice.amount for choice in choices if choice.amount]
    values, is_signed = [amount.value for amount in amounts], any(choice.sign for choice in choices)
    if len(amounts) == len(choices) > 1:
        # "From $5" over `+$5` and `+$10` includes the cheapest option already.
        is_lowest = base == min(values) and words("from_price").search(layout.before(layout.start_of(price), 20))
        if is_lowest or (not is_signed and (base in values or base < min(values))):
            return [amount.meaning(f"{amount.value:f}") for amount in amounts]
    if not amounts or not (is_signed or len(amounts) < len(choices)):
        return []
    return [
        choice.amount.meaning(f"{base + (choice.sign or 1) * choice.amount.value:f}") if choice.amount else price
        for choice in choices
    ]
