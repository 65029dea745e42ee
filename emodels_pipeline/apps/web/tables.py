"""The routes that show and correct a target or a dataset, and show what a target's crawls have found."""

import re
from dataclasses import replace
from itertools import islice
from mimetypes import guess_type
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal, cast
from urllib.parse import quote

from fastapi import APIRouter, BackgroundTasks, Depends, Query, Request, Response

from emodels_pipeline.apps.web.editing import Selection, alternatives, describe_page, picked_cell
from emodels_pipeline.apps.web.listing import TableQuery, number_in
from emodels_pipeline.apps.web.saved_page import SavedPage
from emodels_pipeline.apps.workspace import Workspace
from emodels_pipeline.crawling.targets import mark_page
from emodels_pipeline.document import Document, Result
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction import write_results
from emodels_pipeline.extraction.corrections.correctable import Correctable, Edit
from emodels_pipeline.extraction.corrections.datasets import DatasetItems
from emodels_pipeline.extraction.corrections.items import field_names, fill_rates, filled_fields
from emodels_pipeline.extraction.tables import Table
from emodels_pipeline.fields.inference import infer_field
from emodels_pipeline.store.corrections import Kind
from emodels_pipeline.store.extracted import changes_of, extractions
from emodels_pipeline.store.target_pages import page_store
from emodels_pipeline.store.targets import page_marks

_ROWS_AT_ONCE = 100
_MOST_CHANGES = 500
_MOST_CRAWLS = 20
_CODE = re.compile(r"[^\W\d]-?\d")

routes = APIRouter(prefix="/api/{kind}/{name}")
target_routes = APIRouter(prefix="/api/targets/{name}")


def _workspace(request: Request) -> Workspace:
    return cast(Workspace, request.app.state.workspace)


CurrentWorkspace = Annotated[Workspace, Depends(_workspace)]


def _table(workspace: CurrentWorkspace, kind: Kind, name: str) -> Correctable:
    return workspace.table(kind, name)


CurrentTable = Annotated[Correctable, Depends(_table)]


@routes.get("/items")
def list_items(table: CurrentTable, listing: Annotated[TableQuery, Query()]) -> dict[str, Any]:
    rows = table.rows()
    found = listing.of(rows)
    return {
        "fill_rates": list(fill_rates(rows).items()),
        "total": len(found),
        "page_size": _ROWS_AT_ONCE,
        "rows": [row._asdict() for row in found[listing.offset :][:_ROWS_AT_ONCE]],
    }


@routes.get("/items.{ending}")
def download_items(
    table: CurrentTable, ending: Literal["csv", "xlsx"], listing: Annotated[TableQuery, Query()]
) -> Response:
    rows = table.rows()
    layout = Table(tuple(filled_fields(rows)), types=table.columns.types)
    layout = replace(layout, picked=tuple(layout.columns()[:-1]))
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(table.name)}.{ending}"}
    with TemporaryDirectory() as folder:
        path = Path(folder, f"items.{ending}")
        write_results((Result(row.url, dict(row.values)) for row in listing.of(rows)), path, layout)
        return Response(path.read_bytes(), headers=headers, media_type=guess_type(path)[0])


@routes.get("/queue")
def list_queue(table: CurrentTable) -> dict[str, Any]:
    """A list page comes once, at its most useful row."""
    by_page: dict[str, dict[str, Any]] = {}
    for row, _, reasons in table.queue():
        by_page.setdefault(row.page_url, {"key": row.key, "url": row.page_url, "reasons": reasons})
    return {"total": len(by_page), "pages": list(by_page.values())[:_ROWS_AT_ONCE]}


@routes.post("/check")
def check_labels(table: CurrentTable, workspace: CurrentWorkspace) -> dict[str, int]:
    with workspace.model_lock:
        return {"unchecked": table.check_some() if isinstance(table, DatasetItems) else 0}


