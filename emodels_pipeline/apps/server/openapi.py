"""How `/v1/extract` is described in OpenAPI. The route reads its own body, so FastAPI cannot tell."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel, ConfigDict, Field

from emodels_pipeline.apps.server.autoextract import UserQuery
from emodels_pipeline.apps.server.zyte.request import ZyteRequest
from emodels_pipeline.autoextract.constants import API_MAX_BATCH


class Echo(BaseModel):
    id: str
    domain: str
    userQuery: dict[str, Any] = Field(description="The query as it was sent.")


class QueryResult(BaseModel):
    """One query's result. The item is under its page type's name, unless there is an `error`."""

    model_config = ConfigDict(extra="allow")

    query: Echo
    article: dict[str, Any] | None = None
    product: dict[str, Any] | None = None
    jobPosting: dict[str, Any] | None = None
    webPage: dict[str, Any] | None = Field(None, description="The page's languages, as `inLanguages`.")
    algorithmVersion: str | None = None
    html: str | None = Field(None, description="With `fullHtml`.")
    evidence: dict[str, Any] | None = Field(None, description="With `evidence`.")
    markdown: str | None = Field(None, description="With `evidence`.")
    warning: str | None = Field(None, description="The page is an empty shell, or is not whole.")
    error: str | None = Field(None, description="One of the protocol's error strings.")
    detail: str | None = Field(None, description="The error's cause, for a person.")


class ZyteReply(BaseModel):
    """Each output that was asked for is under its own name."""

    model_config = ConfigDict(extra="allow")

    url: str
    statusCode: int


class ProblemDetails(BaseModel):
    title: str
    type: str
    status: int | None = Field(None, description="In the Zyte API's protocol.")
    detail: str | None = Field(None, description="In the Zyte API's protocol.")


EXTRACT: dict[str, Any] = {
    "response_model": list[QueryResult] | ZyteReply,
    "responses": {
        "default": {
            "description": "The request is refused, or the Zyte API's one page has failed.",
            "content": {"application/problem+json": {"schema": ProblemDetails.model_json_schema()}},
        }
    },
}


def describe(app: FastAPI) -> None:
    """Add the request's body and the key to what FastAPI has found."""
    document = app.openapi()
    zyte = ZyteRequest.model_json_schema(ref_template="#/components/schemas/{model}")
    components = document["components"]
    components["schemas"] |= zyte.pop("$defs")
    key = {"type": "http", "scheme": "basic", "description": "The API key as the user name, and an empty password."}
    components["securitySchemes"] = {"apiKey": key}
    queries = {"type": "array", "minItems": 1, "maxItems": API_MAX_BATCH, "items": UserQuery.model_json_schema()}
    extract = document["paths"]["/v1/extract"]["post"]
    extract["requestBody"] = {"required": True, "content": {"application/json": {"schema": {"oneOf": [queries, zyte]}}}}
    for operation in (extract, document["paths"]["/v1/page-types"]["get"]):
        operation["security"] = [{"apiKey": []}]
