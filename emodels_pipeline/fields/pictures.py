"""The pictures of a page's item, and the role of the main one."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
from lxml.html import HtmlElement

from emodels_pipeline.document.images import image_source
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Node
from emodels_pipeline.document.subject import likeness
from emodels_pipeline.document.vocabulary import hints
from emodels_pipeline.fields.layout import PRODUCT, Layout, once_per_page
from emodels_pipeline.fields.type import Role, RoleCandidate

_NOT_A_PICTURE = re.compile(
    r"\b(?:logos?|icons?|avatar|sprite|spinner|loader|loading|placeholder|pixel|badge|flag)\b|\.svg\b"
)
_FILE_ENDING = re.compile(r"(?:[-_]\d+x\d*)?\.\w+(?:\?.*)?$")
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


@once_per_page
def gallery(layout: Layout) -> dict[HtmlElement, dict[str, float]]:
    """Return the images that may show the product, with their cues."""
    images = {}
    for row in np.flatnonzero(layout.table.tagged("img") & (layout.row_closeness > 0.2)).tolist():
        image, around, closeness = layout.table.elements[row], layout.around(row, 6), layout.row_closeness[row]
        cues = {"named": "gallery" in around, "titled": likeness(image.get("alt", ""), layout.title) > 0.6}
        if any(cues.values()) or (closeness > 0.8 and not around & {"<a>", "<header>"}):
            images[image] = cues | {"closeness": closeness}
    # A gallery that opens in a pop-up passes for an overlay.
    titled = (image for image in layout.document.tree.iter("img") if image.get("alt", "").strip() == layout.title)
    return images or {image: {"titled": True, "closeness": 1.0} for image in titled if layout.title}


def _image_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    for source, addresses in stated_pictures(layout, layout.subject(PRODUCT)).items():
        yield from (RoleCandidate(source, address, {"stated": 1}) for address in addresses[:1])
    for rank, (image, address) in enumerate(islice(shown_pictures(layout, gallery(layout)), 3)):
        yield RoleCandidate("gallery", address, gallery(layout)[image] | {"first": rank == 0})


MAIN_IMAGE = Role(
    "main_image",
    "(?:main|product) image",
    _image_candidates,
    {"bias": -1.5, "markup.stated": 9.0, "meta.stated": 4.5}
    | {"gallery.first": 1.5, "gallery.named": 0.7, "gallery.titled": 0.7, "gallery.closeness": 1.0},
    # One picture comes in several sizes.
    lambda address: _FILE_ENDING.sub("", address.rpartition("/")[2]),
)