@routes.get("/page")
def show_page(table: CurrentTable, key: str) -> dict[str, Any]:
    """`unused` are the fields that no item has."""
    rates = fill_rates(table.rows())
    unused = [name for name, rate in rates.items() if not rate]
    return describe_page(table.item(key).page, list(rates)) | {"unused": unused, "page_url": table.row(key).page_url}


@routes.get("/alternatives")
def list_alternatives(table: CurrentTable, workspace: CurrentWorkspace, key: str) -> dict[str, Any]:
    with workspace.model_lock:
        return alternatives(table.item(key).page, table.extractor)


@routes.post("/pick")
def pick_value(table: CurrentTable, key: str, pick: Selection) -> dict[str, Any]:
    return picked_cell(table.item(key), pick)


@routes.get("/corrections")
def list_corrections(table: CurrentTable) -> list[dict[str, Any]]:
    """List the entries of the log that can be undone, the latest first."""
    return [
        {
            "number": entry.number,
            "time": entry.time,
            "key": entry.pages[0].items[0].key,
            "urls": [page.saved.url for page in entry.pages],
            "edits": [one.correction.model_dump(include={"field", "seen", "value"}) for one in entry.edits()],
        }
        for entry in reversed(table.log().in_force())
    ]


@routes.post("/corrections")
def correct(
    table: CurrentTable, edits: list[Edit], workspace: CurrentWorkspace, tasks: BackgroundTasks, dry_run: bool
) -> dict[str, Any]:
    report = table.correct(edits, dry_run=dry_run)
    if report.number:
        tasks.add_task(workspace.record_lineage, table)
    return report.as_json(_MOST_CHANGES)


@routes.post("/undo")
def undo(table: CurrentTable, number: int, workspace: CurrentWorkspace, tasks: BackgroundTasks) -> dict[str, Any]:
    report = table.undo(number)
    tasks.add_task(workspace.record_lineage, table)
    return report.as_json(_MOST_CHANGES)


@target_routes.get("/changes")
def list_changes(workspace: CurrentWorkspace, name: str) -> dict[str, Any]:
    reports = reversed(extractions(workspace.target(name).name))
    changes = list(islice((change._asdict() for report in reports for change in changes_of(report)), _MOST_CHANGES + 1))
    return {"changes": changes[:_MOST_CHANGES], "has_more": len(changes) > _MOST_CHANGES}


@target_routes.get("/crawls")
def list_crawls(workspace: CurrentWorkspace, name: str) -> dict[str, Any]:
    """`skipped` are the templates whose pages gave no row, and `marks` what people have said of single pages."""
    reports = extractions(workspace.target(name).name)[::-1]
    crawls = [report.model_dump() | {"collapses": report.collapses} for report in reports if report.is_crawl]
    return {
        "crawls": crawls[:_MOST_CRAWLS],
        "skipped": [one._asdict() for report in reports[:1] for one in report.templates if not one.is_item],
        "marks": [{"url": url, "is_item": mark.is_item} for url, mark in page_marks(name).items()],
    }


@target_routes.get("/skipped")
def show_skipped_page(workspace: CurrentWorkspace, name: str, key: str) -> dict[str, Any]:
    with page_store(workspace.target(name).name) as store:
        if (visit := store.get(key)) is None:
            raise UsageError(f"{name} has no stored page {key}.")
        return SavedPage(Document(store.page(visit))).as_json()


@target_routes.post("/mark")
def mark(workspace: CurrentWorkspace, name: str, url: str, is_item: bool | None = None) -> dict[str, Any]:
    """Say whether a page shows an item, or take that back. `url` is the page's, or its item's."""
    table = workspace.target(name)
    with page_store(name) as store:
        url = next((visit.url for visit in store.item_visits(url=url)), url)
    before = len(table.rows())
    with workspace.model_lock:
        mark_page(name, table.settings, url, is_item)
    return {"url": url, "before": before, "after": len(table.rows())}


@target_routes.get("/history")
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
    last_crawl = max(report.time for report in extractions(name) if report.is_crawl)
    timed = [(time, state.values) for time, state in history.items()]
    return {"url": states[-1].url, "states": timed, "numbers": numbers, "last_crawl": last_crawl}
