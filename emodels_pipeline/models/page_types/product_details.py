"""What a product page has beside its name, offer and codes: pictures, a description, a rating and specifications."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.values import stated_number
from emodels_pipeline.fields.details import gallery, shown_scores
from emodels_pipeline.fields.layout import PRODUCT, Layout
from emodels_pipeline.models.page_types.body import described, described_in_markup
from emodels_pipeline.models.page_types.item import Answer, Parts, answers, first
from emodels_pipeline.models.page_types.page_fields import pictures
from emodels_pipeline.models.page_types.page_type import shipped_model

_MODEL = shipped_model("product_details")
_LONGEST_CAPTION, _LONGEST_VALUE = 60, 300
_MOST_PROPERTIES = 100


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
        is_caption = 1 < len(key) <= _LONGEST_CAPTION and not key[0].isdigit()
        if name and value and is_caption and 0 < len(value.value) <= _LONGEST_VALUE:
            properties.setdefault(key, {"name": name.meaning(key), "value": value})
    return list(properties.values())[:_MOST_PROPERTIES]


def _shown_pairs(layout: Layout) -> Iterator[tuple[Mention, Mention]]:
    """Yield the rows of two cells, and the items `Caption: value` near the title or in a list of specifications."""
    table = layout.table
    has_controls = table.holding(table.tagged("button", "input")) > 0
    for row in np.flatnonzero(table.tagged("tr", "dt", "li") & ~layout.is_aside & ~has_controls).tolist():
        element, (start, end) = table.elements[row], table.place(row)
        colon = layout.lower.find(":", start, min(end, start + _LONGEST_CAPTION))
        if element.tag == "li" and colon < 0:
            continue
        is_named = "specifications" in layout.around(row, 4)
        if start < layout.centre and not is_named:
            continue
        if element.tag != "li":
            cells = list(element.iterchildren("th", "td")) or [element, *islice(element.itersiblings("dd"), 1)]
            if len(cells) == 2 and cells[1].tag != "th":
                yield layout.text_of(cells[0]), layout.text_of(cells[1])
        elif is_named or layout.row_closeness[row] > 0.7:
            yield layout.shown(start, colon), layout.shown(colon + 1, end)
