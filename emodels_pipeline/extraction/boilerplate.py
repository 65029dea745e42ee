"""What a page type takes for an item's own, though all the site's items have it: a slogan, a logo, "no reviews yet"."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from emodels_pipeline.document import Document, Result
from emodels_pipeline.document.result import name_in
from emodels_pipeline.extraction.batch import Reading
from emodels_pipeline.extraction.outline import outline_of

SAMPLE_PAGES = 8

_FEWEST_PAGES = 4
_MOST_PAGES = 0.75
_COMPARED_LENGTH = 2000


class Boilerplate:
    """`sample` has some pages of one site that show items, each with its item.

    Only descriptions and pictures are judged. A brand or a stock that never varies can still be true.
    """

    def __init__(self, sample: Sequence[tuple[Document, Mapping[str, Any]]]) -> None:
        named = list({name_in(item): (document, item) for document, item in sample}.values())[:SAMPLE_PAGES]
        self._pages = [_stated_by(document, item) for document, item in named if len(named) >= _FEWEST_PAGES]

    def _is_shared(self, text: str) -> bool:
        key = "".join(re.sub(r"^https?://[^/]*/", "", text)[:_COMPARED_LENGTH].split())
        return bool(key and self._pages) and sum(key in page for page in self._pages) >= _MOST_PAGES * len(self._pages)

    def removed_from(self, result: Result) -> Result:
        item, images = result.item, result.item.get("images", [])
        gone = {name for name in ("description", "image") if self._is_shared(str(item.get(name) or ""))}
        gone |= {"descriptionHtml"} if "description" in gone else set()
        own = [index for index, url in enumerate(images) if not self._is_shared(url)]
        if len(own) == len(images) and not gone:
            return result

        def pruned(parts: Mapping[str, Any]) -> dict[str, Any]:
            kept = [parts["images"][index] for index in own] if "images" in parts else []
            parts = {**parts, "images": kept, "mainImage": next(iter(kept), None)}
            return {name: part for name, part in parts.items() if name not in gone and part not in (None, [])}

        # A page type's item has no key for what is absent, and any other has a null.
        nulls = {} if "probability" in item else dict.fromkeys(item)
        return Result(result.url, nulls | pruned(item), pruned(result.evidence))


def without_boilerplate(documents: Sequence[Document], readings: Sequence[Reading]) -> list[Reading]:
    """Apply to some pages of a site what they show of each other. It costs little unless items share something."""
    items = [(document, one.result.item) for document, one in zip(documents, readings, strict=True) if one.is_item]
    parts = Counter(part for _, item in items for part in (item.get("description"), *item.get("images", ())) if part)
    if max(parts.values(), default=0) < 2:
        return list(readings)
    boilerplate = Boilerplate(items)
    return [replace(one, result=boilerplate.removed_from(one.result)) if one.is_item else one for one in readings]


def _stated_by(document: Document, item: Mapping[str, Any]) -> str:
    """Return a page's words and `<meta>`s, with its item's pictures. A bestseller's is on every page too."""
    stated = (meta.get("content", "") for meta in document.metadata["meta"])
    pictures = (item.get("image") or "", *item.get("images", ()))
    return "".join("".join([*(text.text for text in outline_of(document).texts), *stated, *pictures]).split())
