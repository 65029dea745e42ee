"""A page with its values as the editor shows it, and what a click on it means for a field."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from emodels_pipeline.apps.web.saved_page import SavedPage
from emodels_pipeline.document import Proof
from emodels_pipeline.document.align import Slice
from emodels_pipeline.document.nested import mapped
from emodels_pipeline.document.result import evidence_in
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction import Extractor
from emodels_pipeline.extraction.corrections.items import MODEL_NAMES, PageItem, PageItems
from emodels_pipeline.extraction.corrections.places import locate, normalise
from emodels_pipeline.extraction.proofs import text_slice
from emodels_pipeline.metrics import elements
from emodels_pipeline.wrappers.examples import quote

_MOST_ALTERNATIVES = 4


class Selection(BaseModel):
    """What a person clicked, selected or `typed` for a field that has the value `current`."""

    field: str
    current: Any = None
    start: int | None = None
    end: int | None = None
    link: str | None = None
    image: str | None = None
    typed: str | None = None


def describe_page(page: PageItems, fields: Sequence[str]) -> dict[str, Any]:
    saved = SavedPage(page.document)
    items = [
        {
            "key": item.key,
            "extent": item.extent,
            "cells": {name: _cell(saved, item.value(name), item.proof(name)) for name in fields},
        }
        for item in page.items
    ]
    is_list = page.columns.rows is not None
    return {"url": page.document.url, "page": saved.as_json(), "fields": fields, "items": items, "is_list": is_list}


def picked_cell(item: PageItem, pick: Selection) -> dict[str, Any]:
    """Return the cell that a pick makes. For a list of values, one more is added, or taken out if it is there."""
    field, whole = item.page.columns.type_of(pick.field), item.page.document
    if field.kind == "records" or any(isinstance(part, dict) for part in elements(pick.current)):
        raise UsageError(f"{pick.field} holds records, and one text cannot stand for them.")
    text = pick.typed or whole.text[pick.start or 0 : pick.end or 0]
    address = {"url": pick.link or pick.image, "image": pick.image or pick.link}.get(field.kind)
    picked: Slice | None = None
    if address or not text:
        text = address or pick.image or pick.link or ""
    elif pick.start is not None and pick.end is not None:
        picked = pick.start - item.extent[0], pick.end - item.extent[0]
    values = [normalise(field, part, whole) for part in (text.split("\n") if field.is_list else [text])]
    if not any(values):
        raise UsageError(f"{quote(text)} is no {field.kind}, so it cannot be the {pick.field}.")
    value: Any = list(filter(None, values)) if field.is_list else values[0]
    if field.is_list and len(value) == 1:
        current = elements(pick.current)
        value = [one for one in current if one != value[0]] if value[0] in current else [*current, *value]
    if not value:
        return {"value": None, "places": []}
    if (found := locate(item.document, field, value, picked)) is None:
        raise UsageError(f"{quote(text)} is not {'on this page' if item.row is None else 'in this row'}.")
    return _cell(SavedPage(whole), found[0], mapped(found[1], item.on_page), item.page)


def alternatives(page: PageItems, extractor: Extractor | None) -> dict[str, list[dict[str, Any]]]:
    """Return the model's best values for each field."""
    if extractor is None or extractor.model is None or page.columns.rows:
        return {}
    saved = SavedPage(page.document)
    cells = {
        name: [_cell(saved, value, evidence, page) for value, evidence in ranked[:_MOST_ALTERNATIVES]]
        for name, ranked in extractor.model.alternatives(page.document).items()
    }
    return {column: cells[name] for column, name in MODEL_NAMES.items() if name in cells and page.columns.paths} | cells


def _cell(saved: SavedPage, value: Any, proof: Proof, picked_on: PageItems | None = None) -> dict[str, Any]:
    evidence = list(evidence_in(proof))
    return {
        "value": value,
        "places": [place for at in evidence for place in saved.places(at, value)],
        "confidence": min((at.confidence for at in evidence), default=None),
        "by": evidence[0].by if evidence else None,
        "picked": picked_on and text_slice(picked_on.document, proof),
    }
