"""The routes that make a wrapper, and a target for it, from fields that a person clicks on a few pages.

The browser holds the pages and their labels until then, so nothing is stored of an attempt that is given up.
"""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel

from emodels_pipeline.apps.web.editing import Selection, describe_page, picked_cell
from emodels_pipeline.apps.web.tables import CurrentWorkspace
from emodels_pipeline.apps.workspace import download, typed_fields, web_address
from emodels_pipeline.config.section import as_name
from emodels_pipeline.document import Document, LabelledPage, Result
from emodels_pipeline.extraction.corrections.items import Columns, PageItems
from emodels_pipeline.extraction.corrections.overrides import picked_spans
from emodels_pipeline.fields.schema import Schema
from emodels_pipeline.store.corrections import Correction, SavedCopy
from emodels_pipeline.terminal import json_line
from emodels_pipeline.wrappers import Wrapper, learn

routes = APIRouter(prefix="/api/new")


class _Example(BaseModel):
    saved: SavedCopy
    labels: list[Correction]

    def labelled(self) -> LabelledPage:
        document = Document(self.saved.page())
        spans = {name: own for label in self.labels for name, own in picked_spans(document, label).items()}
        return LabelledPage(document.page, {label.field: label.value for label in self.labels}, spans)


class _TargetDraft(BaseModel):
    """`fields` is written as for `--fields`."""

    fields: str
    examples: list[_Example]
    url: str
    render: bool = False
    name: str = ""

    def wrapper(self, *, strict: bool) -> Wrapper:
        types = typed_fields(self.fields)
        return learn([example.labelled() for example in self.examples], "dom", types=types, strict=strict)


class _DraftSelection(Selection):
    fields: str
    saved: SavedCopy


@routes.post("/page")
def fetch_page(workspace: CurrentWorkspace, draft: _TargetDraft) -> dict[str, Any]:
    """Download a page, and read it with what the examples so far teach."""
    columns, names = Columns(typed_fields(draft.fields)), list(Schema.parse(draft.fields))
    page = download(draft.url, workspace.settings().fetch, draft.render)
    document = Document(page)
    result = draft.wrapper(strict=False).apply(document) if draft.examples else Result(page.url)
    described = describe_page(PageItems(document, result, columns), names)
    return described | {"saved": SavedCopy.of(page), "name": as_name(page.site)}


@routes.post("/pick")
def pick_value(pick: _DraftSelection) -> dict[str, Any]:
    page = PageItems(Document(pick.saved.page()), Result(pick.saved.url), Columns(typed_fields(pick.fields)))
    return picked_cell(page.items[0], pick)


@routes.post("/target")
def make_target(workspace: CurrentWorkspace, target: _TargetDraft) -> dict[str, Any]:
    """Save the wrapper beside the settings, and return the entry for them. That file is its owner's to edit."""
    name, url = target.name.strip(), web_address(target.url)
    path = workspace.wrapper_path(name, is_new=True)
    wrapper, file = target.wrapper(strict=True), str(path.relative_to(workspace.folder))
    wrapper.save(path)
    keys = {"url": url, "wrapper": file} | ({"render": "always"} if target.render else {})
    lines = [f"[targets.{json_line(name)}]", *(f"{key} = {json_line(value)}" for key, value in keys.items())]
    return {"name": name, "file": file, "entry": "\n".join(lines), "summary": wrapper.summary()}
