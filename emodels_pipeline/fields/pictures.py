"""The addresses of a page's pictures, without its logos and icons."""

import re
from collections.abc import Iterable, Iterator

from lxml.html import HtmlElement

from emodels_pipeline.document.images import image_source
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Node
from emodels_pipeline.document.vocabulary import hints
from emodels_pipeline.fields.layout import Layout

_NOT_A_PICTURE = re.compile(
    r"\b(?:logos?|icons?|avatar|sprite|spinner|loader|loading|placeholder|pixel|badge|flag)\b|\.svg\b"
)
_SMALLEST_IMAGE = 50


def stated_pictures(layout: Layout, subject: Node) -> dict[str, list[Mention]]:
    """Return those of the item's markup, and those of the meta tags."""
    tagged = (tag for tag in layout.markup.meta("og:image", "twitter:image") if not _is_decoration(tag.value))
    sources = {"markup": subject.texts("image", "image.url", "image.contentUrl"), "meta": tagged}
    return {name: [url for url in map(layout.absolute, found) if url.value] for name, found in sources.items()}


def shown_pictures(layout: Layout, images: Iterable[HtmlElement]) -> Iterator[tuple[HtmlElement, Mention]]:
    for image in images:
        source = image_source(image)
        sizes = (re.fullmatch(r"(\d{1,4})(?:px)?", image.get(side, "")) for side in ("width", "height"))
        is_small = any(size and int(size[1]) < _SMALLEST_IMAGE for size in sizes)
        if source and not is_small and not _is_decoration(f"{hints(image)} {source.address.rpartition('/')[2]}"):
            url = layout.absolute(layout.attribute(source.holder, source.attribute).meaning(source.address))
            if url.value:
                yield image, url


def _is_decoration(names: str) -> bool:
    return bool(_NOT_A_PICTURE.search(names.lower().replace("_", " ")))
