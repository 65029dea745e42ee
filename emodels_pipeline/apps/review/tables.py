"""The routes that show and correct a target or a dataset."""

import csv
import io
from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, BackgroundTasks, Depends, Query, Request, Response
from pydantic import BaseModel

from emodels_pipeline.apps.review.pages import Selection, alternatives, describe_page, picked_cell
from emodels_pipeline.apps.review.project import Project
from emodels_pipeline.document.values import PLAIN_NUMBER
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.corrections.correctable import Correctable, Edit
from emodels_pipeline.extraction.corrections.datasets import DatasetItems
from emodels_pipeline.extraction.corrections.items import ItemRow, PageItem, field_names
from emodels_pipeline.extraction.corrections.queue import queue
from emodels_pipeline.extraction.corrections.report import CorrectionReport
from emodels_pipeline.extraction.tables import Table
from emodels_pipeline.store.corrections import Kind
from emodels_pipeline.store.extracted import changes_of, extractions
from emodels_pipeline.terminal import csv_cell

_ROWS_AT_ONCE = 100
_MOST_CHANGES = 500

routes = APIRouter(prefix="/api/{kind}/{name}")


def _project(request: Request) -> Project:
    project: Project = request.app.state.project
    return project


CurrentProject = Annotated[Project, Depends(_project)]


def _table(project: CurrentProject, kind: Kind, name: str) -> Correctable:
    return project.table(kind, name)


Items = Annotated[Correctable, Depends(_table)]


class _Edit(BaseModel):
    key: str
    field: str
    value: Any
    seen: Any
    picked: tuple[int, int] | None = None


class _Corrections(BaseModel):
    edits: list[_Edit]
    dry_run: bool = False


class _Undo(BaseModel):
    number: int


@routes.get("/items")
def list_items(
    table: Items, search: str = "", sort: str = "", descending: bool = False, offset: Annotated[int, Query(ge=0)] = 0
) -> dict[str, Any]:
    rows = table.rows()
    fields, words = field_names(rows), search.casefold().split()
    found = [row for row in rows if all(word in _searched_text(row) for word in words)]
    if sort:
        found.sort(key=lambda row: _sort_key(row.values.get(sort)), reverse=descending)
    return {
        "fields": fields,
        "fill_rates": {name: sum(bool(row.values.get(name)) for row in rows) / len(rows) for name in fields},
        "total": len(found),
        "page_size": _ROWS_AT_ONCE,
        "rows": [row._asdict() for row in found[offset : offset + _ROWS_AT_ONCE]],
    }


def _searched_text(row: ItemRow) -> str:
    return " ".join([row.url, *map(csv_cell, row.values.values())]).casefold()


def _sort_key(value: object) -> tuple[int, Decimal, str]:
    """Empty cells come first, then numbers by their size, then texts."""
    text = csv_cell(value)
    return (1, Decimal(text), "") if PLAIN_NUMBER.fullmatch(text) else (2 * bool(text), Decimal(), text.casefold())


@routes.get("/items.csv")
def download_items(table: Items) -> Response:
    rows, text = table.rows(), io.StringIO()
    fields = field_names(rows)
    lines: list[Sequence[object]] = [Table(tuple(fields)).columns()[:-1]]
    lines += ([row.url, *map(row.values.get, fields)] for row in rows)
    csv.writer(text).writerows(map(csv_cell, line) for line in lines)
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(table.name)}.csv"}
    return Response(text.getvalue().encode("utf-8-sig", "replace"), headers=headers, media_type="text/csv")


@routes.get("/changes")
def list_changes(table: Items) -> dict[str, Any]:
    changes: list[dict[str, Any]] = []
    for extraction in reversed(extractions(table.name) if table.kind == "targets" else []):
        if len(changes) <= _MOST_CHANGES:
            changes += (change._asdict() for change in changes_of(extraction))
    return {"changes": changes[:_MOST_CHANGES], "has_more": len(changes) > _MOST_CHANGES}


@routes.get("/queue")
def list_queue(table: Items) -> dict[str, Any]:
    """A list page comes once, at its most useful row."""
    by_page: dict[str, dict[str, Any]] = {}
    for row, _, reasons in queue(table.rows(), table.log().active()):
        by_page.setdefault(row.page_url, {"key": row.key, "url": row.page_url, "reasons": reasons})
    return {"total": len(by_page), "pages": list(by_page.values())[:_ROWS_AT_ONCE]}


@routes.post("/check")
def check_labels(table: Items, project: CurrentProject) -> dict[str, int]:
    with project.model_lock:
        return {"unchecked": table.check_some() if isinstance(table, DatasetItems) else 0}


@routes.get("/page")
def show_page(table: Items, key: str) -> dict[str, Any]:
    return describe_page(_item(table, key).page, field_names(table.rows()))


@routes.get("/alternatives")
def list_alternatives(table: Items, project: CurrentProject, key: str) -> dict[str, Any]:
    with project.model_lock:
        return alternatives(_item(table, key).page, table.extractor)


@routes.post("/pick")
def pick_value(table: Items, key: str, pick: Selection) -> dict[str, Any]:
    return picked_cell(_item(table, key), pick)


@routes.post("/corrections")
def correct(table: Items, project: CurrentProject, body: _Corrections, tasks: BackgroundTasks) -> dict[str, Any]:
    outcome = table.correct([Edit(**edit.model_dump()) for edit in body.edits], dry_run=body.dry_run)
    if outcome.number:
        tasks.add_task(project.record_lineage, table)
    return _as_json(outcome)


@routes.post("/undo")
def undo(table: Items, project: CurrentProject, body: _Undo, tasks: BackgroundTasks) -> dict[str, Any]:
    outcome = table.undo(body.number)
    tasks.add_task(project.record_lineage, table)
    return _as_json(outcome)


def _item(table: Correctable, key: str) -> PageItem:
    row = next((row for row in table.rows() if row.key == key), None)
    if row is None:
        raise UsageError(f"{table.name} has no item {key}.")
    page = table.open(row.page_url)
    return page.shown.items[page.index_of(key)]


def _as_json(outcome: CorrectionReport) -> dict[str, Any]:
    return {
        "message": str(outcome),
        "number": outcome.number,
        "others": outcome.others,
        "refused": outcome.refused,
        "total": len(outcome.changes),
        "changes": [change._asdict() for change in outcome.changes[:_MOST_CHANGES]],
    }
