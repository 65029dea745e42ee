"""How `/v1/extract` is described in OpenAPI. The route reads its own body, so FastAPI cannot tell."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from emodels_pipeline.autoextract.constants import API_MAX_BATCH
from emodels_pipeline.server.protocol import Query


class Echo(BaseModel):
    id: str
    domain: str
    userQuery: dict[str, Any] = Field(description="The query as it was sent.")


class Result(BaseModel):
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
    error: str | None = Field(None, description="One of the protocol's error strings.")
    detail: str | None = Field(None, description="The error's cause, for a person.")


class Problem(BaseModel):
    title: str
    type: str


_QUERIES = {"type": "array", "minItems": 1, "maxItems": API_MAX_BATCH, "items": Query.model_json_schema()}

EXTRACT: dict[str, Any] = {
    "response_model": list[Result],
    "responses": {
        "4XX": {
            "description": "The request is refused as a whole.",
            "content": {"application/problem+json": {"schema": Problem.model_json_schema()}},
        }
    },
    "openapi_extra": {"requestBody": {"required": True, "content": {"application/json": {"schema": _QUERIES}}}},
}
