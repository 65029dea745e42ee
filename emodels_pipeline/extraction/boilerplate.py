"""What a page type takes for an item's own, though all the site's items have it: a slogan, a logo, "no reviews yet"."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from emodels_pipeline.document import Document, Result
from emodels_pipeline.extraction.batch import Reading
from emodels_pipeline.extraction.outline import outline_of

SAMPLE_PAGES = 8

_FEWEST_PAGES = 4
_MOST_PAGES = 0.75
_NAMES = ("name", "headline", "title")
_COMPARED_LENGTH = 2000


class Boilerplate:
    """`sample` has some pages of one site that show items, each with its item.

    Only descriptions and pictures are judged. A brand or a stock that never varies can still be true.
    """

    def __init__(self, sample: Sequence[tuple[Document, Mapping[str, Any]]]) -> None:
        named = list({_name(item): (document, item) for document, item in sample}.values())[:SAMPLE_PAGES]
        named = named if len(named) >= _FEWEST_PAGES else []
        self._texts = [_squeezed(_words_of(document)) for document, _ in named]
        # A bestseller's own picture is on every page too, but it is not taken for the others' own.
        pictures = Counter(url for _, item in named for url in {item.get("image"), *item.get("images", ())} if url)
        self._pictures = {url for url, count in pictures.items() if count >= _MOST_PAGES * len(named)}

    def _is_shared(self, picture: object) -> bool:
        """Most items have it, or most pages name it in a `<meta>`."""
        return isinstance(picture, str) and (
            picture in self._pictures or _is_on_most(picture.split("/", 3)[-1], self._texts)
        )

    def removed_from(self, result: Result) -> Result:
        item = result.item
        images, gone = item.get("images", []), set()
        if _is_on_most(_squeezed(str(item.get("description") or "")[:_COMPARED_LENGTH]), self._texts):
            gone = {"description", "descriptionHtml"}
        if self._is_shared(item.get("image")):
            gone.add("image")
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


def _is_on_most(text: str, pages: Sequence[str]) -> bool:
    return bool(text and pages) and sum(text in page for page in pages) >= _MOST_PAGES * len(pages)


def _words_of(document: Document) -> str:
    stated = (meta.get("content", "") for meta in document.tree.iter("meta"))
    return "".join([*(text.text for text in outline_of(document).texts), *stated])


def _name(item: Mapping[str, Any]) -> str:
    return next((str(item[field]) for field in _NAMES if item.get(field)), "")


def _squeezed(text: str) -> str:
    return "".join(text.split())
