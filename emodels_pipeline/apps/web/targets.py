"""The routes that show what a target's crawls have found."""

import re
from itertools import islice
from typing import Any

from fastapi import APIRouter

from emodels_pipeline.apps.web.listing import number_in
from emodels_pipeline.apps.web.saved_page import SavedPage
from emodels_pipeline.apps.web.tables import MOST_CHANGES, CurrentWorkspace
from emodels_pipeline.crawling.targets import mark_page
from emodels_pipeline.document import Document
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.corrections.items import field_names
from emodels_pipeline.fields.inference import infer_field
from emodels_pipeline.store.extracted import changes_of, extractions
from emodels_pipeline.store.target_pages import page_store
from emodels_pipeline.store.targets import page_marks

_MOST_CRAWLS = 20
_CODE = re.compile(r"[^\W\d]-?\d")

routes = APIRouter(prefix="/api/targets/{name}")


@routes.get("/changes")
def list_changes(workspace: CurrentWorkspace, name: str) -> dict[str, Any]:
    reports = reversed(extractions(workspace.target(name).name))
    changes = list(islice((change._asdict() for report in reports for change in changes_of(report)), MOST_CHANGES + 1))
    return {"changes": changes[:MOST_CHANGES], "has_more": len(changes) > MOST_CHANGES}


@routes.get("/crawls")
def list_crawls(workspace: CurrentWorkspace, name: str) -> dict[str, Any]:
    """`skipped` are the templates whose pages gave no row, and `marks` what people have said of single pages."""
    name = workspace.target(name).name
    reports = extractions(name)[::-1]
    crawls = [report.model_dump() | {"collapses": report.collapses} for report in reports if report.is_crawl]
    return {
        "crawls": crawls[:_MOST_CRAWLS],
        "skipped": [one._asdict() for report in reports[:1] for one in report.templates if not one.is_item],
        "marks": [{"url": url, "is_item": mark.is_item} for url, mark in page_marks(name).items()],
    }


@routes.get("/skipped")
def show_skipped_page(workspace: CurrentWorkspace, name: str, key: str) -> dict[str, Any]:
    with page_store(workspace.target(name).name) as store:
        if (visit := store.get(key)) is None:
            raise UsageError(f"{name} has no stored page {key}.")
        return SavedPage(Document(store.page(visit))).as_json()


@routes.post("/mark")
def mark(workspace: CurrentWorkspace, name: str, url: str, is_item: bool | None = None) -> dict[str, Any]:
    """Say whether a page shows an item, or take that back. `url` is the page's, or its item's."""
    table = workspace.target(name)
    with page_store(table.name) as store:
        url = next((visit.url for visit in store.item_visits(url=url)), url)
    before = len(table.rows())
    with workspace.model_lock:
        mark_page(table.name, table.settings, url, is_item)
    return {"url": url, "before": before, "after": len(table.rows())}


@routes.get("/history")
def show_history(workspace: CurrentWorkspace, name: str, key: str) -> dict[str, Any]:
    """List an item's states. `numbers` has, for each field that is a number, its amount in each state."""
    table = workspace.target(name)
    history = table.history(key)
    if not (states := list(history.values())):
        raise UsageError(f"{name} has never had the item {key}.")
    numbers = {}
    for field in field_names(states):
        values, kind = [state.values.get(field) for state in states], table.columns.type_of(field).kind
        if kind == "text" and not any(_CODE.search(str(value)) for value in values):
            kind = infer_field(values).kind
        amounts = [None if (amount := number_in(value)) is None else float(amount) for value in values]
        if kind in ("number", "price") and set(amounts) != {None}:
            numbers[field] = amounts
    last_crawl = max(report.time for report in extractions(table.name) if report.is_crawl)
    timed = [(time, state.values) for time, state in history.items()]
    return {"url": states[-1].url, "states": timed, "numbers": numbers, "last_crawl": last_crawl}
