"""What a product page has beside its name, offer and codes: pictures, a description, a rating and specifications."""

import re
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.values import stated_number
from emodels_pipeline.document.vocabulary import OFFER_PARTS
from emodels_pipeline.fields.details import gallery, shown_scores
from emodels_pipeline.fields.layout import PRODUCT, Layout
from emodels_pipeline.fields.money import amounts_in
from emodels_pipeline.models.page_types.body import described, described_in_markup
from emodels_pipeline.models.page_types.item import Answer, Parts, answers, first
from emodels_pipeline.models.page_types.page_fields import pictures
from emodels_pipeline.models.page_types.page_type import shipped_model

_MODEL = shipped_model("product_details")
_LONGEST_CAPTION, _LONGEST_VALUE = 60, 300
_MOST_PROPERTIES = 100
_FEWEST_ROWS, _LONGEST_DIV_ROW = 3, 90
_CAPTION = re.compile(r"(?:[^\s:：]+ ){0,4}[^\s:：]+ ?[:：](?!/|(?<=\d:)\d)")


def details(layout: Layout) -> dict[str, Parts]:
    """They have a model of their own, since no wrapper is taught them."""
    read = answers(_MODEL().read([layout.document], vote=False)[0])
    shown = pictures(layout, layout.subject(PRODUCT), gallery(layout))
    return {
        "mainImage": read.get("productImage"),
        "images": shown["images"],
        **(_description(layout, read["productDescription"]) if "productDescription" in read else {}),
        "aggregateRating": _rating(layout, read.get("productRating"), read.get("reviewCount")),
        "additionalProperty": _properties(layout),
        **{name.lower(): read.get(f"product{name}") for name in ("Color", "Size", "Style")},
    }


def _description(layout: Layout, answer: Answer) -> dict[str, Parts]:
    """Return it with its line breaks, and as HTML."""
    table, mention = layout.table, answer.mention(layout.document)
    if mention.place:
        start, stop = table.nodes_at([mention.place[0], mention.place[1] - 1])
        rows = np.flatnonzero((table.firsts == start) & (table.stops == stop + 1))
        forms = described(layout, table.elements[rows[0]]) if len(rows) else {}
    else:
        forms = described_in_markup(layout, layout.subject(PRODUCT))
    return {"description": answer, **{name: answer.meaning(form.value) for name, form in forms.items()}}


def _rating(layout: Layout, value: Answer | None, count: Answer | None) -> Parts:
    scales = first(layout.subject(PRODUCT).texts("aggregateRating.bestRating"), (b for _, b in shown_scores(layout)))
    best = scales and stated_number(scales.value)
    return {
        "ratingValue": value and value.meaning(float(value.value)),
        "bestRating": scales.meaning(float(best)) if value and scales and best else None,
        "reviewCount": count and count.meaning(int(float(count.value))),
    }


def _properties(layout: Layout) -> list[Parts]:
    listed = layout.subject(PRODUCT).parts("additionalProperty")
    stated = ((first(part.texts("name")), first(part.texts("value"))) for part in listed)
    properties: dict[str, Parts] = {}
    for name, value in (*_shown_pairs(layout), *stated):
        key = name.value.rstrip(" :：").lower() if name else ""
        is_caption = 1 < len(key) <= _LONGEST_CAPTION and key[0].isalpha()
        if name and value and is_caption and len(value.value) <= _LONGEST_VALUE and value.value.strip(" *-–"):
            properties.setdefault(key, {"name": name.meaning(key), "value": value})
    return list(properties.values())[:_MOST_PROPERTIES]


def _shown_pairs(layout: Layout) -> Iterator[tuple[Mention, Mention]]:
    """Yield the rows of two cells, and the phrases `Caption: value` near the title or among specifications."""
    table, (starts, ends) = layout.table, layout.table.places
    is_named = table.within(table.named(OFFER_PARTS["specifications"]) & ~layout.spine)
    is_plain = table.holding(table.tagged("button", "input", "select")) == 0
    may_be_pair = ~layout.is_aside & is_plain & (is_named | (starts >= layout.centre))
    # A table may be built of `<div>`s, which then have two texts each, as their neighbours do.
    is_short = (ends - starts < _LONGEST_DIV_ROW) & (table.holding(table.tagged("a")) == 0)
    has_two = table.tagged("div") & (table.sizes == 2) & is_short
    is_div_row = has_two & (np.bincount(table.parents, has_two, len(table))[table.parents] >= _FEWEST_ROWS)
    for row in np.flatnonzero(may_be_pair & (table.tagged("tr", "dt") | (is_div_row & ~layout.is_hidden))).tolist():
        element = table.elements[row]
        cells = [element, *islice(element.itersiblings("dd"), 1)] if element.tag == "dt" else element.findall("*")
        if len(cells) == 2 and cells[1].tag != "th" and is_plain[table.rows[cells[1]]]:
            yield layout.text_of(cells[0]), layout.text_of(cells[1])
    is_near = (layout.row_closeness > 0.7) & ~layout.is_hidden & ~layout.spine
    is_fact = may_be_pair & (is_near | (is_named & table.within(table.tagged("li"))))
    for line in chain.from_iterable(map(layout.cut, layout.lines_in(is_fact).values())):
        if (colon := _CAPTION.match(line.text)) and not amounts_in(layout.document, line.start, line.end):
            yield layout.shown(line.start, line.start + colon.end()), layout.shown(line.start + colon.end(), line.end)
