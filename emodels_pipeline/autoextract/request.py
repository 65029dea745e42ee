"""Queries as objects. A plain dict is accepted wherever these are."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias


@dataclass
class Request:
    """One page to extract. `extra` holds further fields of the query, and wins over the named ones."""

    url: str
    pageType: str
    meta: str | None = None
    articleBodyRaw: bool | None = False
    fullHtml: bool | None = None
    extra: dict[str, Any] | None = None

    def as_dict(self) -> dict[str, Any]:
        named = {name: value for name, value in vars(self).items() if name != "extra"}
        return {name: value for name, value in (named | (self.extra or {})).items() if value is not None}


class _TypedRequest(Request):
    """A request whose page type has a default, so that `meta` is the second argument."""

    def __init__(self, url: str, *others: Any, pageType: str | None = None, **named: Any) -> None:
        super().__init__(url, pageType or self.pageType, *others, **named)


class ArticleRequest(_TypedRequest):
    pageType = "article"


class ProductRequest(_TypedRequest):
    pageType = "product"


class JobPostingRequest(_TypedRequest):
    pageType = "jobPosting"


Query: TypeAlias = Iterable[Request | dict[str, Any]]
