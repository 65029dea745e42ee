"""Where an image's address is. A page that loads its images late keeps a stand-in in `src`."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from lxml.html import HtmlElement

IMAGE_TAGS = ("img", "amp-img")

_SOURCES = ("data-zoom-image", "data-src", "data-lazy-src", "data-original", "data-lazy", "src", "data-url")
_SETS = ("data-srcset", "data-lazy-srcset", "srcset")
_STAND_IN = re.compile(r"data:|about:|$|(?:.*/)?(?:blank|spacer|transparent|empty|clear|1x1|lazy(?:load)?)\.\w+$")
_LATE_SOURCE = re.compile(r"data-[\w-]*(?:src|url|original|image|img|file)")
_ADDRESS = re.compile(r"\S*/\S+")
_IN_SET = re.compile(r"([^\s,]\S*)\s+(\d{1,5}(?:\.\d+)?)[wx]")


class ImageSource(NamedTuple):
    holder: HtmlElement
    attribute: str
    address: str


def image_source(image: HtmlElement) -> ImageSource | None:
    return next((source for source in _sources(image) if not _STAND_IN.match(source.address)), None)


def _sources(image: HtmlElement) -> Iterator[ImageSource]:
    yield from (ImageSource(image, name, image.get(name, "").strip()) for name in _SOURCES)
    # Each script for loading late has an attribute of its own.
    others = ((name, value.strip()) for name, value in image.items() if _LATE_SOURCE.fullmatch(name))
    yield from (ImageSource(image, name, value) for name, value in others if _ADDRESS.fullmatch(value))
    picture = next(image.iterancestors("picture"), None)
    for holder in (image, *(() if picture is None else islice(picture.iter("source"), 10))):
        yield from (ImageSource(holder, name, _largest(holder.get(name, "")[:5000])) for name in _SETS)


def _largest(srcset: str) -> str:
    sized = _IN_SET.findall(srcset)
    return str(max(sized, key=lambda entry: float(entry[1]))[0]) if sized else srcset.strip()
