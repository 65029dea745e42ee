"""What is kept of one fetch of a target's page, beside its body."""

import hashlib
import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from emodels_pipeline.document.page import Page
from emodels_pipeline.document.result import Evidence, Proof, Result


@dataclass
class Visit:
    """A fetch of `url`, which answered at `final_url`. `digest` names its body.

    `result` is the extractor's own, as JSON, if the page gave values; `reader` is that extractor's version. If the
    page stands for its item in the table, it has an `item_url`. A useful page gave an item or led to one.
    """

    url: str
    final_url: str
    site: str
    digest: str
    content_type: str
    fetched_at: datetime
    lastmod: str | None = None
    etag: str | None = None
    last_modified: str | None = None
    is_rendered: bool = False
    may_follow: bool = True
    reader: str = ""
    read_by: str = ""
    is_by_wrapper: bool = False
    result: str | None = None
    item_url: str | None = None
    is_useful: bool = False

    @classmethod
    def of(cls, url: str, page: Page, **others: Any) -> "Visit":
        digest = hashlib.sha256(page.body).hexdigest()[:32]
        return cls(url, page.url, page.site, digest, page.content_type, page.fetched_at or datetime.now(UTC), **others)

    def own_result(self) -> Result:
        line = json.loads(self.result or '{"item": {}, "evidence": {}}')
        return result_of(self.item_url or self.final_url, line["item"], line["evidence"])


def result_of(url: str, item: dict[str, Any], evidence: dict[str, Any]) -> Result:
    """Make a result again from its JSON."""
    return Result(url, item, lambda: {name: _proof(part) for name, part in evidence.items()})


def _proof(data: Any) -> Proof:
    if isinstance(data, dict):
        is_evidence = isinstance(data.get("text"), str)
        return Evidence(**data) if is_evidence else {name: _proof(part) for name, part in data.items()}
    return data and [_proof(part) for part in data]
