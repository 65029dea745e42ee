"""The routes that show and correct a target or a dataset."""

from dataclasses import replace
from mimetypes import guess_type
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal, cast
from urllib.parse import quote

from fastapi import APIRouter, BackgroundTasks, Depends, Query, Request, Response

from emodels_pipeline.apps.web.editing import Selection, alternatives, describe_page, picked_cell
from emodels_pipeline.apps.web.listing import TableQuery
from emodels_pipeline.apps.workspace import Workspace
from emodels_pipeline.document import Result
from emodels_pipeline.extraction import write_results
from emodels_pipeline.extraction.corrections.correctable import Correctable, Edit
from emodels_pipeline.extraction.corrections.datasets import DatasetItems
from emodels_pipeline.extraction.corrections.items import fill_rates, filled_fields
from emodels_pipeline.extraction.tables import Table
from emodels_pipeline.store.corrections import Kind

_ROWS_AT_ONCE = 100
MOST_CHANGES = 500

routes = APIRouter(prefix="/api/{kind}/{name}")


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
    return report.as_json(MOST_CHANGES)


@routes.post("/undo")
def undo(table: CurrentTable, number: int, workspace: CurrentWorkspace, tasks: BackgroundTasks) -> dict[str, Any]:
    report = table.undo(number)
    tasks.add_task(workspace.record_lineage, table)
    return report.as_json(MOST_CHANGES)
