"""The routes that show what a target's crawls have found."""

import re
from itertools import islice
from typing import Any

from fastapi import APIRouter

from emodels_pipeline.apps.web.listing import number_in
from emodels_pipeline.apps.web.tables import MOST_CHANGES, CurrentWorkspace
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.corrections.items import field_names
from emodels_pipeline.fields.inference import infer_field
from emodels_pipeline.store.extracted import changes_of, extractions

_MOST_CRAWLS = 20
_CODE = re.compile(r"[^\W\d]-?\d")

routes = APIRouter(prefix="/api/targets/{name}")


@routes.get("/changes")
def list_changes(workspace: CurrentWorkspace, name: str) -> dict[str, Any]:
    reports = reversed(extractions(workspace.target(name).name))
    changes = list(islice((change._asdict() for report in reports for change in changes_of(report)), MOST_CHANGES + 1))
    return {"changes": changes[:MOST_CHANGES], "has_more": len(changes) > MOST_CHANGES}


@routes.get("/crawls")
def list_crawls(workspace: CurrentWorkspace, name: str) -> list[dict[str, Any]]:
    crawls = [report for report in extractions(workspace.target(name).name) if report.is_crawl]
    return [crawl.model_dump(mode="json") | {"collapses": crawl.collapses} for crawl in crawls[::-1][:_MOST_CRAWLS]]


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
    last_crawl = max(report.time for report in extractions(name) if report.is_crawl)
    timed = [(time, state.values) for time, state in history.items()]
    return {"url": states[-1].url, "states": timed, "numbers": numbers, "last_crawl": last_crawl}
