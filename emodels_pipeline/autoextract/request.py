"""Queries as objects. A plain dict is accepted wherever these are."""

from collections.abc import Iterable
from dataclasses import dataclass, field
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


@dataclass
class ArticleRequest(Request):
    pageType: str = field(default="article", kw_only=True)


@dataclass
class ProductRequest(Request):
    pageType: str = field(default="product", kw_only=True)


@dataclass
class JobPostingRequest(Request):
    pageType: str = field(default="jobPosting", kw_only=True)


Query: TypeAlias = Iterable[Request | dict[str, Any]]
